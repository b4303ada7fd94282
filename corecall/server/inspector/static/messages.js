// One message, or one hit of a search.

import { askToForget, toast } from "./dialogs.js";
import { button, fill, h, words } from "./dom.js";
import { number, signals, time } from "./format.js";
import { inPast, link } from "./place.js";
import { read } from "./server.js";

/** With `apart`, it is shown away from its conversation, and links to it. */
export function messageRow(message, { apart = false } = {}) {
  const text = message.text ? words(message.text) : h("p.muted", "No text.");
  async function showAll() {
    try {
      fill(text, (await read("message", { id: message.id })).whole);
      all.remove();
    } catch (error) {
      toast(error.message);
    }
  }
  const all = button(`Show all ${number(message.size)} characters`, showAll, ".quiet");
  return row(message, apart, message.text, [text, message.clipped && all]);
}

export function hitRow(hit) {
  const text = words(hit.pieces.map((piece, index) => (index % 2 ? h("mark", piece) : piece)));
  const score = h("span", { title: signals(hit.signals) }, `score ${hit.score.toFixed(2)}`);
  if (hit.kind === "message") return row(hit, true, hit.pieces.join(""), text, score);
  const source = h("a.speaker", { href: link("tasks") }, hit.speaker);
  return h("li.message", h(".row.meta", source, time(hit.at), score), text);
}

function row(message, apart, quote, content, score) {
  const { id, role, speaker, session, at } = message;
  const consequence =
    "It is erased from every version, with whatever was captured or summarised from it.";
  const forget = () => askToForget("message", message, quote, consequence);
  const href = link("history", { message: id });
  return h(
    `li.message.${role}`,
    h(
      ".row.meta",
      h("bdi.speaker", speaker),
      time(at),
      apart && h("a", { href, title: "Show it in the conversation" }, h("bdi", session)),
      score,
      !inPast() && button("Forget", forget, ".quiet.warn.last"),
    ),
    content,
  );
}
