// Where a prompt's tokens went, and why each thing is in it or not.

import { h, words } from "./dom.js";
import { counted, number, signals } from "./format.js";
import { paged } from "./loading.js";
import { link } from "./place.js";

const PAGE = 50;
const PARTS = {
  system: "System prompt",
  pinned: "Pinned",
  captured: "Captured",
  summary: "Summary",
  recent: "Recent turns",
  recall: "Recall",
  progress: "Task progress",
  notes: "Working memory",
  question: "Question",
  loop: "Tool loop",
};

const named = (part) => PARTS[part] ?? part[0].toUpperCase() + part.slice(1);
const swatch = (part) => h("span.swatch", { "data-part": part });

export function tokenBar({ tokens, receipt }) {
  const shares = Object.entries(receipt.tokens);
  const segments = shares.map(([part, size]) => {
    const segment = h("span", {
      "data-part": part,
      title: `${named(part)}: ${counted(size, "token")}`,
    });
    segment.style.width = `${(100 * size) / receipt.budget}%`;
    return segment;
  });
  const entry = ([part, size]) =>
    h("li", swatch(part), named(part), " ", h("strong", number(size)));
  return h(
    "section",
    { ariaLabel: "Tokens" },
    h(
      ".row.spread.title",
      h("h2", { ariaLive: "polite" }, `${number(tokens)} of ${counted(receipt.budget, "token")}`),
      h("span.meta", `counted with ${receipt.counter}`),
    ),
    h(".bar", { ariaHidden: "true" }, segments),
    h("ul.row.legend", [...shares, ["unused", receipt.budget - tokens]].map(entry)),
  );
}

export function receiptList({ tokens, included, left_out: leftOut }) {
  const order = Object.keys(tokens);
  const inOrder = included.toSorted((a, b) => order.indexOf(a.part) - order.indexOf(b.part));
  const title = (text, entries) =>
    h(".row.title", h("h2", text, h("span.count", number(entries.length))));
  return h(
    "section.stack",
    { ariaLabel: "Receipt" },
    h("section", title("Receipt", included), list(inOrder, "Nothing went in.")),
    h("section", title("Left out", leftOut), list(leftOut, "Nothing was left out.")),
  );
}

function list(entries, otherwise) {
  if (!entries.length) return h("p.none", otherwise);
  const page = (start) => ({
    rows: entries.slice(start, start + PAGE),
    next: start + PAGE < entries.length ? start + PAGE : null,
  });
  return paged(h("ol.card.rows.receipt"), page(0), page, row);
}

function row({ part, kind, text, reason, tokens, sources, signals: parts }) {
  const source = sources.length > 1 ? `first of ${sources.length} sources` : "source";
  const score = signals(parts);
  return h(
    "li",
    h(
      ".row.meta",
      h("strong", swatch(part), named(part)),
      h("span", [kind, reason].filter((word) => word !== "message" && word !== part).join(", ")),
      sources.length > 0 && h("a", { href: link("history", { message: sources[0] }) }, source),
      tokens > 0 && h("span.last", counted(tokens, "token")),
    ),
    text && words(text),
    score && h(".meta", score),
  );
}
