// Bounds the shape of a frame's JSON before it is parsed.

import type { RelayLimits } from './limits.js';

/** A message is nested four deep, and its objects have a few hundred members in all. */
export const MAX_JSON_DEPTH = 16;
export const MAX_JSON_MEMBERS = 4096;
/** Texts, lists and objects: twice as many as there is room for ids, and those of the tags that an event may have. */
export function maxJsonValues({ maxFrameBytes, maxTags }: RelayLimits): number {
  return Math.ceil(maxFrameBytes / 32) + 5 * maxTags;
}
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

/** Whether the text can be parsed without delay. Deep nesting, or many names or values, take the parser ten times as long. */
export function isPlainJson(text: string, maxValues: number): boolean {
  if (text.length <= MAX_UNCHECKED_LENGTH) return true;
  let depth = 0;
  let members = 0;
  let values = 0;

  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    const opens = character === '[' || character === '{';
    if ((opens || character === '"') && ++values > maxValues) return false;
    if (character === '"') at = endOfString(text, at);
    else if (character === ']' || character === '}') depth--;
    else if (opens && ++depth > MAX_JSON_DEPTH) return false;
    else if (character === ':' && ++members > MAX_JSON_MEMBERS) return false;
  }
  return true;
}
