// Fetches events and modules from the server of this page, with bounds on size and silence.

import { Failure } from '../../../shared/failure.js';
import { MAX_MODULE_BYTES } from '../../../shared/module/wasm-profile.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { formatBytes } from '../../../shared/printable.js';
import { chunksOf, readAtMost } from '../../../shared/read-at-most.js';
import { eventLines } from './event-lines.js';

const MAX_SILENCE_MS = 20_000;

const REASONS: Readonly<Record<number, string>> = {
  404: 'this server does not hold it',
  451: 'the operator withholds it',
};

/** Ends only at the end of a whole body, and otherwise throws an 'unavailable' `Failure`. */
async function* chunksAt(path: string): AsyncGenerator<Uint8Array> {
  const patience = new AbortController();
  const patiently = <T>(answer: Promise<T>): Promise<T> => {
    const timer = setTimeout(() => patience.abort(), MAX_SILENCE_MS);
    return answer.finally(() => clearTimeout(timer));
  };
  try {
    // A cached copy would say nothing of what the server holds now.
    const { status, body } = await patiently(fetch(path, { signal: patience.signal, cache: 'no-store' }));
    if (status !== 200 || !body) {
      throw new Failure('unavailable', REASONS[status] ?? `the server answered with status ${status}`);
    }
    yield* chunksOf(body, patiently);
  } catch (error) {
    throw error instanceof Failure ? error : new Failure('unavailable', 'the server gave no whole answer');
  } finally {
    patience.abort();
  }
}

/** The whole body, or an 'unavailable' `Failure`. */
export async function downloadModule(digest: string): Promise<Uint8Array> {
  const bytes = await readAtMost(chunksAt(new URL(`../${digest}`, import.meta.url).href), MAX_MODULE_BYTES);
  if (!bytes) throw new Failure('unavailable', `the server sent over ${formatBytes(MAX_MODULE_BYTES)}`);
  return bytes;
}

/** The events in a file beside this page, as they come. Only their shape is checked. */
export function downloadEvents(name: string): AsyncGenerator<NostrEvent> {
  return eventLines(chunksAt(`${location.pathname}/${name}`), 'the server sent');
}
