// Calls the server. Reads are for the user, scope and version in the address.

import { encode, here, inPast } from "./place.js";

const TOKEN = "corecall-token";

/** It lasts as long as the tab. Unlike a cookie, it is not sent to other ports of this host. */
export const keepToken = (token) => sessionStorage.setItem(TOKEN, token);

export const hasToken = () => TOKEN in sessionStorage;

/** Reloads as well, so that nothing that was read stays in the page. */
export function signOut() {
  sessionStorage.removeItem(TOKEN);
  history.replaceState(null, "", location.pathname);
  location.reload();
}

let readOnly = false;

/** Whether the token may write, and the page shows the present. */
export const mayChange = () => !readOnly && !inPast();

/** The answer and each of its rows get an `owner`: the user and scope that they were read for. */
export async function read(route, body = {}, { user, scope } = here()) {
  const { version } = here();
  const answer = await call("POST", `inspector/${route}`, { user, scope, version }, body);
  readOnly = answer.read_only ?? readOnly;
  for (const each of [answer, ...(answer.rows ?? [])]) each.owner = { user, scope };
  return answer;
}

/** Changes something that was read. The address may already name another user, still loading. */
export async function write(method, route, { owner, id }, body, query = {}) {
  if (inPast()) throw new Error("The past is read-only. Go back to the latest version first.");
  return call(method, `api/${route}`, { ...owner, id, ...query }, body);
}

async function call(method, path, query, body) {
  const headers = { "Content-Type": "application/json" };
  if (hasToken()) headers["X-Corecall-Token"] = sessionStorage.getItem(TOKEN);
  let response;
  try {
    response = await fetch(`${path}?${encode(query)}`, {
      method,
      headers,
      body: JSON.stringify(body),
    });
  } catch {
    throw new Error("The server does not answer. Is corecall ui still running?");
  }
  if (response.ok) return response.status === 204 ? null : response.json();
  const answer = await response.json().catch(() => null);
  const message = answer?.error?.message ?? `The server answered ${response.status}.`;
  throw Object.assign(new Error(message), { status: response.status });
}
