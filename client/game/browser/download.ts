// Reads an HTTP answer up to a limit.

import { Failure } from '../../../shared/failure.js';
import { formatBytes } from '../../../shared/printable.js';
import { chunksOf, readAtMost } from '../../../shared/read-at-most.js';

/** The whole body of a 2xx response, by the standard `fetch`. */
export async function bodyOf({ ok, status, body }: Response, maxBytes: number): Promise<Uint8Array> {
  if (!ok) {
    body?.cancel().catch(() => {});
    throw new Failure('unavailable', `HTTP ${status}`);
  }
  const bytes = body ? await readAtMost(chunksOf(body), maxBytes) : new Uint8Array();
  if (!bytes) throw new Failure('unavailable', `it sent over ${formatBytes(maxBytes)}`);
  return bytes;
}
