// One message, or one hit of a search.

import { forgetAction } from "./changes.js";
import { toast } from "./dialogs.js";
import { badge, build, button, fill, h, words } from "./dom.js";
import { day, number, signals, time } from "./format.js";
import { resume } from "./frame.js";
import { link } from "./place.js";
import { read } from "./server.js";

const SHORT = { characters: 400, lines: 8 };
const WORK = ["call", "result"];

export const conversationName = ({ title, session }) => h("bdi", title || session);

export const endedBadge = (ended) => ended && h("span.badge.late", `${ended.verb} `, day(ended.at));

/**
 * With `apart`, it is shown away from its conversation, and links to it. `query` is the search
 * that found it. A `fixed` message cannot be forgotten by itself.
 */
export function messageRow(message, { apart = false, query, fixed = false } = {}) {
  const { id, role, speaker, at, start, score, outdated } = message;
  const content = h(".blocks", blocks(message, () => showAll(false)));
  // Drawing Markdown or a tool's JSON changes characters, so the stored ones are a click away.
  const drawn = message.blocks.some((each) => each.markdown || WORK.includes(each.kind));
  const verbatim = button("As written", () => showAll(verbatim.ariaPressed !== "true"), ".quiet");
  verbatim.ariaPressed = false;
  async function showAll(asWritten) {
    try {
      const whole = await read("message", { id, query, whole: true, as_written: asWritten });
      fill(content, blocks(whole));
      verbatim.ariaPressed = asWritten;
    } catch (error) {
      toast(error.message);
    }
  }
  const href = link("history", { message: id, find: query, start: start || null });
  const title = "Show it in the conversation";
  const why = { href: resume("prompt", { explain: id }), title: "Why is it in a prompt, or not?" };
  return h(
    `li.message.${role}`,
    h(
      ".row.meta",
      h("bdi.speaker", speaker),
      time(at),
      apart && h("a.where", { id: `open-${id}`, href, title }, conversationName(message)),
      endedBadge(message.ended),
      score != null && scored(message),
      h(
        ".row.actions.last",
        drawn && verbatim,
        h("a.quiet", why, "Explain"),
        !fixed && forgetAction(message, "message"),
      ),
    ),
    content,
    outdated.map(({ mark, now }) =>
      h("p.meta", badge(mark, "captured"), now && [" Now: ", h("bdi", now)]),
    ),
  );
}

export function hitRow(hit, query) {
  if (hit.kind === "message") return messageRow(hit, { apart: true, query });
  const source = h("a.speaker.where", { href: link("tasks") }, hit.speaker);
  return h(
    "li.message",
    h(".row.meta", source, time(hit.at), scored(hit)),
    words(hit.passage.map(build)),
  );
}

const scored = (hit) => h("span", { title: signals(hit.signals) }, `score ${hit.score.toFixed(2)}`);

/** Without `showAll`, they are whole and unfolded. */
function blocks({ blocks: shown, more }, showAll) {
  if (!shown.length) return h("p.muted", "No text.");
  return [
    shown.map((each) => block(each, showAll)),
    more && button("Show the rest", showAll, ".quiet"),
  ];
}

function block({ kind, label, about, failed, size, clipped, markdown, nodes }, showAll) {
  if (kind === "attachment") return h("p.attachment", h("bdi", label));
  const all = clipped && button(`Show all ${number(size)} characters`, showAll, ".quiet");
  if (kind === "text") {
    return [h(markdown ? ".words.markdown" : ".words", { dir: "auto" }, nodes.map(build)), all];
  }
  const text = h("pre", nodes.map(build));
  const short = size <= SHORT.characters && text.textContent.split("\n").length <= SHORT.lines;
  const open = !showAll || Boolean(text.querySelector("mark")) || (short && kind !== "private");
  const name = h("bdi.name", label);
  const title = {
    call: ["Call to ", name],
    result: label ? ["Result of ", name] : "Result of a call that was not found",
    private: name,
  };
  return h(
    `details.work.${kind}`,
    { open },
    h(
      "summary",
      h("strong", title[kind]),
      failed && badge("failed", "late"),
      h("bdi.about", about),
      !short && h("span.size", `${number(size)} characters`),
    ),
    size > 0 && text,
    all,
  );
}
