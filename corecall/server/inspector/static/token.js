// Asks for the token, when the server was started with one.

import { $, field, h } from "./dom.js";
import { empty } from "./loading.js";
import { refresh } from "./place.js";
import { hasToken, keepToken, signOut } from "./server.js";

$("#sign-out").onclick = signOut;

export function tokenView() {
  const input = h("input", {
    type: "password",
    required: true,
    pattern: "\\s*[!-~]+\\s*", // Anything else cannot be sent in a header.
    title: "ASCII characters, with no spaces",
    autocomplete: "off",
    "data-start": "",
  });
  function onsubmit(event) {
    event.preventDefault();
    keepToken(input.value.trim());
    refresh();
  }
  return empty(
    "This store needs a token",
    h(
      "p",
      "Enter the one that corecall ui was started with. It is kept until you sign out or close this tab.",
    ),
    h("form.row.bottom", { onsubmit }, field("Token", input), h("button.primary", "Open")),
    hasToken() && h("p.problem", { role: "alert" }, "That token was not accepted."),
  );
}
