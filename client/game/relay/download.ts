import { Failure } from '../../../shared/failure.js';
import { formatBytes } from '../../../shared/printable.js';
import { readAtMost } from '../../../shared/read-at-most.js';

/** The whole body of a 2xx response, by the standard `fetch`. */
export async function bodyOf({ ok, status, body }: Response, maxBytes: number): Promise<Uint8Array> {
  // Safari cannot iterate a stream.
  const reader = body?.getReader();
  async function* chunks(): AsyncGenerator<Uint8Array> {
    for (let read = await reader?.read(); read && !read.done; read = await reader?.read()) yield read.value;
  }
  try {
    if (!ok) throw new Failure('unavailable', `HTTP ${status}`);
    const bytes = await readAtMost(chunks(), maxBytes);
    if (!bytes) throw new Failure('unavailable', `it sent over ${formatBytes(maxBytes)}`);
    return bytes;
  } finally {
    reader?.cancel().catch(() => {});
  }
}
