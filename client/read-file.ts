import { createReadStream } from 'node:fs';
import { Failure } from '../shared/failure.js';
import { formatBytes } from '../shared/printable.js';
import { readAtMost } from '../shared/read-at-most.js';
import { fileFault } from '../shared/system-errors.js';

/** The whole of a file that a user has named. `chunks` stands in for it, as stdin does for `-`. */
export async function readUserFile(
  path: string,
  maxBytes: number,
  chunks?: AsyncIterable<Uint8Array>,
): Promise<Uint8Array> {
  const bytes = await readAtMost(chunks ?? createReadStream(path), maxBytes).catch((error: unknown) => {
    throw new Failure('usage', `cannot read ${path}: ${fileFault(error)}`);
  });
  if (!bytes) throw new Failure('usage', `${path} is over ${formatBytes(maxBytes)}`);
  return bytes;
}
