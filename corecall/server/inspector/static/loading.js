// Content that is on its way, absent, failed, or too long to show at once.

import { button, fill, h } from "./dom.js";
import { here } from "./place.js";
import { read } from "./server.js";

const MOST_REOPENED = 10;
const extended = new Map(); // How many more pages of each list the reader has asked for.

export const empty = (title, ...more) => h(".empty", h("h2", title), more);

export const failure = (error, retry, ...more) =>
  h(
    ".empty.failed",
    { role: "alert" },
    h("h2", "That did not work"),
    h("p", error.message),
    h(".row", button("Try again", retry), more),
  );

/**
 * Returns a function that fills `element` from `build`. The old content stays until the new is
 * ready. Only one build runs at a time and only the newest is shown, so a dragged slider neither
 * floods the server nor ends on a stale answer.
 */
export function loader(element, build) {
  let running = null;
  let stale = false;
  async function run() {
    element.ariaBusy = "true";
    let content;
    do {
      stale = false;
      content = await build().catch((error) => failure(error, load));
    } while (stale);
    fill(element, content);
    element.ariaBusy = running = null;
  }
  function load() {
    stale = true;
    return (running ??= run());
  }
  return load;
}

/**
 * Reads a list for `paged`. It comes as long as the reader left it, so that neither Back nor a
 * change to one of its rows loses the place.
 */
export async function readPages(route, body = {}, owner = here()) {
  const key = JSON.stringify([owner.user, owner.scope, route, body]);
  const fetchPage = (cursor) => read(route, { ...body, cursor }, owner);
  const first = await fetchPage(body.cursor);
  let pages = 0;
  for (; first.next != null && pages < Math.min(extended.get(key) ?? 0, MOST_REOPENED); pages++) {
    const { rows, next } = await fetchPage(first.next);
    Object.assign(first, { rows: [...first.rows, ...rows], next });
  }
  first.fetchPage = (cursor) => (extended.set(key, ++pages), fetchPage(cursor));
  return first;
}

/**
 * A list that grows by a page at the press of a button. A page is `{rows, next}`, and
 * `first.fetchPage(next)` gets the one after it. With `upward`, later pages go above.
 */
export function paged(list, first, draw, { label = "Show more", upward = false } = {}) {
  let next;
  const problem = h("span.problem", { role: "alert" });
  const more = h(".more", button(label, extend), problem);
  function add(page) {
    const rows = page.rows.map((row) => draw(row));
    if (upward) list.prepend(...rows.toReversed());
    else list.append(...rows);
    next = page.next;
    more.hidden = next == null;
    return rows[0];
  }
  async function extend() {
    if (more.ariaBusy) return;
    more.ariaBusy = "true";
    try {
      const row = add(await first.fetchPage(next));
      fill(problem);
      if (row) Object.assign(row, { tabIndex: -1 }).focus({ preventScroll: !upward });
    } catch (error) {
      fill(problem, error.message);
    }
    more.ariaBusy = null;
  }
  add(first);
  return upward ? [more, list] : [list, more];
}
