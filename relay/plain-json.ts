/** A message is nested four deep, and its objects have a few hundred members in all. */
export const MAX_JSON_DEPTH = 16;
export const MAX_JSON_MEMBERS = 4096;
/** A shorter text is parsed quickly whatever its shape. */
const MAX_UNCHECKED_LENGTH = 16 * 1024;

/** Whether the text can be parsed without delay. Deep nesting, or many names, take the parser ten times as long. */
export function isPlainJson(text: string): boolean {
  if (text.length <= MAX_UNCHECKED_LENGTH) return true;
  let depth = 0;
  let members = 0;
  let isInString = false;
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === '"') isInString = !isInString;
    else if (isInString) at += Number(character === '\\');
    else if (character === ']' || character === '}') depth--;
    else if ((character === '[' || character === '{') && ++depth > MAX_JSON_DEPTH) return false;
    else if (character === ':' && ++members > MAX_JSON_MEMBERS) return false;
  }
  return true;
}
