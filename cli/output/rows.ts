// Lines that set names and their values in columns.

import { printable } from '../../shared/printable.js';

/** Several values stand below each other, and a name without one is left out. */
export type Row = readonly [name: string, value: string | readonly string[] | false | undefined];

/** `width` is that of the names' column. */
export function rows(list: readonly Row[], width: number = 12, indent: string = '  '): string[] {
  return list.flatMap(([name, value]) =>
    [value || []].flat().map((line, index) => indent + (index === 0 ? name : '').padEnd(width) + line),
  );
}

const MARKS = { passed: 'ok', failed: 'FAILED', unknown: '?', remark: '' };

/** One check of `verify` or `inspect`. */
export function checkRow(outcome: keyof typeof MARKS, name: string, detail: string): string {
  return `  ${MARKS[outcome].padEnd(7)}${name.padEnd(10)}${printable(detail, 1000)}`;
}
