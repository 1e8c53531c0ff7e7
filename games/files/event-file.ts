// Reads a file of events for `import`, `replay` and `dev`: unpack, decode, split, parse.

import { createReadStream } from 'node:fs';
import { pipeline, Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { decoderFor } from '../../client/user-text.js';
import { codeOf, Failure } from '../../shared/failure.js';
import { parseJson } from '../../shared/json.js';
import type { EventLine } from '../../shared/nostr/event.js';
import { parseEvent } from '../../shared/nostr/event.js';
import { formatBytes } from '../../shared/printable.js';
import { type Bundle, MAX_BUNDLE_BYTES, readBundle } from '../../shared/session/bundle.js';
import { fileFault } from '../../shared/system-errors.js';
import { type Piece, type Splitter, splitterFor } from './json-splitter.js';
import { packingOf } from './packing.js';

/** Hears of a bundle before its first event. Its module has not been held against any digest. */
export type OnBundle = (bundle: Pick<Bundle, 'session' | 'module'>) => unknown;

type Bytes = AsyncIterable<Uint8Array>;

/** How much of a file's beginning tells its compression, its encoding and its layout. */
const SNIFFED_BYTES = 4096;
/** What a relay says between events, so that a recorded conversation is an event file too. */
const OTHER_FRAMES: readonly unknown[] = ['EOSE', 'OK', 'NOTICE', 'CLOSED', 'AUTH', 'REQ', 'CLOSE'];
/** The second is how Chromium saves a page as one file, which leaves out a bundle's data. */
const WEB_PAGE = /^\s*<(!doctype html|html|!--)|^From: <Saved by /i;
const WRONG_PATHS: readonly string[] = ['ENOENT', 'EISDIR', 'EACCES'];

/** A first line that is whole says enough, and its writer may be waiting for it to be dealt with. */
function isEnoughToSniff(first: Buffer): boolean {
  return first.length >= SNIFFED_BYTES || first.includes('}\n') || first.includes('}]\n');
}

async function peek(source: Bytes): Promise<{ first: Buffer; all: Bytes }> {
  const iterator = source[Symbol.asyncIterator]();
  let first = Buffer.alloc(0);
  let fault: unknown;
  try {
    while (!isEnoughToSniff(first)) {
      const next = await iterator.next();
      if (next.done) break;
      first = Buffer.concat([first, next.value]);
    }
  } catch (error) {
    fault = error;
  }
  async function* all(): Bytes {
    try {
      yield first;
      if (fault !== undefined) throw fault;
      yield* { [Symbol.asyncIterator]: () => iterator };
    } finally {
      await iterator.return?.();
    }
  }
  return { first, all: all() };
}

async function* unpacked(source: Bytes, name: string, isGunzipped: boolean = false): Bytes {
  const { first, all } = await peek(source);
  const packing = packingOf(first);
  if (packing === undefined) return yield* all;
  if (packing === 'gzip' && !isGunzipped) {
    // The pipeline hands its error to whoever reads the last stream.
    const gunzipped = pipeline(Readable.from(all, { objectMode: false }), createGunzip(), () => {});
    return yield* unpacked(gunzipped, name, true);
  }
  const packings = isGunzipped ? `${packing} and gzip` : packing;
  // Thrown inside the loop, which closes the source.
  for await (const _ of all)
    throw new Failure('usage', `${name} is packed with ${packings}; unpack it first`);
}

/** Text whose lines end in LF. A byte that is no text becomes U+FFFD, and fails its own event's id alone. */
async function* decoded(source: Bytes): AsyncIterable<string> {
  const { first, all } = await peek(source);
  const decoder = decoderFor(first);
  let afterReturn = false;
  for await (const bytes of all) {
    const text = decoder.decode(bytes, { stream: true });
    if (text === '') continue;
    yield text.slice(afterReturn && text[0] === '\n' ? 1 : 0).replace(/\r\n?/g, '\n');
    afterReturn = text.endsWith('\r');
  }
  yield decoder.decode();
}

/** The text of the events: that of the file itself, or of the block in a bundle. */
async function* unbundled(
  texts: AsyncIterable<string>,
  name: string,
  onBundle?: OnBundle,
): AsyncIterable<string> {
  let page: string | undefined;
  let isFirst = true;
  for await (const text of texts) {
    if (isFirst && WEB_PAGE.test(text)) page = '';
    isFirst = false;
    if (page === undefined) yield text;
    else if (page.length + text.length <= MAX_BUNDLE_BYTES) page += text;
    else throw new Failure('usage', `${name} is a web page of over ${formatBytes(MAX_BUNDLE_BYTES)}`);
  }
  if (page === undefined) return;
  const { events, ...bundle } = await readBundle(page);
  await onBundle?.(bundle);
  yield* decoded(events());
}

function* eventsIn(pieces: Piece[]): Iterable<EventLine> {
  for (const piece of pieces) {
    if ('problem' in piece) {
      yield piece;
      continue;
    }
    const { line, text } = piece;
    const value = parseJson(text);
    if (value === undefined) {
      yield { line, problem: 'it is not valid JSON' };
      continue;
    }
    if (Array.isArray(value) && OTHER_FRAMES.includes(value[0])) continue;
    const event = parseEvent(Array.isArray(value) && value[0] === 'EVENT' ? value.at(-1) : value);
    yield 'id' in event ? { line, event } : { line, problem: event.reason };
  }
}

/**
 * Reads events as people really save them, in flat memory: JSON lines, a JSON array or `["EVENT", ...]` frames,
 * compact or indented; UTF-8 or UTF-16, with or without a BOM; any line end; gzipped or not; or in a bundle.
 * A bad line is yielded as a problem and reading goes on. A source that cannot be read throws a `Failure`.
 *
 * @param source A path, or a stream such as `process.stdin`.
 */
export async function* readEventFile(source: string | Bytes, onBundle?: OnBundle): AsyncGenerator<EventLine> {
  const name = typeof source === 'string' ? source : 'the input';
  let splitter: Splitter | undefined;
  try {
    const bytes = unpacked(typeof source === 'string' ? createReadStream(source) : source, name);
    for await (const text of unbundled(decoded(bytes), name, onBundle)) {
      splitter ??= splitterFor(text);
      yield* eventsIn(splitter.feed(text));
    }
  } catch (error) {
    if (error instanceof Failure) throw error;
    const code = codeOf(error) ?? '';
    if (!code.startsWith('Z_')) {
      throw new Failure(
        WRONG_PATHS.includes(code) ? 'usage' : 'unavailable',
        `cannot read ${name}: ${fileFault(error)}`,
      );
    }
    yield {
      line: splitter?.line ?? 1,
      problem: 'the gzip data is damaged or cut short; nothing after this was read',
    };
    return;
  }
  yield* eventsIn(splitter?.end() ?? []);
}
