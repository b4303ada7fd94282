// Numbers and times, in the reader's locale and time zone.

import { h } from "./dom.js";

const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const number = (value) => value.toLocaleString();

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const day = (iso) => time(iso, DAY);

export const time = (iso, format = MOMENT) =>
  h("time", { dateTime: iso, title: iso }, format.format(new Date(iso)));

/** The parts of a score that counted. */
export const signals = (parts) =>
  Object.entries(parts)
    .filter(([, value]) => value)
    .map(([name, value]) => `${name.replaceAll("_", " ")}\u00a0${value.toFixed(2)}`)
    .join(", ");
