// Where the reader is. All of it is in the address, so reloading, Back and bookmarks work.

const LONE_SURROGATE = /(\p{Surrogate})/u;
const ESCAPED_SURROGATE = /%ED%([AB][0-9A-F])%([89AB][0-9A-F])/gi;

/** An id may hold a lone surrogate. `URLSearchParams` would replace it, and name another user. */
export function encode(parameters) {
  const byte = (bits) => `%${(0x80 | (bits & 0x3f)).toString(16).toUpperCase()}`;
  const surrogate = (unit) => `%ED${byte(unit >> 6)}${byte(unit)}`;
  const escaped = (text) =>
    String(text)
      .split(LONE_SURROGATE)
      .map((piece, index) =>
        index % 2 ? surrogate(piece.charCodeAt(0)) : encodeURIComponent(piece),
      )
      .join("");
  return Object.entries(parameters)
    .filter(([, value]) => value != null && value !== "")
    .map(([name, value]) => `${name}=${escaped(value)}`)
    .join("&");
}

function decode(text) {
  const bits = (hex) => parseInt(hex, 16) & 0x3f;
  const unit = (_, high, low) => String.fromCharCode(0xd000 | (bits(high) << 6) | bits(low));
  try {
    return decodeURIComponent(text.replace(ESCAPED_SURROGATE, unit));
  } catch {
    return text; // Typed by hand, with a bare "%".
  }
}

export function here(address = location) {
  const pairs = address.hash.slice(1).matchAll(/([^&=]+)=([^&]+)/g);
  return Object.fromEntries([...pairs].map(([, name, value]) => [name, decode(value)]));
}

/** The address of a view of the same user, scope and version. */
export function link(view, parameters = {}) {
  const { user, scope, version } = here();
  return `#${encode({ user, scope, version, view, ...parameters })}`;
}

/** The present address, with some parameters changed. */
export const changed = (parameters) => `#${encode({ ...here(), ...parameters })}`;

/** Notes a change that is already on the screen. It adds no step to the browser's history. */
export const note = (parameters) => history.replaceState(history.state, "", changed(parameters));

/** Draws the page again, from the store. */
export const refresh = () => dispatchEvent(new Event("hashchange"));

export const inPast = () => "version" in here();
