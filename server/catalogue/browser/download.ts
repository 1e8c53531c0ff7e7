// Fetches events and modules from the server of this page, with bounds on size and silence.

import { Failure } from '../../../shared/failure.js';
import { parseJson } from '../../../shared/json.js';
import { type NostrEvent, parseEvent } from '../../../shared/nostr/event.js';
import { Refusal } from '../../../shared/nostr/refusal.js';
import { formatBytes } from '../../../shared/printable.js';
import { readAtMost } from '../../../shared/read-at-most.js';

const MAX_SILENCE_MS = 20_000;
const MAX_EVENTS_BYTES = 16 * 1024 * 1024;

const REASONS: Readonly<Record<number, string>> = {
  404: 'this server does not hold it',
  451: 'the operator withholds it',
};

/** Safari cannot iterate a stream. */
async function* chunksOf(body: ReadableStream<Uint8Array>, onChunk: () => void): AsyncGenerator<Uint8Array> {
  const reader = body.getReader();
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    onChunk();
    yield read.value;
  }
}

/** The whole body, or an 'unavailable' `Failure`. */
export async function download(path: string, maxBytes: number): Promise<Uint8Array> {
  const patience = new AbortController();
  let timer: ReturnType<typeof setTimeout> | undefined;
  const heard = (): void => {
    clearTimeout(timer);
    timer = setTimeout(() => patience.abort(), MAX_SILENCE_MS);
  };
  heard();
  try {
    // A cached copy would say nothing of what the server holds now.
    const { status, body } = await fetch(path, { signal: patience.signal, cache: 'no-store' });
    if (status !== 200 || !body) {
      throw new Failure('unavailable', REASONS[status] ?? `the server answered with status ${status}`);
    }
    const bytes = await readAtMost(chunksOf(body, heard), maxBytes);
    if (!bytes) throw new Failure('unavailable', `the server sent over ${formatBytes(maxBytes)}`);
    return bytes;
  } catch (error) {
    patience.abort();
    throw error instanceof Failure ? error : new Failure('unavailable', 'the server gave no whole answer');
  } finally {
    clearTimeout(timer);
  }
}

function parseLine(line: string): NostrEvent {
  const event = parseEvent(parseJson(line));
  if (!(event instanceof Refusal)) return event;
  throw new Failure('unavailable', 'the server sent something that is not an event');
}

/** The events in a file beside this page. Only their shape is checked. */
export async function downloadEvents(name: string): Promise<NostrEvent[]> {
  const text = new TextDecoder().decode(await download(`${location.pathname}/${name}`, MAX_EVENTS_BYTES));
  return text
    .split('\n')
    .filter((line) => line !== '')
    .map(parseLine);
}
