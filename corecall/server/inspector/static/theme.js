// Light, dark, or as the system has it. The choice is kept in the browser.

import { $, fill } from "./dom.js";

const THEMES = ["system", "light", "dark"];
const KEY = "corecall-theme";

let theme = THEMES.find((name) => name === localStorage.getItem(KEY)) ?? "system";

function apply() {
  document.documentElement.dataset.theme = theme;
  fill($("#theme"), `Theme: ${theme}`);
}

$("#theme").onclick = () => {
  theme = THEMES[(THEMES.indexOf(theme) + 1) % THEMES.length];
  localStorage.setItem(KEY, theme);
  apply();
};
apply();
