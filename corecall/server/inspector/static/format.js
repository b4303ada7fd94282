// Numbers and times, in the reader's locale and time zone.

import { h } from "./dom.js";
import { inPast } from "./place.js";

const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const number = (value) => value.toLocaleString();

const plural = (noun) => `${noun.replace(/y$/, "ie")}s`;

export const counted = (count, noun) => `${number(count)} ${count === 1 ? noun : plural(noun)}`;

export const listed = (phrases) => new Intl.ListFormat("en-GB").format(phrases);

export const day = (iso) => time(iso, DAY);

export const time = (iso, format = MOMENT) =>
  h("time", { dateTime: iso, title: iso }, format.format(new Date(iso)));

/** A date with no time is that day in any zone, and lasts to its end. */
export function dueBadge(due, active = true) {
  const [end, format] = due.includes("T") ? [due, MOMENT] : [`${due}T23:59:59`, DAY];
  const late = active && !inPast() && new Date(end) < new Date();
  return h(`span.badge.${late ? "late" : "due"}`, late ? "overdue: " : "due ", time(end, format));
}

/** The parts of a score that counted. */
export const signals = (parts) =>
  Object.entries(parts)
    .filter(([, value]) => value)
    .map(([name, value]) => `${name.replaceAll("_", " ")}\u00a0${value.toFixed(2)}`)
    .join(", ");
