// Fetches events and modules from the server of this page, with bounds on size and silence.

import { Failure } from '../../../shared/failure.js';
import { parseJson } from '../../../shared/json.js';
import { MAX_MODULE_BYTES } from '../../../shared/module/wasm-profile.js';
import { type NostrEvent, parseEvent } from '../../../shared/nostr/event.js';
import { Refusal } from '../../../shared/nostr/refusal.js';
import { formatBytes } from '../../../shared/printable.js';
import { readAtMost } from '../../../shared/read-at-most.js';
import { Damaged } from '../../../shared/session/source.js';

const MAX_SILENCE_MS = 20_000;
const MAX_LINE_LENGTH = 4 * 1024 * 1024;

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
    // Safari cannot iterate a stream.
    const reader = body.getReader();
    for (let read = await patiently(reader.read()); !read.done; read = await patiently(reader.read())) {
      yield read.value;
    }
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

function parseLine(line: string): NostrEvent {
  const event = parseEvent(parseJson(line));
  if (!(event instanceof Refusal)) return event;
  throw new Damaged('the server sent something that is not an event');
}

/** The events in a file beside this page, as they come. Only their shape is checked. */
export async function* downloadEvents(name: string): AsyncGenerator<NostrEvent> {
  const decoder = new TextDecoder();
  let unfinished = '';
  for await (const chunk of chunksAt(`${location.pathname}/${name}`)) {
    const lines = (unfinished + decoder.decode(chunk, { stream: true })).split('\n');
    unfinished = lines.pop() ?? '';
    for (const line of lines) if (line !== '') yield parseLine(line);
    if (unfinished.length > MAX_LINE_LENGTH) throw new Damaged('the server sent a line without an end');
  }
  if (unfinished !== '') yield parseLine(unfinished);
}
