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
let shown = {};

async function show() {
  const focused = document.activeElement;
  await load();
  const { user, scope, view, session, message } = here();
  const page = JSON.stringify([user, scope, view]);
  const spot = JSON.stringify([page, session, message]);
  const moved = spot !== shown.spot;
  if (page !== shown.page) $("dialog[open]")?.close(); // It was about the page before.
  shown = { page, spot };
  if (moved) scrollTo(0, 0);
  main.querySelector(".target")?.scrollIntoView({ block: moved && message ? "center" : "nearest" });
  main.querySelector("[data-start]")?.focus();
  if (document.activeElement === document.body) {
    // Drawing replaced the control that had the focus. Its successor has the same id.
    (document.getElementById(focused.id) ?? main).focus({ preventScroll: true });
  }
}

addEventListener("hashchange", show);
show();
