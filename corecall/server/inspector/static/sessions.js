// The list of conversations beside the history. In a narrow window it folds away.

import { arrowKeys, h, words } from "./dom.js";
import { counted, day, number } from "./format.js";
import { loader, paged, readPages } from "./loading.js";
import { changed, here, note } from "./place.js";

const WIDE = matchMedia("(width >= 68rem)");

/** The list, and a function that draws it again. `reading` gives the name of the current one. */
export async function sessionList(reading, messages) {
  const list = h(".scrolled", { id: "session-list" });
  const count = h("span.count");
  const load = loader(list, async () => {
    const [{ titled: match }, current] = [here(), reading()];
    const first = await readPages("sessions", { match });
    count.textContent = number(first.total);
    if (!first.total) return h("p.none", "No conversation matches.");
    const rows = h("ul", !match && row({ title: "All conversations", messages }, current));
    const all = paged(rows, first, (session) => row(session, current));
    // The list is one stop for Tab, and the arrows move within it.
    (rows.querySelector("[aria-current]") ?? rows.querySelector("a")).tabIndex = 0;
    return all;
  });
  const filter = h("input", {
    type: "search",
    placeholder: "Filter by title",
    ariaLabel: "Filter conversations",
    value: here().titled,
    oninput() {
      note({ titled: filter.value });
      load();
    },
  });
  await load();
  const element = h(
    "details.sessions",
    { open: WIDE.matches },
    h("summary", h("h2", "Conversations", count)),
    h("nav", { ariaLabel: "Conversations", onkeydown: arrowKeys("input, a") }, filter, list),
  );
  return [element, load];
}

function row({ name, title, opening, messages, last }, current) {
  // The filters change in place, so the address is worked out again at the click.
  const address = () =>
    changed({ session: name, message: null, find: null, start: null, gone: null });
  const onclick = ({ currentTarget }) => (currentTarget.href = address());
  const ariaCurrent = name === current ? "true" : null;
  const about = [counted(messages, "message"), last && [" · ", day(last)]];
  return h(
    "li",
    h(
      "a",
      {
        id: `session-${name ?? ""}`,
        href: address(),
        onclick,
        title: name,
        tabIndex: -1,
        ariaCurrent,
      },
      words(title || opening || name),
      h(".meta", about, !title && opening && [" · ", h("bdi", name)]),
    ),
  );
}
