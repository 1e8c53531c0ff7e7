// Fetches events and modules from the server of this page, with bounds on size and silence.

import { Failure } from '../../../shared/failure.js';
import { type NostrEvent, parseEvent } from '../../../shared/nostr/event.js';
import { Refusal } from '../../../shared/nostr/refusal.js';
import { formatBytes } from '../../../shared/printable.js';

const MAX_SILENCE_MS = 20_000;
const MAX_EVENTS_BYTES = 16 * 1024 * 1024;

const REASONS: Readonly<Record<number, string>> = {
  404: 'this server does not hold it',
  451: 'the operator withholds it',
};

/** The whole body, or an 'unavailable' `Failure`. */
export async function download(path: string, maxBytes: number): Promise<Uint8Array> {
  const patience = new AbortController();
  let timer = setTimeout(() => patience.abort(), MAX_SILENCE_MS);
  try {
    // A cached copy would say nothing of what the server holds now.
    const { status, body } = await fetch(path, { signal: patience.signal, cache: 'no-store' });
    if (status !== 200 || !body) {
      throw new Failure('unavailable', REASONS[status] ?? `the server answered with status ${status}`);
    }
    const reader = body.getReader();
    const chunks: Uint8Array<ArrayBuffer>[] = [];
    let size = 0;
    for (let read = await reader.read(); !read.done; read = await reader.read()) {
      size += read.value.length;
      if (size > maxBytes) throw new Failure('unavailable', `the server sent over ${formatBytes(maxBytes)}`);
      chunks.push(read.value);
      clearTimeout(timer);
      timer = setTimeout(() => patience.abort(), MAX_SILENCE_MS);
    }
    return new Uint8Array(await new Blob(chunks).arrayBuffer());
  } catch (error) {
    patience.abort();
    throw error instanceof Failure ? error : new Failure('unavailable', 'the server gave no whole answer');
  } finally {
    clearTimeout(timer);
  }
}

function parseLine(line: string): NostrEvent {
  try {
    const event = parseEvent(JSON.parse(line));
    if (!(event instanceof Refusal)) return event;
  } catch {
    // Text that is no JSON fails below, like JSON that is no event.
  }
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
