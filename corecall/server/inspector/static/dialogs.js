// Dialogs, and the line that confirms a change.

import { $, button, field, fill, h } from "./dom.js";
import { refresh } from "./place.js";

let fading;

export function toast(text) {
  fill($("#toast"), h("p", text));
  clearTimeout(fading);
  fading = setTimeout(() => fill($("#toast")), 5000);
}

export function showDialog(title, content) {
  $("dialog[open]")?.close();
  const onclose = () => dialog.remove();
  const dialog = h("dialog", { onclose, ariaLabel: title }, h("h2", title), content);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** `submit` returns the words that confirm it. If it fails, what was typed stays. */
export function ask(title, content, { label, style = ".primary", submit }) {
  const problem = h("p.problem", { role: "alert" });
  const confirm = h(`button${style}`, { "data-subject": "dialog" }, label);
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
  const cancel = button("Cancel", () => dialog.close());
  const form = h("form", { onsubmit }, content, problem, h(".row.end", cancel, confirm));
  cancel.autofocus = !form.querySelector("textarea"); // Enter alone must not destroy anything.
  const dialog = showDialog(title, form);
}

/** Asks for some text, between any other fields. Enter saves, and Shift+Enter breaks the line. */
export function askText(title, { text = "", above, below, save }) {
  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    area.form.requestSubmit();
  }
  const area = h("textarea", { value: text, rows: 4, required: true, dir: "auto", onkeydown });
  const submit = () => save(area.value).then(() => "Saved.");
  ask(title, [above, field("Text", area), below], { label: "Save", submit });
}
