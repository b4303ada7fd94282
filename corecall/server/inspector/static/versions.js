// The log, as a list of versions to step back to.

import { forgetAction } from "./changes.js";
import { badge, h, heading, words } from "./dom.js";
import { counted, time } from "./format.js";
import { paged, readPages } from "./loading.js";
import { inPast, link } from "./place.js";

const LATER_SHOWN = 10;

export async function versionsView({ version, latest }) {
  const [first, since] = await Promise.all([
    readPages("log", { cursor: version + LATER_SHOWN }),
    inPast() && changes(version),
  ]);
  const row = (event) => eventRow(event, version, latest);
  const log = h(
    "section",
    { ariaLabel: "Log" },
    h(".row.title", h("h2", "Log")),
    paged(h("ol.card.rows.log"), first, row, { label: "Show earlier" }),
  );
  const hint = h("p.none.aside", "Pick a version to see what has changed since.");
  const about =
    "Every change makes a version. Pick one, and each view shows the memory as it was then.";
  return h(".page.wide", heading("Versions", about), h(".versions", log, since || hint));
}

function eventRow(event, shown, latest) {
  const { version, noun, verb, actor, scope, recorded, owner } = event;
  const href = link("versions", { version: version < latest ? version : null });
  return h(
    `li${version === shown ? ".target" : version > shown ? ".later" : ""}`,
    h(
      "a",
      { id: `version-${version}`, href, ariaCurrent: version === shown ? "true" : null },
      h("span.number", `${version}`),
      h(
        "",
        h(
          ".row.meta",
          h("strong", `${noun} ${verb}`),
          scope && badge(`scope: ${scope}`),
          h("span", "by ", h("bdi", actor)),
          h("span.last", time(recorded)),
        ),
        event.erased ? h("p.muted", "Erased.") : difference(event, false),
      ),
    ),
    // The log lists every scope, so a record is forgotten from its own.
    event.id && forgetAction({ ...event, owner: { ...owner, ...(scope && { scope }) } }, noun),
  );
}

async function changes(version) {
  const first = await readPages("changes");
  const { messages, total } = first;
  const row = (change) => h("li", h(".meta", change.noun), difference(change, true));
  return h(
    "section.aside",
    { ariaLabel: "Changes" },
    h(
      ".row.spread.title",
      h("h2", `Since version ${version}`),
      messages !== 0 &&
        h(
          "span.meta",
          `${counted(Math.abs(messages), "message")} ${messages > 0 ? "more" : "fewer"}`,
        ),
    ),
    total
      ? paged(h("ul.card.rows"), first, row)
      : h("p.none", "Core state and tasks are the same now."),
  );
}

function difference({ before, after }, markAdded) {
  if (before === after || (!before && !markAdded)) return after && words(after);
  return [before && h("del", words(before)), after && h("ins", words(after))];
}
