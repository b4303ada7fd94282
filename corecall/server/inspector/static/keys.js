// Keyboard shortcuts, and the dialog that lists them.

import { showDialog } from "./dialogs.js";
import { $, button, h } from "./dom.js";
import { step } from "./frame.js";
import { refresh } from "./place.js";

const TYPING = "textarea, select, input:not([type=range])";

const SHORTCUTS = [
  {
    keys: "12345",
    does: "Switch view",
    run: (key) => $(`#tabs:not([hidden]) a:nth-child(${key})`)?.click(),
  },
  {
    keys: "/",
    does: "Search, filter or ask. Enter then goes to the first hit.",
    run: () => $("main [data-main]")?.focus(),
  },
  { keys: "[]", does: "Previous or next version", run: (key) => step(key === "[" ? -1 : 1) },
  { keys: "u", does: "Choose a user", run: () => (location.hash = "") },
  { keys: "r", does: "Read the store again", run: refresh },
  { keys: "t", does: "Change the theme", run: () => $("#theme").click() },
  { keys: "?", does: "Show these keys", run: help },
];

function help() {
  const row = (keys, does) => [
    h(
      "dt",
      [...keys].map((key) => h("kbd", key)),
    ),
    h("dd", does),
  ];
  const rows = SHORTCUTS.map(({ keys, does }) => row(keys, does));
  const dialog = showDialog("Keys", [
    h("dl.keys", rows, row(["Esc"], "Leave a field, or close a dialog")),
    h(
      ".row.end",
      button("Close", () => dialog.close()),
    ),
  ]);
}

$("#help").onclick = help;

addEventListener("keydown", (event) => {
  // On many keyboards a bracket needs AltGr or Option, so only Ctrl and Command are left alone.
  const command = event.metaKey || (event.ctrlKey && !event.altKey);
  if (command || (event.altKey && /\w/.test(event.key)) || $("dialog[open]")) return;
  if (event.target.matches(TYPING)) {
    if (event.key !== "Escape") return;
    event.preventDefault(); // Or a search field would be emptied.
    $("main").focus({ preventScroll: true });
    return;
  }
  const shortcut = SHORTCUTS.find(({ keys }) => [...keys].includes(event.key));
  if (!shortcut) return;
  event.preventDefault();
  shortcut.run(event.key);
});
