// The entries on a page. Each is a header of 8 bytes, a key, and on a leaf the value or the place of the value.

import { PAGE_HEADER_BYTES, type PageFile, wordAt } from './page-file.js';

export const NODE_HEADER_BYTES = 8;
/** Where a leaf's value is: behind its key, on pages of its own, or in a table that it describes. */
export const ValuePlace = { inline: 0, overflow: 1, table: 2 } as const;
/** The first page, the transaction and the number of pages. */
const OVERFLOW_LINK_BYTES = 24;

export const valueBytes = (page: Buffer, at: number): number => page.readUInt32LE(at);
export const placeOf = (page: Buffer, at: number): number => page.readUInt16LE(at + 4);
export const keyBytes = (page: Buffer, at: number): number => page.readUInt16LE(at + 6);
export const keyEnd = (page: Buffer, at: number): number => at + NODE_HEADER_BYTES + keyBytes(page, at);
export const nodeKey = (page: Buffer, at: number): Buffer =>
  page.subarray(at + NODE_HEADER_BYTES, keyEnd(page, at));
/** On a branch, the page that the entry leads to. */
export const childOf = (page: Buffer, at: number): number => page.readUIntLE(at, 6);

/** Where an entry on a leaf ends. */
export function leafNodeEnd(page: Buffer, at: number): number {
  return (
    keyEnd(page, at) +
    (placeOf(page, at) === ValuePlace.overflow ? OVERFLOW_LINK_BYTES : valueBytes(page, at))
  );
}

/**
 * The entries in the order of their keys, or undefined unless they fill the end of the page exactly. LMDB leaves no
 * gap between them, so this notices a wrong count, offset or size.
 */
export function nodesOf(page: Buffer, isLeaf: boolean): number[] | undefined {
  const [lower, upper] = [
    PAGE_HEADER_BYTES + page.readUInt16LE(20),
    PAGE_HEADER_BYTES + page.readUInt16LE(22),
  ];
  if (lower === PAGE_HEADER_BYTES || lower % 2 !== 0 || lower > upper || upper > page.length)
    return undefined;
  const nodes: number[] = [];
  // Entries that lie end to end have the same starts and ends, but for the first and the last.
  let [filled, unmatched] = [0, upper ^ page.length];
  for (let slot = PAGE_HEADER_BYTES; slot < lower; slot += 2) {
    const at = PAGE_HEADER_BYTES + page.readUInt16LE(slot);
    if (at < upper || at + NODE_HEADER_BYTES > page.length) return undefined;
    const end = isLeaf ? leafNodeEnd(page, at) : keyEnd(page, at);
    if (end > page.length) return undefined;
    filled += end + (end % 2) - at;
    unmatched ^= at ^ (end + (end % 2));
    nodes.push(at);
  }
  return filled === page.length - upper && unmatched === 0 ? nodes : undefined;
}

/** Above the largest event that a server can be set to take. */
export const MAX_VALUE_BYTES = 128 * 1024 * 1024;

export function valueAt(file: PageFile, page: Buffer, at: number): Buffer {
  const [start, length] = [keyEnd(page, at), valueBytes(page, at)];
  if (placeOf(page, at) !== ValuePlace.overflow) return page.subarray(start, start + length);
  return file.read(
    wordAt(page, start) * file.pageBytes + PAGE_HEADER_BYTES,
    Math.min(length, MAX_VALUE_BYTES),
  );
}
