// Where a prompt's tokens went, and why each thing is in it or not.

import { button, h, words } from "./dom.js";
import { counted, number, signals } from "./format.js";
import { paged } from "./loading.js";
import { link } from "./place.js";

const PARTS = {
  system: "System prompt",
  pinned: "Pinned",
  captured: "Captured",
  summary: "Summary",
  recent: "Recent turns",
  relevant: "Relevant statements",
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

/** `fetchReceipt(cursor)` builds the prompt again, for a later page of its lists. */
export function receiptList(receipt, fetchReceipt) {
  function list(title, name, otherwise) {
    const fetchPage = async (cursor) => (await fetchReceipt(cursor))[name];
    const first = { ...receipt[name], fetchPage };
    return [
      h(".row.title", h("h2", title, h("span.count", number(first.total)))),
      first.total
        ? paged(h("ol.card.rows.receipt"), first, row)
        : otherwise && h("p.none", otherwise),
    ];
  }
  const { unlisted, left_out: leftOut } = receipt;
  const pick = () => document.getElementById("picker").focus();
  return h(
    "section.stack",
    { ariaLabel: "Receipt" },
    h("section", list("Receipt", "included", "Nothing went in.")),
    h(
      "section",
      leftOut.total || !unlisted ? list("Left out", "left_out", "Nothing was left out.") : null,
      unlisted > 0 &&
        h(
          "p.none.row.spread",
          `${counted(unlisted, "other message")} did not make the shortlist.`,
          button("Ask about one", pick, ".quiet"),
        ),
    ),
  );
}

function row({ part, kind, text, passage, reason, tokens, rank, sources, cited, signals: parts }) {
  const source = cited > 1 ? `first of ${number(cited)} sources` : "source";
  const score = [rank && `rank\u00a0${number(rank)}`, signals(parts)].filter(Boolean).join(", ");
  return h(
    "li",
    h(
      ".row.meta",
      h("strong", swatch(part), named(part)),
      h("span", [kind, reason].filter((word) => word !== "message" && word !== part).join(", ")),
      sources.length > 0 && h("a", { href: link("history", { message: sources[0] }) }, source),
      tokens > 0 && h("span.last", counted(tokens, "token")),
    ),
    text &&
      (passage
        ? h("blockquote", { title: "The passage that was sent" }, words(text))
        : words(text)),
    score && h(".meta", score),
  );
}
