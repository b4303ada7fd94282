// An agent in JavaScript that keeps its memory in the JSON API and calls its model itself.
//
//     corecall serve --db memory.db
//     OPENAI_API_KEY=... node examples/json_api.mjs
//
// Set CORECALL_URL, OPENAI_BASE_URL and MODEL to use other addresses or another model.

import { randomUUID } from "node:crypto";

const {
  CORECALL_URL = "http://127.0.0.1:8420",
  OPENAI_BASE_URL = "https://api.openai.com/v1",
  OPENAI_API_KEY,
  MODEL = "gpt-6.1-terra",
} = process.env;

async function post(url, body, headers = {}) {
  const response = await fetch(url, {
    method: "POST",
    headers: { "Content-Type": "application/json", ...headers },
    body: JSON.stringify(body),
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error.message);
  return answer;
}

async function answer(user, session, content) {
  const memory = (route, body) =>
    post(`${CORECALL_URL}/api/${route}?${new URLSearchParams({ user })}`, body);

  const { messages } = await memory("context", { query: content, session, budget: 2000 });
  const { choices } = await post(
    `${OPENAI_BASE_URL}/chat/completions`,
    { model: MODEL, messages },
    { Authorization: `Bearer ${OPENAI_API_KEY}` },
  );
  await memory("messages", {
    session,
    messages: [{ role: "user", content }, choices[0].message],
    ids: [randomUUID(), randomUUID()], // Sending this body again would store nothing twice.
  });
  console.log(choices[0].message.content);
}

await answer("ada", "monday", "Our staging database is called heron.");
await answer("ada", "monday", "No, use snake_case, never camelCase.");
await answer("ada", "tuesday", "What is our staging database called?");
