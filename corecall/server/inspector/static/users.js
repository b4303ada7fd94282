// The list of users to pick from.

import { h, heading } from "./dom.js";
import { counted, day } from "./format.js";
import { empty, loader, paged } from "./loading.js";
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
    const match = filter.value;
    const fetchPage = (cursor) => read("users", { match, cursor });
    const first = match ? await fetchPage() : everyone;
    if (!first.total) return empty("No user matches");
    return paged(h("ul.card.rows"), first, fetchPage, row);
  });
  let loaded;
  const filter = h("input", {
    type: "search",
    placeholder: "Find a user",
    ariaLabel: "Find a user",
    "data-main": "",
    "data-start": "",
    oninput: () => (loaded = load()),
  });

  async function onkeydown({ key, target }) {
    if (key === "Enter" && target === filter) {
      await loaded;
      list.querySelector("a")?.click();
    }
    const stops = [filter, ...list.querySelectorAll("a")];
    const by = { ArrowDown: 1, ArrowUp: -1 }[key];
    if (by) stops[stops.indexOf(target) + by]?.focus();
  }

  await load();
  const about = `${counted(everyone.total, "user")} in this store. Pick one to see what is remembered.`;
  return h(".page.slim", { onkeydown }, heading("Users", about), filter, list);
}

function row({ id, messages, last }) {
  const activity = [counted(messages, "message"), last && [" · ", day(last)]];
  const href = `#${encode({ user: id })}`;
  return h("li", h("a.person", { href }, h("bdi.words", id), h("span.meta", activity)));
}
