// Reads a file that a user has named, up to a size.

import { createReadStream } from 'node:fs';
import { Failure } from '../shared/failure.js';
import { formatBytes } from '../shared/printable.js';
import { readAtMost } from '../shared/read-at-most.js';
import { fileFault } from '../shared/system-errors.js';

/** `-` means `stdin`, if that is given. */
export async function readUserFile(
  path: string,
  maxBytes: number,
  stdin?: AsyncIterable<Uint8Array>,
): Promise<Uint8Array> {
  const chunks = path === '-' && stdin ? stdin : createReadStream(path);
  const bytes = await readAtMost(chunks, maxBytes).catch((error: unknown) => {
    throw new Failure('usage', `cannot read ${path}: ${fileFault(error)}`);
  });
  if (!bytes) throw new Failure('usage', `${path} is over ${formatBytes(maxBytes)}`);
  return bytes;
}
