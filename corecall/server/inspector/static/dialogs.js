// Dialogs, and the line that confirms a change.

import { $, button, field, fill, h } from "./dom.js";
import { refresh } from "./place.js";
import { write } from "./server.js";

let fading;

export function toast(text) {
  fill($("#toast"), h("p", text));
  clearTimeout(fading);
  fading = setTimeout(() => fill($("#toast")), 5000);
}

export function showDialog(title, content) {
  const onclose = () => dialog.remove();
  const dialog = h("dialog", { onclose, ariaLabel: title }, h("h2", title), content);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Makes a change that needs no question first. */
export async function act(change, done) {
  try {
    await change();
    toast(done);
  } catch (error) {
    toast(error.message);
  }
  refresh();
}

/** `submit` returns the words that confirm it. If it fails, what was typed stays. */
function ask(title, content, { label, style, submit }) {
  const problem = h("p.problem", { role: "alert" });
  const confirm = h(`button${style}`, label);
  async function onsubmit(event) {
    event.preventDefault();
    if (confirm.disabled) return;
    confirm.disabled = true;
    try {
      toast(await submit());
      dialog.close();
      refresh();
    } catch (error) {
      fill(problem, error.message);
      confirm.disabled = false;
    }
  }
  const buttons = h(
    ".row.end",
    button("Cancel", () => dialog.close()),
    confirm,
  );
  const dialog = showDialog(title, h("form", { onsubmit }, content, problem, buttons));
}

/** Asks for some text, and for its key if `keyed`. Enter saves, and Shift+Enter breaks the line. */
export function askText(title, { text = "", keyed = false, hint, save }) {
  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    area.form.requestSubmit();
  }
  const key = h("input", { required: true });
  const area = h("textarea", { value: text, rows: 4, required: true, dir: "auto", onkeydown });
  const content = [keyed && field("Key", key), field("Text", area), h("p.hint", hint)];
  const submit = () => save(area.value, key.value).then(() => "Saved.");
  ask(title, content, { label: "Save", style: ".primary", submit });
}

export function askToForget(noun, { owner, id }, text, consequence) {
  async function submit() {
    const { cleared } = await write("POST", "forget", { owner }, { ids: [id] });
    return cleared
      ? "Forgotten."
      : "Forgotten, but its bytes stay on disk until the next compaction.";
  }
  const content = [
    h("blockquote.words", { dir: "auto" }, text),
    h("p.hint", `${consequence} This cannot be undone.`),
  ];
  ask(`Forget this ${noun}?`, content, { label: "Forget", style: ".danger", submit });
}
