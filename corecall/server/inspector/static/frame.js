// What surrounds every view: the user, the scope, the tabs and the version stepper.

import { $, fill, h } from "./dom.js";
import { number, time } from "./format.js";
import { changed, here, inPast, link, note, refresh } from "./place.js";
import { hasToken } from "./server.js";

const scopes = $("#scopes select");
const timeline = $("#timeline");
// A tab leads back to where it was left, so a question survives a look at the history.
const lastSeen = new Map();
let latest = 0;

/** The address of a view as it was left, with some parameters changed. */
export function resume(view, parameters) {
  const { user, scope = "" } = here();
  return link(view, { ...lastSeen.get(JSON.stringify([user, scope, view])), ...parameters });
}

export function drawFrame(views, view, overview) {
  const { user, scope = "" } = here();
  latest = overview?.latest ?? 0;
  $("#sign-out").hidden = !hasToken();
  $("#who").hidden = !user;
  fill($("#user bdi"), user);
  $("#tabs").hidden = $("#stepper").hidden = !latest;
  $("#past").hidden = !(latest && inPast());
  $("#scopes").hidden = !(latest && (scope || overview.scopes.length));
  if (!latest) return;

  const names = [...new Set(["", ...overview.scopes, scope])];
  const option = (value) => h("option", { value, selected: value === scope }, value || "Unscoped");
  fill(scopes, names.map(option));
  scopes.onchange = () => (location.hash = link(view, { scope: names[scopes.selectedIndex] }));

  // Changed in place: a tab that was replaced between press and release would lose the click.
  for (const [name, { title }] of views) {
    const tab = $(`#tab-${name}`) ?? $("#tabs").appendChild(newTab(name, title));
    tab.href = name === view ? link(name) : resume(name);
    tab.ariaCurrent = name === view ? "page" : null;
    const count = tab.querySelector(".count");
    count.textContent = name in overview.counts ? number(overview.counts[name]) : "";
  }

  drawStepper();
  fill(
    $("#past"),
    h(
      "span",
      h("strong", `Version ${overview.version}`),
      overview.version > 0 && [", recorded ", time(overview.recorded)],
      ". The past is read-only.",
    ),
    h("a", { href: changed({ version: null }) }, "Back to the latest"),
  );
}

const newTab = (name, title) => h("a", { id: `tab-${name}` }, title, h("span.count"));

const version = () => Number(here().version ?? latest);

function drawStepper() {
  timeline.max = latest;
  timeline.value = version();
  fill($("#version"), `Version ${version()}`, h("span.muted", inPast() ? ` of ${latest}` : ""));
  $("#back").ariaDisabled = version() <= 0;
  $("#forward").ariaDisabled = !inPast();
}

function travel(to) {
  if (!latest || to < 0) return;
  note({ version: to < latest ? to : null });
  drawStepper();
  refresh();
}

export const step = (by) => travel(version() + by);

$("#back").onclick = () => step(-1);
$("#forward").onclick = () => step(1);
timeline.oninput = () => travel(timeline.valueAsNumber);

addEventListener("hashchange", ({ oldURL }) => {
  if (!oldURL) return;
  const { user, scope = "", version: _, view, ...rest } = here(new URL(oldURL));
  lastSeen.set(JSON.stringify([user, scope, view]), rest);
});
