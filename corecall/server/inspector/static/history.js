// Browsing and searching the messages.

import { field, h, heading, select, words } from "./dom.js";
import { counted, day } from "./format.js";
import { empty, loader, paged } from "./loading.js";
import { hitRow, messageRow } from "./messages.js";
import { changed, here, link, note } from "./place.js";
import { read } from "./server.js";

const ROLES = {
  "": "Anyone",
  user: "User",
  assistant: "Assistant",
  tool: "Tool",
  system: "System",
};

export async function historyView({ counts, scopes }) {
  if (!counts.history) {
    const elsewhere = scopes.length ? " Messages in a scope show when you choose it." : "";
    return empty(
      "No messages",
      h("p", `They appear here once they are added or imported.${elsewhere}`),
    );
  }
  const fetchSessions = (cursor) => read("sessions", { cursor });
  const [sessions, target] = await Promise.all([fetchSessions(), findTarget()]);
  if (target && target.id === here().message) note({ session: target.session });

  const results = h(".results");
  const load = loader(results, async () => {
    const { q, message } = here();
    if (q?.trim()) return search(q);
    if (message && target) return around(target);
    const gone =
      "That message is not in this version. It was edited away, forgotten or not yet said.";
    return [message && h("p.none", gone), await browse()];
  });
  await load();

  const list = h("ul", sessionRow({ title: "All sessions", messages: counts.history }));
  return h(
    ".page.wide",
    heading(
      "History",
      `${counted(counts.history, "message")} in ${counted(sessions.total, "session")}.`,
    ),
    filters(load),
    h(
      ".history",
      h(
        "nav.sessions",
        { ariaLabel: "Sessions" },
        paged(list, sessions, fetchSessions, sessionRow),
      ),
      results,
    ),
  );
}

async function findTarget() {
  const { message: id } = here();
  try {
    return id && (await read("message", { id }));
  } catch (error) {
    if (error.status !== 404) throw error;
  }
}

function filters(load) {
  const place = here();
  const set = (name) => (value) => {
    note({ [name]: value, message: null });
    load();
  };
  const input = (name, properties) =>
    h("input", {
      value: place[name],
      oninput: ({ target }) => set(name)(target.value),
      ...properties,
    });
  const date = (name) => input(name, { type: "date", min: "1900-01-01", max: "8999-12-31" });
  return h(
    ".row.bottom.filters",
    { role: "search" },
    field(
      "Search",
      input("q", { type: "search", placeholder: "By keyword and meaning", "data-main": "" }),
    ),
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

function sessionRow({ name, title, messages, last }) {
  const { session } = here();
  // The filters change in place, so the address is worked out again at the click.
  const address = () => changed({ session: name, message: null });
  const onclick = ({ currentTarget }) => (currentTarget.href = address());
  return h(
    "li",
    h(
      "a",
      { href: address(), onclick, title: name, ariaCurrent: name === session ? "true" : null },
      words(title || name),
      h(".meta", name && [h("bdi", name), " · "], last ? day(last) : counted(messages, "message")),
    ),
  );
}

const nothing = () =>
  empty(
    "Nothing found",
    h("p", "Try other words, another session or a wider range of dates."),
    h("a.button", { href: link("history") }, "Clear the filters"),
  );

async function search(query) {
  const asked = { ...chosen(), query };
  const fetchPage = (cursor) => read("search", { ...asked, cursor });
  const first = await fetchPage();
  return first.rows.length ? paged(h("ol.card.rows"), first, fetchPage, hitRow) : nothing();
}

/** A session reads from its start, and the whole history from its end. */
async function browse() {
  const asked = chosen();
  const apart = !asked.session;
  const fetchPage = (cursor) => read("messages", { ...asked, cursor, newest_first: apart });
  const first = await fetchPage();
  if (!first.rows.length) return nothing();
  const label = apart ? "Show earlier" : "Show later";
  return paged(h("ol.card.rows"), first, fetchPage, (message) => messageRow(message, { apart }), {
    label,
  });
}

async function around(target) {
  const { session, place } = target;
  const before = (cursor) => read("messages", { session, cursor, newest_first: true });
  const after = (cursor) => read("messages", { session, cursor });
  const [earlier, later] = await Promise.all([before(place), after(place)]);
  const row = messageRow(target);
  row.classList.add("target");
  const list = h("ol.card.rows", row);
  const [above] = paged(list, earlier, before, messageRow, { label: "Show earlier", upward: true });
  return [above, paged(list, later, after, messageRow, { label: "Show later" })];
}
