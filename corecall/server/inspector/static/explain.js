// Picks any of the user's messages, and says why the prompt has it or not.

import { badge, build, button, field, fill, h, words } from "./dom.js";
import { day, number, signals } from "./format.js";
import { loader } from "./loading.js";
import { conversationName } from "./messages.js";
import { here, link } from "./place.js";
import { read } from "./server.js";

const CHOICES = 6;

/** A search over every scope, since a message's scope may be what keeps it out. */
export function picker(choose) {
  const found = h("");
  const load = loader(found, async () => {
    const query = input.value.trim();
    if (!query) return null;
    const { rows } = await read("search", { query, all_scopes: true });
    const messages = rows.filter(({ kind }) => kind === "message").slice(0, CHOICES);
    if (!messages.length) return h("p.none", "No message matches.");
    return h("ul.card.rows.choices", messages.map(choice));
  });
  function choice(message) {
    const { id, speaker, at, scope, passage } = message;
    const onclick = () => {
      input.value = "";
      fill(found);
      choose(id);
    };
    const where = [h("bdi", speaker), " in ", conversationName(message), ", ", day(at)];
    const label = [
      h(".row.meta", h("span", where), scope && badge(`scope: ${scope}`)),
      words(passage.map(build)),
    ];
    return h("li", button(label, onclick));
  }
  const placeholder = "Search for it, to see why it is in the prompt or not";
  const input = h("input", { id: "picker", type: "search", placeholder, oninput: load });
  return h(".picker", field("Ask about a message", input), found);
}

export function explanation(entry, dismiss) {
  if (!here().explain) return null;
  const verdict = entry?.included ? "This message is in the prompt" : "This message is left out";
  return h(
    "section.card.explanation",
    { ariaLabel: "Explanation", role: "status" },
    h(
      ".row.spread",
      h("h2", entry ? verdict : "No such message"),
      button("Close", dismiss, ".quiet"),
    ),
    entry ? account(entry) : h("p", "It was forgotten, or is not in this version."),
  );
}

function account({ id, text, passage, reason, rank, tokens, scope, signals: parts }) {
  const href = link("history", { message: id, ...(scope && { scope }) });
  const facts = {
    Why: reason,
    Rank: rank ? `${number(rank)} in the queue for recall` : "not ranked",
    Signals: signals(parts),
    Scope: scope,
    Tokens: tokens > 0 && number(tokens),
  };
  return [
    h(
      "blockquote",
      words(text),
      h(
        "a.meta",
        { href },
        passage ? "This passage of a longer message" : "Show it in the conversation",
      ),
    ),
    h(
      "dl",
      Object.entries(facts).map(
        ([name, value]) => value && [h("dt", name), h("dd", h("bdi", value))],
      ),
    ),
  ];
}
