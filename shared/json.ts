// Reads JSON that may be anything, without throwing.

/** Undefined for text that is not JSON. The parser's own message is dropped, since it quotes the text. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** The items of a relay's or a client's message, if it is a JSON array. */
export function parseFrame(text: string): unknown[] | undefined {
  const frame = parseJson(text);
  return Array.isArray(frame) ? frame : undefined;
}
