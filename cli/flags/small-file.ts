// Reads a file that a flag names, at once and up to a bound.

import { closeSync, openSync, readSync } from 'node:fs';
import { decodeText } from '../../disk/user-text.js';
import { Failure } from '../../shared/failure.js';
import { formatBytes } from '../../shared/printable.js';
import { fileFault } from '../../shared/system-errors.js';

const MAX_BYTES = 1024 * 1024;

/** A text file that a person wrote, for a flag's parser, which cannot wait. It may be a pipe, or have no end. */
export function readSmallFile(path: string, what: string): string {
  const buffer = Buffer.allocUnsafe(MAX_BYTES + 1);
  let length = 0;
  try {
    const file = openSync(path, 'r');
    try {
      for (let read = 1; read > 0 && length < buffer.length; length += read) {
        read = readSync(file, buffer, length, buffer.length - length, null);
      }
    } finally {
      closeSync(file);
    }
  } catch (error) {
    throw new Failure('usage', `cannot read the ${what} ${path}: ${fileFault(error)}`);
  }
  if (length > MAX_BYTES) throw new Failure('usage', `the ${what} ${path} is over ${formatBytes(MAX_BYTES)}`);
  return decodeText(buffer.subarray(0, length), path);
}
