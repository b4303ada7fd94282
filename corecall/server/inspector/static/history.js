// Browsing and searching the messages.

import { forgetAction } from "./changes.js";
import { button, field, h, heading, select } from "./dom.js";
import { counted, day } from "./format.js";
import { empty, loader, paged, readPages } from "./loading.js";
import { hitRow, messageRow } from "./messages.js";
import { changed, here, link, note } from "./place.js";
import { read } from "./server.js";
import { sessionList } from "./sessions.js";

const ROLES = {
  "": "Anyone",
  user: "User",
  assistant: "Assistant",
  tool: "Tool",
  system: "System",
};
const SCOPES_SHOWN = 10;

export async function historyView({ counts, scopes }) {
  const [target, gone] = await Promise.all([
    findTarget(),
    readPages("removed", { group: "messages" }),
  ]);
  if (!counts.history && !gone.total) {
    const others = scopes.filter((scope) => scope !== here().scope).slice(0, SCOPES_SHOWN);
    const choice = (scope) => h("a", { href: link("history", { scope }) }, h("bdi", scope));
    return empty(
      "No messages",
      h("p", "They appear here once they are added or imported."),
      others.length > 0 && [
        h("p", "Those in a scope show when you choose it:"),
        others.map(choice),
      ],
    );
  }
  const results = h("section.results", { ariaLabel: "Messages", tabIndex: -1 });
  const load = loader(results, async () => {
    const { q, message, session, gone: retracted } = here();
    if (retracted) return takenOut(gone);
    if (message && target) return Promise.all([sessionHeading(target.session), around(target)]);
    const lost = "That message was forgotten, or is not in this version or scope.";
    return Promise.all([
      message && h("p.none", lost),
      session && sessionHeading(session, q?.trim()),
      q?.trim() ? search(q) : browse(),
    ]);
  });
  const reading = () => (here().message ? target?.session : here().session);
  const [[sessions, loadSessions]] = await Promise.all([
    sessionList(reading, counts.history),
    load(),
  ]);
  let current = reading();
  function onchange() {
    if (current !== reading()) loadSessions(); // A search leaves the conversation of a jump.
    current = reading();
    return load();
  }
  const about = [
    `${counted(counts.history, "message")}. `,
    gone.total > 0 &&
      h("a", { href: link("history", { gone: 1 }) }, `${counted(gone.total, "message")} taken out`),
  ];
  return h(
    ".page.wide",
    heading("History", about),
    filters(onchange, results),
    h(".history", sessions, results),
  );
}

async function findTarget() {
  const { message: id, find: query, start } = here();
  try {
    return id && (await read("message", { id, query, start: Number(start) || 0 }));
  } catch (error) {
    if (error.status !== 404) throw error;
  }
}

function filters(load, results) {
  const place = here();
  let loaded;
  const set = (name) => (value) => {
    note({ [name]: value, message: null, find: null, start: null, gone: null });
    loaded = load();
  };
  async function toResults() {
    await loaded;
    (results.querySelector(".where") ?? results).focus();
  }
  const input = (name, properties) =>
    h("input", {
      value: place[name],
      oninput: ({ target }) => set(name)(target.value),
      ...properties,
    });
  const date = (name) => input(name, { type: "date", min: "1900-01-01", max: "8999-12-31" });
  const search = input("q", {
    type: "search",
    placeholder: "Messages and titles, by keyword and meaning",
    "data-main": "",
    onkeydown({ key, isComposing }) {
      if (["Enter", "ArrowDown"].includes(key) && !isComposing) toResults();
    },
  });
  return h(
    ".row.bottom.filters",
    { role: "search" },
    field("Search", search),
    button("Skip to the messages", toResults, ".skip"),
    field("Said by", select(ROLES, place.role, set("role"))),
    field("From", date("from")),
    field("To", date("to")),
  );
}

/** The filters as the server takes them. Days are the reader's own, and the last is included. */
function chosen() {
  const { session, role, from, to } = here();
  const moment = (date, clock) => (date >= "1900" ? new Date(`${date}T${clock}`).toJSON() : null);
  return { session, role, since: moment(from, "00:00"), until: moment(to, "24:00") };
}

/** Names the conversation that is shown, or that a search is limited to. */
async function sessionHeading(session, searching) {
  const { title, messages, scope, owner } = await read("session", { session });
  const name = h("bdi", { title: session }, title || session);
  const whole = { id: "session", whole: session, scope, owner };
  return h(
    ".row.spread.title",
    h("h2", searching && "Searching only ", name),
    searching
      ? h("a", { href: changed({ session: null }) }, "Search all conversations")
      : messages > 0 && forgetAction(whole, "conversation", "Forget conversation"),
  );
}

const nothing = () =>
  empty(
    "Nothing found",
    h("p", "Try other words, another conversation or a wider range of dates."),
    h("a.button", { href: link("history") }, "Clear the filters"),
  );

async function search(query) {
  const asked = chosen();
  const [hits, titled] = await Promise.all([
    readPages("search", { ...asked, query }),
    !asked.session && readPages("sessions", { match: query, titles: true }),
  ]);
  if (!hits.rows.length && !titled.total) return nothing();
  const titleRow = ({ name, title, messages, last }) =>
    h(
      "li",
      h(
        "a.person.where",
        { href: link("history", { session: name }) },
        h("bdi.words", title),
        h("span.meta", `${counted(messages, "message")} · `, day(last)),
      ),
    );
  return [
    titled.total > 0 &&
      h(
        ".titles",
        paged(h("ul.card.rows", { ariaLabel: "Titles" }), titled, titleRow, {
          label: "More titles",
        }),
      ),
    hits.rows.length > 0 && paged(h("ol.card.rows"), hits, (hit) => hitRow(hit, query)),
  ];
}

/** A conversation reads from its start, and the whole history from its end. */
async function browse() {
  const asked = chosen();
  const apart = !asked.session;
  const first = await readPages("messages", { ...asked, newest_first: apart });
  if (!first.rows.length && !first.next) return nothing();
  const label = apart ? "Show earlier" : "Show later";
  return paged(h("ol.card.rows"), first, (message) => messageRow(message, { apart }), { label });
}

async function around(target) {
  const { session, place: cursor } = target;
  const [earlier, later] = await Promise.all([
    readPages("messages", { session, cursor, newest_first: true }),
    readPages("messages", { session, cursor }),
  ]);
  const row = messageRow(target, { query: here().find });
  row.classList.add("target");
  const list = h("ol.card.rows", row);
  const [above] = paged(list, earlier, messageRow, { label: "Show earlier", upward: true });
  return [above, paged(list, later, messageRow, { label: "Show later" })];
}

function takenOut(first) {
  const about = "They were edited away, regenerated or withheld. They are in no prompt or search.";
  return [
    h(".row.title", h("h2", "Taken out"), h("span.hint", about)),
    first.total
      ? paged(h("ol.card.rows"), first, (message) => messageRow(message, { apart: true }))
      : h("p.none", "None."),
  ];
}
