// Reads a `Range` header into the part of a blob to send.

import type { ByteRange } from '../store/blob-bytes.js';

const MAX_RANGES = 16;

/** A range that is well formed but outside the blob has its start behind its end. */
function parseOne(text: string, size: number): ByteRange | undefined {
  const [, first, last] = /^(\d*)-(\d*)$/.exec(text) ?? [];
  if (!first && !last) return undefined;
  if (!first) return { start: Math.max(size - Number(last), 0), end: size - 1 };
  if (last && BigInt(last) < BigInt(first)) return undefined;
  return { start: Number(first), end: last ? Math.min(Number(last), size - 1) : size - 1 };
}

/**
 * What to send for a `Range` header (RFC 9110, section 14). Undefined means the whole blob, as HTTP allows for
 * another unit, a malformed header, an empty blob, and ranges that do not join into one.
 */
export function selectRange(
  header: string | undefined,
  size: number,
): ByteRange | 'unsatisfiable' | undefined {
  if (header === undefined || size === 0 || !/^bytes=/i.test(header)) return undefined;
  const items = header
    .slice('bytes='.length)
    .split(',')
    .map((item) => item.trim())
    .filter(Boolean);
  if (items.length === 0 || items.length > MAX_RANGES) return undefined;
  const ranges: ByteRange[] = [];
  for (const item of items) {
    const range = parseOne(item, size);
    if (!range) return undefined;
    if (range.start <= range.end) ranges.push(range);
  }
  const [joined, ...others] = ranges.sort((a, b) => a.start - b.start);
  if (!joined) return 'unsatisfiable';
  for (const { start, end } of others) {
    if (start > joined.end + 1) return undefined;
    joined.end = Math.max(joined.end, end);
  }
  return joined;
}
