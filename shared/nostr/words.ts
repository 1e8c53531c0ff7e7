// Finds whether a text holds all the words of a search, in bounded time.

/** Up to this, looking for each word in turn is quick even in a text that was made to slow it. */
const MAX_SHORT_TEXT = 16 * 1024;

/** Aho and Corasick's automaton, as a table with a row for each start of a word and a column for each letter. */
function automatonOf(words: readonly string[]): {
  columns: Uint16Array;
  width: number;
  next: Uint32Array;
  ends: number[];
} {
  const columns = new Uint16Array(0x10000);
  let width = 1;
  for (const letter of words.join('').split('')) columns[letter.charCodeAt(0)] ||= width++;
  const next = new Uint32Array((words.join('').length + 1) * width);
  /** For each row, one bit for each word that has just been read. */
  const ends = [0];
  for (const [bit, word] of words.entries()) {
    let row = 0;
    for (const letter of word.split('')) {
      const cell = row * width + (columns[letter.charCodeAt(0)] as number);
      next[cell] ||= ends.push(0) - 1;
      row = next[cell];
    }
    ends[row] = (ends[row] as number) | (1 << bit);
  }
  // Where a row has no way on, it goes as the longest start of a word that it ends with.
  const queue: [row: number, fallback: number][] = [[0, 0]];
  for (const [row, fallback] of queue) {
    ends[row] = (ends[row] as number) | (ends[fallback] as number);
    for (let column = 0; column < width; column++) {
      const child = next[row * width + column] as number;
      const otherwise = row === 0 ? 0 : (next[fallback * width + column] as number);
      if (child === 0) next[row * width + column] = otherwise;
      else queue.push([child, otherwise]);
    }
  }
  return { columns, width, next, ends };
}

/** For up to 30 words, none of them empty. A long text is read once, however many words there are. */
export function containsAll(text: string, words: readonly string[]): boolean {
  if (text.length <= MAX_SHORT_TEXT) return words.every((word) => text.includes(word));
  const { columns, width, next, ends } = automatonOf(words);
  let missing = 2 ** words.length - 1;
  for (let at = 0, row = 0; at < text.length && missing !== 0; at++) {
    row = next[row * width + (columns[text.charCodeAt(at)] as number)] as number;
    missing &= ~(ends[row] as number);
  }
  return missing === 0;
}
