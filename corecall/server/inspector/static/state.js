// Core state: each item with the message it came from and its earlier values.

import { act, askText, askToForget } from "./dialogs.js";
import { badge, h, heading, words } from "./dom.js";
import { counted, day, number } from "./format.js";
import { loader, paged } from "./loading.js";
import { here, inPast, link, note } from "./place.js";
import { read, write } from "./server.js";

const PINNED = "Pinned text is in every prompt, with the system role.";

const GROUPS = [
  {
    group: "preferences",
    title: "Preferences",
    noun: "preference",
    body: (value, key) => ({ key, value }),
  },
  { group: "corrections", title: "Corrections", noun: "correction", body: (text) => ({ text }) },
  { group: "tasks", title: "Active tasks", noun: "task", body: (title) => ({ title }) },
];

export async function stateView() {
  const sections = h(".stack");
  const load = loader(sections, () => Promise.all(GROUPS.map(section)));
  const filter = h("input.filter", {
    type: "search",
    placeholder: "Filter",
    ariaLabel: "Filter core state",
    value: here().match,
    "data-main": "",
    oninput() {
      note({ match: filter.value });
      load();
    },
  });
  await load();
  const about = "Pinned items are in every prompt. Captured ones were taken from the conversation.";
  return h(".page", h(".row.spread.bottom", heading("Core state", about), filter), sections);
}

async function section({ group, title, noun, body }) {
  const { match } = here();
  const fetchPage = (cursor) => read("items", { group, match, cursor });
  const first = await fetchPage();
  const add = () =>
    askText(`Add a ${noun}`, {
      keyed: group === "preferences",
      hint: PINNED,
      save: (text, key) => write("POST", group, first, body(text, key)),
    });
  return h(
    "section",
    { ariaLabel: title },
    h(
      ".row.spread.title",
      h("h2", title, h("span.count", number(first.total))),
      !inPast() && h("button.quiet", { id: `add-${noun}`, onclick: add }, `Add a ${noun}`),
    ),
    first.total
      ? paged(h("ul.card.rows"), first, fetchPage, (item) => row(item, noun))
      : h("p.none", `No ${title.toLowerCase()}${match ? " match" : ""}.`),
  );
}

function row(item, noun) {
  return h(
    "li.item",
    h(
      ".row.spread.top",
      h(".statement", words(item.key && [h("bdi.key", item.key), " "], item.text)),
      !inPast() && actions(item, noun),
    ),
    h(
      ".row.meta",
      badge(item.origin, item.origin),
      item.scope && badge(`scope: ${item.scope}`),
      day(item.at),
      item.cited > 1 && h("span", `from ${item.cited} messages`),
      item.extractor && h("span", `found by ${item.extractor}`),
    ),
    sources(item),
    item.earlier.length > 0 &&
      h(
        "details",
        h("summary", counted(item.earlier.length, "earlier value")),
        h("ol.earlier", item.earlier.map(earlier)),
      ),
  );
}

function sources({ text: statement, sources, cited }) {
  if (cited && !sources.length) return h("p.meta", "Its source message is no longer stored.");
  return sources.map(({ id, speaker, session, at, text }) =>
    h(
      "blockquote",
      text !== statement && words(text),
      h(
        "a.meta",
        { href: link("history", { message: id }), title: "Show it in the conversation" },
        [
          text === statement ? "Said in these words by " : "Said by ",
          h("bdi", speaker),
          " in session ",
          h("bdi", session),
          ", ",
          day(at),
        ],
      ),
    ),
  );
}

function earlier(value) {
  const { text, origin, at, version } = value;
  const then = h("a", { href: link("state", { version }) }, `version ${version}`);
  return h("li", words(text), h(".row.meta", h("span", origin), day(at), then), sources(value));
}

function actions(item, noun) {
  const { id, text, origin } = item;
  const captured = origin === "captured";
  const edit = () =>
    askText(`Edit this ${noun}`, {
      text,
      hint: captured
        ? `Editing pins it. ${PINNED}`
        : "The present wording is kept as an earlier value.",
      save: (text) => write("PATCH", "items", item, { text }),
    });
  const pin = () => act(() => write("POST", "items/pin", item), "Pinned.");
  const remove = () =>
    act(() => write("DELETE", "items", item), "Removed. It stays in earlier versions.");
  const forget = () =>
    askToForget(
      noun,
      item,
      text,
      "It is erased from every version. A message that it came from stays in the history.",
    );
  const action = (label, onclick, title, style = "") =>
    h(`button.quiet${style}`, { id: `${label}-${id}`, title, onclick }, label);
  return h(
    ".row.actions",
    captured && action("Pin", pin, PINNED),
    action("Edit", edit),
    action("Remove", remove, "Take it out of prompts, and keep it in the log"),
    action("Forget", forget, "Erase it for good", ".warn"),
  );
}
