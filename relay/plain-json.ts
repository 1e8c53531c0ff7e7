// Bounds the shape of a frame's JSON before it is parsed.

/** A message is nested four deep, and its objects have a few hundred members in all. */
export const MAX_JSON_DEPTH = 16;
export const MAX_JSON_MEMBERS = 4096;
/** A shorter text is parsed quickly whatever its shape. */
const MAX_UNCHECKED_LENGTH = 16 * 1024;

/** A quote after an odd number of backslashes is part of the string. */
function endOfString(text: string, start: number): number {
  for (let at = text.indexOf('"', start + 1); at > 0; at = text.indexOf('"', at + 1)) {
    let before = at - 1;
    while (text[before] === '\\') before--;
    if ((at - before) % 2 === 1) return at;
  }
  return text.length;
}

/** Whether the text can be parsed without delay. Deep nesting, or many names, take the parser ten times as long. */
export function isPlainJson(text: string): boolean {
  if (text.length <= MAX_UNCHECKED_LENGTH) return true;
  let depth = 0;
  let members = 0;

  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === '"') at = endOfString(text, at);
    else if (character === ']' || character === '}') depth--;
    else if ((character === '[' || character === '{') && ++depth > MAX_JSON_DEPTH) return false;
    else if (character === ':' && ++members > MAX_JSON_MEMBERS) return false;
  }
  return true;
}
