// Core state as a profile, and below it what waits for a decision or was taken out.

import { action, forgetAction, quickAction } from "./changes.js";
import { askText } from "./dialogs.js";
import { badge, field, h, heading, words } from "./dom.js";
import { counted, number, time } from "./format.js";
import { loader, paged, readPages } from "./loading.js";
import { conversationName, endedBadge, messageRow } from "./messages.js";
import { here, note } from "./place.js";
import { write } from "./server.js";
import { PINNED, statementRow } from "./statements.js";

const unfolded = new Set(["Withheld"]);

export async function stateView() {
  const sections = h(".stack");
  const load = loader(sections, profile);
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
  const about = "What is known of the user. Open a statement for its thread and its source.";
  return h(".page", h(".row.spread.bottom", heading("Core state", about), filter), sections);
}

async function profile() {
  const { match } = here();
  const items = (group) => readPages("items", { group, match });
  const [facts, rules, tasks, possible, withheld, removed] = await Promise.all([
    ...["facts", "rules", "tasks", "possible"].map(items),
    !match && readPages("withheld"),
    !match && readPages("removed", { group: "statements" }),
  ]);
  return [
    section("Facts", facts),
    section("Rules and preferences", rules, addPreference(rules), addCorrection(rules)),
    section("Active tasks", tasks, addTask(tasks)),
    folded(
      "Possible",
      "Capture is unsure of these. A prompt has one only if it bears on the question.",
      possible,
      statementRow,
    ),
    folded(
      "Withheld",
      "The user asked to have these forgotten. They are in no prompt or search.",
      withheld,
      withheldRow,
    ),
    folded(
      "Removed",
      "These are in no prompt, but earlier versions still have them.",
      removed,
      removedRow,
    ),
  ];
}

const counter = (title, { total }) => h("h2", title, h("span.count", number(total)));

function section(title, first, ...buttons) {
  return h(
    "section",
    { ariaLabel: title },
    h(".row.spread.title", counter(title, first), h(".row.actions", buttons)),
    first.total
      ? paged(h("ul.card.rows"), first, statementRow)
      : h("p.none", here().match ? "None match." : "None."),
  );
}

function folded(title, about, first, draw) {
  if (!first.total) return null;
  const ontoggle = ({ target }) => unfolded[target.open ? "add" : "delete"](title);
  return h(
    "details.section",
    { ariaLabel: title, open: unfolded.has(title) || Boolean(here().match), ontoggle },
    h("summary", counter(title, first), h("span.hint", about)),
    paged(h("ul.card.rows"), first, draw),
  );
}

/** `fields` makes the dialog's other fields, and a function that gives the request's body. */
function adder({ owner }, noun, route, fields) {
  function add() {
    const { above, below, body } = fields();
    const save = (text) => write("POST", route, { owner }, body(text));
    askText(`Add a ${noun}`, { above, below: [below, h("p.hint", PINNED)], save });
  }
  return action({ id: "new" }, `Add a ${noun}`, add);
}

const addPreference = (list) =>
  adder(list, "preference", "preferences", () => {
    const key = h("input", { required: true });
    const below = h("p.hint", "It takes the place of any preference with the same key.");
    return { above: field("Key", key), below, body: (value) => ({ key: key.value, value }) };
  });

const addCorrection = (list) =>
  adder(list, "correction", "corrections", () => ({ body: (text) => ({ text }) }));

const addTask = (list) =>
  adder(list, "task", "tasks", () => {
    const due = h("input", { type: "date" });
    return { below: field("Due", due), body: (title) => ({ title, due: due.value || null }) };
  });

function withheldRow(exchange) {
  const { at, size, messages } = exchange;
  const send = () => write("POST", "restore", exchange);
  return h(
    "li.exchange",
    h(
      ".row.spread",
      h(
        ".meta",
        `${counted(size, "message")} in `,
        conversationName(messages[0]),
        ", asked ",
        time(at),
      ),
      h(
        ".row.actions",
        quickAction(exchange, "Restore", { send, done: "Restored." }),
        forgetAction(exchange, "exchange", "Erase"),
      ),
    ),
    h(
      "ol",
      messages.map((message) => messageRow(message, { fixed: true })),
    ),
  );
}

function removedRow(item) {
  const { text, noun, scope, ended } = item;
  return h(
    "li.item",
    h(
      "",
      words(text),
      h(".row.meta", h("span", noun), endedBadge(ended), scope && badge(`scope: ${scope}`)),
    ),
    h(".row.actions", forgetAction(item, noun)),
  );
}
