// The list of users to pick from.

import { arrowKeys, h, heading } from "./dom.js";
import { counted, day } from "./format.js";
import { empty, loader, paged, readPages } from "./loading.js";
import { encode } from "./place.js";
import { read } from "./server.js";

export async function usersView() {
  const everyone = await read("users");
  if (!everyone.total) {
    return empty(
      "This store has no users yet",
      h("p", "A user exists from their first write. Bring in some history, then reload."),
      h("code", "corecall import conversations.json --db memory.db --user ada"),
    );
  }
  const list = h("");
  const load = loader(list, async () => {
    const first = await readPages("users", { match: filter.value });
    if (!first.total) return empty("No user matches");
    return paged(h("ul.card.rows"), first, (user) => row(user, first.scope));
  });
  let loaded;
  const filter = h("input", {
    type: "search",
    placeholder: "Find a user",
    ariaLabel: "Find a user",
    "data-main": "",
    "data-start": "",
    oninput: () => (loaded = load()),
    async onkeydown({ key }) {
      if (key !== "Enter") return;
      await loaded;
      list.querySelector("a")?.click();
    },
  });
  const onkeydown = arrowKeys("input, a");

  await load();
  const about = `${counted(everyone.total, "user")} in this store. Pick one to see what is remembered.`;
  return h(".page.slim", { onkeydown }, heading("Users", about), filter, list);
}

function row({ id, messages, last }, scope) {
  const activity = [counted(messages, "message"), last && [" · ", day(last)]];
  const href = `#${encode({ user: id, scope })}`;
  return h("li", h("a.person", { href }, h("bdi.words", id), h("span.meta", activity)));
}
