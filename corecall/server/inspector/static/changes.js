// Buttons that change the store, and what keeps each from changing more than was meant.
// A button's subject is a row that was read: it has an `id`, a `scope` and an `owner`.

import { ask, toast } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { counted, listed } from "./format.js";
import { paged, readPages } from "./loading.js";
import { refresh } from "./place.js";
import { mayChange, write } from "./server.js";

const DOUBLE_CLICK = 400; // In milliseconds.
const CAUSES = {
  captured: "captured from a message that goes",
  "earlier value": "an earlier value",
  repeat: "a repeat",
  summary: "it covers what goes",
};

let last = {};

// By the second half of a double click, another row or a dialog may be under the pointer. Browsers
// count clicks, but not every touch screen does, so a quick one on another subject is dropped too.
addEventListener(
  "click",
  (event) => {
    const { detail, clientX: x, clientY: y, timeStamp: at, target } = event;
    const subject = target.closest("[data-subject]")?.dataset.subject;
    const again = at - last.at < DOUBLE_CLICK && Math.hypot(x - last.x, y - last.y) < 8;
    const slipped = detail > 0 && again && subject && subject !== last.subject;
    if ((detail > 1 && target.closest(":is(main, dialog) button")) || slipped) {
      event.preventDefault();
      event.stopPropagation();
    }
    last = { x, y, at, subject };
  },
  { capture: true },
);

/** Nothing, where nothing may be changed. */
export function action(subject, label, run, { title, style = "" } = {}) {
  const onclick = () => Promise.resolve(run()).catch(({ message }) => (toast(message), refresh()));
  const properties = { id: `${label}-${subject.id}`, "data-subject": subject.id, title, onclick };
  return mayChange() && h(`button.quiet${style}`, properties, label);
}

export const scopeWarning = ({ owner, scope }) =>
  owner.scope &&
  scope === null &&
  h("p.warning", "This is in no scope, so the change applies in every scope.");

const quote = (text) => text && h("blockquote.words", { dir: "auto" }, text);

/** A button that acts at once, unless there is a warning to read first. `warn` may fetch one. */
export function quickAction(subject, label, { send, done, title, warn }) {
  const submit = () => send().then(() => done);
  async function run() {
    const warnings = [await warn?.(), scopeWarning(subject)].filter(Boolean);
    if (warnings.length)
      return ask(`${label}?`, [quote(subject.text), warnings], { label, submit });
    toast(await submit());
    refresh();
  }
  return action(subject, label, run, { title });
}

/** Asks first, and lists all that would go. A subject with `whole` stands for that session. */
export function forgetAction(subject, noun, label = "Forget") {
  const { owner, id, whole: session } = subject;
  async function erase(sources) {
    const { cleared } = await (session
      ? write("DELETE", "sessions", { owner }, undefined, { session })
      : write("POST", "forget", { owner }, { ids: [id, ...sources] }));
    return cleared ? "Forgotten." : "Forgotten, but its bytes stay on disk until a clean-up.";
  }
  async function run() {
    const losses = await readPages("losses", session ? { session } : { id }, owner);
    const { sources } = losses;
    const wider = sources.length > 0 && (await readPages("losses", { id, sources }, owner));
    const list = h(".stack.close", lossList(losses));
    const onchange = () => fill(list, lossList(box.checked ? wider : losses));
    const box = h("input", { type: "checkbox", onchange });
    const offer = `Also forget the ${counted(sources.length, "message")} that it came from.`;
    const content = [
      quote(losses.subject?.text),
      wider && h("label.tickable", box, `${offer} Otherwise a prompt can still recall the words.`),
      list,
      scopeWarning(subject),
      h("p.hint", "It is erased from every version. This cannot be undone."),
    ];
    const submit = () => erase(box.checked ? sources : []);
    ask(`Forget this ${noun}?`, content, { label, style: ".danger", submit });
  }
  return action(subject, label, run, { title: "Erase it for good", style: ".warn" });
}

function lossList(losses) {
  if (!losses.total) return h("p.hint", "Nothing else goes with it.");
  const kinds = Object.entries(losses.counts).map(([kind, count]) => counted(count, kind));
  const row = ({ kind, text, cause, pinned }) =>
    h(
      "li",
      h(
        ".meta",
        h("strong", pinned ? `pinned ${kind}` : kind),
        CAUSES[cause] && `, ${CAUSES[cause]}`,
      ),
      h(".words", { dir: "auto" }, text),
    );
  return [
    h("p", `This ${losses.subject ? "also " : ""}erases ${listed(kinds)}:`),
    h(".losses", paged(h("ul.rows"), losses, row)),
  ];
}
