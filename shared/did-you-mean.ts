// Suggests the known word that is nearest to a mistyped one.

import { closest } from 'fastest-levenshtein';

/** The end of a message about an unknown word. */
export function didYouMean(word: string, known: readonly string[]): string {
  return `; did you mean "${closest(word.slice(0, 100).toLowerCase(), known)}"?`;
}
