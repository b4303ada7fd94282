// One statement of core state: what can be done to it, and the thread that it opens to.

import { action, forgetAction, quickAction, scopeWarning } from "./changes.js";
import { askText } from "./dialogs.js";
import { badge, build, field, h, words } from "./dom.js";
import { counted, day, dueBadge, listed } from "./format.js";
import { loader, paged, readPages } from "./loading.js";
import { conversationName } from "./messages.js";
import { link } from "./place.js";
import { read, write } from "./server.js";

export const PINNED = "Pinned text is in every prompt, with the system role.";

const opened = new Set(); // So that a thread stays open when the page is drawn again.

export function statementRow(item) {
  const { id, key, text, before, origin, importance, scope, later } = item;
  const thread = h(".thread");
  const load = loader(thread, async () =>
    paged(h("ol"), await readPages("statement", { id }, item.owner), (each) => entry(each, item)),
  );
  function ontoggle({ target: { open } }) {
    opened[open ? "add" : "delete"](id);
    if (open) load();
  }
  const summary = h(
    "summary",
    { title: "Show its thread and its source" },
    h(
      ".statement",
      words(key && [h("bdi.key", key), " "], before && h("span.muted", `${before} `), text),
    ),
    h(
      ".row.meta",
      item.due && dueBadge(item.due),
      importance === "safety" && badge("health and safety", "late"),
      origin === "pinned" && badge("pinned", "pinned"),
      scope && badge(`scope: ${scope}`),
      item.said_by && h("bdi", item.said_by),
      h("span", `${item.noun}, `, day(item.at)),
    ),
    later && h(".meta", "Later, perhaps on this subject: ", h("bdi", later)),
  );
  const details = h("details", { open: opened.has(id), ontoggle }, summary, thread);
  return h("li.item", details, h(".row.actions", actions(item)));
}

function entry(value, item) {
  const { id, text, standing, extractor, at, version, cited, sources } = value;
  return h(
    `li${["holds", "possible"].includes(standing) ? "" : ".former"}`,
    words(text),
    h(
      ".row.meta",
      badge(standing, standing === "holds" ? "active" : "plain"),
      h("span", extractor ? `captured by ${extractor}, ` : "set by the application, ", day(at)),
      h("a", { href: link("state", { version }) }, `version ${version}`),
      cited > 1 && h("span", `from ${cited} messages`),
      id !== item.id && standing === "replaced" && forgetAction(value, value.noun),
    ),
    cited > 0 &&
      !sources.length &&
      h("p.meta", "Its source is in another scope, or no longer stored."),
    sources.map(source),
  );
}

function source(message) {
  const { id, speaker, at, nodes, start } = message;
  const href = link("history", { message: id, start: start || null });
  const said = ["Said by ", h("bdi", speaker), " in ", conversationName(message), ", ", day(at)];
  return h(
    "blockquote",
    words(nodes.map(build)),
    h("a.meta", { href, title: "Show it in the conversation" }, said),
  );
}

function actions(item) {
  const quick = (label, method, route, done, more) =>
    quickAction(item, label, { send: () => write(method, route, item), done, ...more });
  const forget = forgetAction(item, item.noun);
  if (!item.sure) {
    return [
      quick("Confirm", "POST", "items/confirm", "Confirmed. It is now core state."),
      quick("Dismiss", "DELETE", "items", "Dismissed. It is listed under Removed."),
      forget,
    ];
  }
  const unpin = { title: "Hand it back to capture, so that a later statement can replace it" };
  return [
    item.origin === "captured"
      ? quick("Pin", "POST", "items/pin", "Pinned.", { title: PINNED })
      : item.extractor && quick("Unpin", "POST", "items/unpin", "Unpinned.", unpin),
    action(item, "Edit", () => edit(item)),
    quick("Remove", "DELETE", "items", "Removed. It is listed under Removed.", {
      title: "Take it out of prompts, and keep it in the log",
      warn: () => item.noun === "task" && workWarning(item),
    }),
    forget,
  ];
}

/** Read at the click, since an agent may have added to the task since the page was drawn. */
async function workWarning({ id, owner }) {
  const { work } = await read("statement", { id }, owner);
  const parts = Object.entries(work).map(([group, count]) => counted(count, group.slice(0, -1)));
  const advice = "To keep its work, mark it done on the Tasks page instead.";
  return parts.length > 0 && h("p.warning", `Its ${listed(parts)} would go too. ${advice}`);
}

async function edit(item) {
  const current = () => read("statement", { id: item.id }, item.owner);
  let { text, version } = item.clipped ? await current() : item;
  const day = item.due?.slice(0, 10) ?? "";
  const due = item.noun === "task" && h("input", { type: "date", value: day });
  async function save(text) {
    const [route, body] = due
      ? ["tasks", { title: text, due: due.value === day ? null : due.value }]
      : ["items", { text }];
    try {
      await write("PATCH", route, item, body, { unchanged_since: version });
    } catch (error) {
      if (![404, 409].includes(error.status)) throw error;
      const now = await current().catch(() => null);
      if (!now) throw new Error("This was removed elsewhere, so there is nothing to edit.");
      version = now.version;
      const says = `It now says “${now.text.slice(0, 500)}”${now.due ? `, due ${now.due}` : ""}.`;
      throw new Error(`This was changed elsewhere. ${says} Save again to replace that.`);
    }
  }
  const hint =
    item.origin === "captured"
      ? `Editing pins it. ${PINNED}`
      : "The present wording stays in its thread.";
  const below = [due && field("Due", due), h("p.hint", hint), scopeWarning(item)];
  askText(`Edit this ${item.noun}`, { text, below, save });
}
