// A question and a budget in, and the exact prompt out.

import { toast } from "./dialogs.js";
import { button, field, fill, h, heading, select } from "./dom.js";
import { explanation, picker } from "./explain.js";
import { number } from "./format.js";
import { empty, loader } from "./loading.js";
import { here, note } from "./place.js";
import { receiptList, tokenBar } from "./receipt.js";
import { read } from "./server.js";

const DEFAULT_BUDGET = 4000;
// The slider's stops. They widen as they go, so that both 300 and 100,000 are easy to reach.
const STOPS = [10, 100, 1000, 10000]
  .flatMap((unit) => [5, 6, 7, 8, 9, 10, 12, 15, 20, 25, 30, 35, 40, 45].map((n) => n * unit))
  .filter((budget) => budget <= 200000);
const STRATEGIES = {
  hybrid: "Hybrid",
  in_context: "In context",
  retrieval: "Retrieval",
  stateless: "Stateless",
};
const FORMATS = { chat: "Chat Completions", responses: "Responses", anthropic: "Anthropic" };
const FORMS = ["Messages", "Text", "JSON"];

const budget = () => Number(here().budget ?? DEFAULT_BUDGET);

function metadata() {
  try {
    return JSON.parse(here().only ?? "null");
  } catch {
    throw new Error('“Recall only” takes a JSON object, such as {"ticket": 8}.');
  }
}

export async function promptView() {
  const result = h(".stack");
  const load = loader(result, async () => {
    const { q: query, session, system, strategy, format, explain } = here();
    const asked = { query, budget: budget(), session, system, strategy, format, explain };
    asked.recall_metadata = metadata();
    const context = await read("prompt", asked);
    if (context.needs) return tooSmall(context, setBudget);
    const fetchReceipt = async (cursor) => (await read("prompt", { ...asked, cursor })).receipt;
    return [
      explanation(context.receipt.explained, () => set("explain")(null)),
      tokenBar(context),
      h(".prompt", exact(context), receiptList(context.receipt, fetchReceipt)),
    ];
  });
  const set = (name) => (value) => {
    note({ [name]: value });
    load();
  };
  const [budgetControl, setBudget] = budgetSlider(set("budget"));
  const [sessions] = await Promise.all([read("sessions"), load()]);

  const place = here();
  const text = (tag, name, properties) =>
    h(tag, {
      value: place[name],
      dir: "auto",
      oninput: ({ target }) => set(name)(target.value),
      ...properties,
    });
  const question = { rows: 1, placeholder: "Type what the user might ask next", "data-main": "" };
  return h(
    ".page.wide",
    heading("Prompt", "What the model would be sent. Nothing is stored, and no LLM is called."),
    h(
      ".card.asking",
      h(".pair", field("Question", text("textarea", "q", question)), budgetControl),
      h(
        ".options",
        field("Session", text("input", "session", { list: "sessions", placeholder: "default" })),
        field("System prompt", text("textarea", "system", { rows: 1, placeholder: "None" })),
        field("Recall only", text("input", "only", { placeholder: "Any metadata" })),
        field("Strategy", select(STRATEGIES, place.strategy, set("strategy"))),
        field("Format", select(FORMATS, place.format, set("format"))),
      ),
      picker(set("explain")),
      h(
        "datalist",
        { id: "sessions" },
        sessions.rows.map(({ name, title, opening }) =>
          h("option", { value: name }, title || opening),
        ),
      ),
    ),
    result,
  );
}

function budgetSlider(onchange) {
  const slider = h("input", { type: "range", max: STOPS.length - 1, ariaLabel: "Budget" });
  const exactly = h("input", {
    type: "number",
    min: 1,
    required: true,
    ariaLabel: "Budget in tokens",
  });
  function show(tokens) {
    slider.value = Math.max(
      0,
      STOPS.findLastIndex((stop) => stop <= tokens),
    );
    slider.ariaValueText = `${tokens} tokens`;
    if (exactly.valueAsNumber !== tokens) exactly.value = tokens;
  }
  function set(tokens) {
    show(tokens);
    onchange(tokens);
  }
  slider.oninput = () => set(STOPS[slider.value]);
  exactly.oninput = () => exactly.validity.valid && set(exactly.valueAsNumber);
  show(budget());
  return [h(".field", h("span.caption", "Budget"), h(".budget", slider, exactly)), set];
}

function tooSmall({ budget, needs }, setBudget) {
  const least = Object.values(needs).reduce((sum, tokens) => sum + tokens);
  const parts = Object.entries(needs).map(([name, tokens]) => `${name} ${number(tokens)}`);
  return empty(
    `A budget of ${number(budget)} is too small`,
    h("p", `The parts that are never cut need ${number(least)} tokens: ${parts.join(", ")}.`),
    button(`Use ${number(least)} tokens`, () => setBudget(least)),
  );
}

function exact(context) {
  const { messages, system } = context;
  const apart = here().format === "anthropic" && system;
  const json = JSON.stringify(apart ? { system, messages } : messages, null, 2);
  const body = h(".card.exact");
  const tabs = FORMS.map((name) => button(name, () => (note({ as: name }), show()), ".quiet"));
  const form = () => FORMS.find((name) => name === here().as) ?? FORMS[0];

  function show() {
    tabs.forEach((tab) => (tab.ariaPressed = tab.textContent === form()));
    if (form() !== "Messages") return fill(body, h("pre", form() === "Text" ? context.text : json));
    const all = [...(apart ? [{ role: "system", content: system }] : []), ...messages];
    fill(
      body,
      all.length ? all.map(message) : h("p.muted", "The prompt is empty. Type a question."),
    );
  }
  async function copy() {
    try {
      await navigator.clipboard.writeText(form() === "Text" ? context.text : json);
      toast(form() === "Text" ? "Copied." : "Copied as JSON.");
    } catch {
      toast("The browser did not allow copying. Select the text instead.");
    }
  }
  show();
  const title = h(
    ".row.spread.title",
    h("h2", "Exact prompt"),
    h(".row.actions", tabs, button("Copy", copy, ".quiet")),
  );
  return h("section", { ariaLabel: "Exact prompt" }, title, body);
}

/** Encoded bytes would fill the screen. The JSON form has them whole. */
const shortened = (_, value) =>
  typeof value === "string" && /^\S{500,}$/.test(value)
    ? `${value.slice(0, 40)}… (${number(value.length)} characters)`
    : value;

/** Text reads as text. Whatever else a message holds is shown as its JSON. */
function message({ role, content, ...rest }) {
  const parts = typeof content === "string" ? [content] : (content ?? []);
  const shown = [
    ...parts.map((part) => part.text ?? part),
    ...(Object.keys(rest).length ? [rest] : []),
  ];
  return h(
    `.message.${role ?? "tool"}`,
    h(".meta.speaker", role ?? rest.type),
    shown.map((part) =>
      h("pre", typeof part === "string" ? part : JSON.stringify(part, shortened, 2)),
    ),
  );
}
