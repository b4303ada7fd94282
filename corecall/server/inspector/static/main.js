// Draws the view that the address names, whenever the address changes.

import { $, h } from "./dom.js";
import { drawFrame } from "./frame.js";
import { historyView } from "./history.js";
import "./keys.js";
import { empty, failure, loader } from "./loading.js";
import { changed, here, refresh } from "./place.js";
import { promptView } from "./prompt.js";
import { read } from "./server.js";
import { stateView } from "./state.js";
import { tasksView } from "./tasks.js";
import "./theme.js";
import { tokenView } from "./token.js";
import { usersView } from "./users.js";
import { versionsView } from "./versions.js";

const VIEWS = new Map([
  ["state", { title: "Core state", draw: stateView }],
  ["history", { title: "History", draw: historyView }],
  ["tasks", { title: "Tasks", draw: tasksView }],
  ["prompt", { title: "Prompt", draw: promptView }],
  ["versions", { title: "Versions", draw: versionsView }],
]);

const main = $("main");
const allUsers = () => h("a.button", { href: "#" }, "All users");

async function build() {
  const place = here();
  const view = VIEWS.has(place.view) ? place.view : "state";
  const { title, draw } = VIEWS.get(view);
  document.title = place.user ? `${title} · ${place.user} · Corecall` : "Corecall";
  let overview = null;
  try {
    if (!place.user) return await usersView();
    overview = await read("overview");
    if (overview.latest) return await draw(overview);
    const why = "Ids are compared exactly, and a user exists from their first write.";
    return empty("Nothing is stored for this user", h("p", why), allUsers());
  } catch (error) {
    if (error.status === 401) return tokenView();
    const latest = h("a.button", { href: changed({ version: null }) }, "Go to the latest version");
    return failure(error, refresh, place.version && latest, place.user && allUsers());
  } finally {
    drawFrame(VIEWS, view, overview);
  }
}

const load = loader(main, build);
const positions = new Map(); // Where the reader left each step of the browser's history.
let shown = {};
let lastFocused = ""; // Following a link takes the focus away before the page hears of it.

async function show() {
  const { user, scope, version, view, session, message, gone } = here();
  const page = JSON.stringify([user, scope, view]);
  const spot = JSON.stringify([page, session, message, gone]);
  // It was about the page or the version before.
  if (page !== shown.page || version !== shown.version) $("dialog[open]")?.close();

  const left = position();
  if (!main.ariaBusy) positions.set(shown.step, left);
  if (!history.state) history.replaceState(Math.random(), "");
  const step = history.state;
  const returned = step !== shown.step && positions.get(step);
  await load();
  if (step !== history.state) return; // The reader has moved on, and a later call has the page.
  const moved = spot !== shown.spot;
  shown = { page, spot, step, version };

  const { y, listY, focused } = returned || left;
  $("#session-list")?.scrollTo(0, listY);
  if (returned || moved) scrollTo(0, returned ? y : 0);
  if (!returned && (moved || !message)) reveal(main.querySelector(".target"), Boolean(message));
  main.querySelector("[data-start]")?.focus();
  if ([document.body, main].includes(document.activeElement)) {
    // Drawing replaced the control that had the focus. Its successor has the same id.
    (document.getElementById(focused) ?? main).focus({ preventScroll: true });
  }
}

const position = () => ({
  y: scrollY,
  listY: $("#session-list")?.scrollTop ?? 0,
  focused: lastFocused,
});

function reveal(target, centred) {
  const sought = target?.querySelector("mark") ?? target;
  sought?.scrollIntoView({ block: centred ? "center" : "nearest" });
}

addEventListener("focusin", ({ target }) => (lastFocused = target.id));
history.scrollRestoration = "manual";
addEventListener("hashchange", show);
show();
