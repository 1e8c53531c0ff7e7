// Reads a file of events for `import`, `replay` and `dev`.

import { createReadStream } from 'node:fs';
import type { Readable } from 'node:stream';
import { notText } from '../../disk/user-text.js';
import { codeOf, Failure } from '../../shared/failure.js';
import { type EventLine, parseEvent } from '../../shared/nostr/event.js';
import { counted, formatBytes } from '../../shared/printable.js';
import { type Bundle, MAX_BUNDLE_BYTES, readBundle } from '../../shared/session/bundle.js';
import { fileFault } from '../../shared/system-errors.js';
import { DocumentReader, LineReader, type TakeValue, UnreadableJson } from './json-values.js';
import { type OpenText, openText } from './unpack.js';

/** Hears of a bundle before its first event. Its module has not been held against any digest. */
export type OnBundle = (bundle: Pick<Bundle, 'session' | 'module' | 'profiles'>) => unknown;

/** Lengths are counted in UTF-16 units, of which a text never has more than it has bytes. */
const MAX_EVENT_LENGTH = 4 * 1024 * 1024;
/** A small file can unpack to gigabytes of nothing, and a pipe may never end. These two end the reading. */
const MAX_LENGTH_WITHOUT_EVENT = 16 * 1024 * 1024;
const MAX_EXCESS_OF_BAD_LINES = 1000;

/** What a relay says between events, so that a recorded conversation is an event file too. */
const OTHER_FRAMES: readonly unknown[] = ['EOSE', 'OK', 'NOTICE', 'CLOSED', 'AUTH', 'REQ', 'CLOSE'];
/** The second is how Chromium saves a page as one file, which leaves out a bundle's data. */
const WEB_PAGE = /^\s*<(!doctype html|html|!--)|^From: <Saved by /i;
const WRONG_PATHS: readonly string[] = ['ENOENT', 'EISDIR', 'EACCES'];

/** JSON lines have a whole object or frame on a line that continues no array, unless the first line is very long. */
function isJsonLines(beginning: string): boolean {
  const lines = beginning.split('\n').flatMap((line) => line.trim() || []);
  if (lines.length === 1) return /^\s*(\{|\[")/.test(beginning);
  return lines.some((line, at) => /^(\{.*\}|\[".*\])$/s.test(line) && !/[,[]$/.test(lines[at - 1] ?? ''));
}

async function eventsOfBundle({ parts }: OpenText, name: string, onBundle?: OnBundle): Promise<OpenText> {
  let page = '';
  for await (const part of parts) {
    page += part;
    if (page.length > MAX_BUNDLE_BYTES)
      throw new Failure('usage', `${name} is a web page of over ${formatBytes(MAX_BUNDLE_BYTES)}`);
  }
  const { events, ...bundle } = await readBundle(page);
  await onBundle?.(bundle);
  return openText(events(), name, true);
}

function entryOf(value: unknown, line: number, length: number): EventLine | undefined {
  if (length > MAX_EVENT_LENGTH)
    return { line, problem: `it is longer than ${formatBytes(MAX_EVENT_LENGTH)}` };
  if (value === undefined) return { line, problem: 'it is not valid JSON' };
  if (Array.isArray(value) && OTHER_FRAMES.includes(value[0])) return undefined;
  const event = parseEvent(Array.isArray(value) && value[0] === 'EVENT' ? value.at(-1) : value);
  return 'id' in event ? { line, event } : { line, problem: event.reason };
}

/** Gives the entries of each part of the text. */
async function* entriesIn({ beginning, parts }: OpenText, name: string): AsyncGenerator<EventLine[]> {
  const entries: EventLine[] = [];
  let [events, problems, lengthWithoutEvent] = [0, 0, 0];
  const take: TakeValue = (...found) => {
    const entry = entryOf(...found);
    if (!entry) return;
    if ('event' in entry) [events, lengthWithoutEvent] = [events + 1, 0];
    else if (++problems > events + MAX_EXCESS_OF_BAD_LINES)
      throw new UnreadableJson(`over ${counted(MAX_EXCESS_OF_BAD_LINES)} more lines are bad than good`);
    entries.push(entry);
  };
  const isLines = isJsonLines(beginning);
  if (!isLines && beginning.includes('\0')) throw notText(name);
  const reader = isLines ? new LineReader(take, MAX_EVENT_LENGTH) : new DocumentReader(take);
  try {
    for await (const part of parts) {
      lengthWithoutEvent += part.length;
      reader.write(part);
      if (lengthWithoutEvent > MAX_LENGTH_WITHOUT_EVENT)
        throw new UnreadableJson(`${formatBytes(MAX_LENGTH_WITHOUT_EVENT)} have passed without an event`);
      yield entries.splice(0);
    }
    reader.end();
  } catch (error) {
    const isGzips = codeOf(error)?.startsWith('Z_');
    if (!(error instanceof UnreadableJson || isGzips)) throw error;
    const cause = error instanceof UnreadableJson ? error.message : 'the gzip data is damaged or cut short';
    if (events === 0) throw new Failure('usage', `${name}, line ${reader.line}: ${cause}; no event was read`);
    entries.push({ line: reader.line, problem: `${cause}; nothing after this was read` });
  }
  yield entries;
}

/**
 * Reads events in flat memory: JSON lines, a JSON array or `["EVENT", ...]` frames, gzipped or not, or a bundle.
 * What is no event is yielded as a problem. Where reading cannot go on, a last problem says so, or a `Failure` if
 * no event came before.
 *
 * @param source A path, or a stream such as `process.stdin`. It is closed at the end.
 */
export async function* readEventFile(
  source: string | Readable,
  onBundle?: OnBundle,
): AsyncGenerator<EventLine> {
  const [name, stream] =
    typeof source === 'string' ? [source, createReadStream(source)] : ['the input', source];
  try {
    let text = await openText(stream, name);
    if (WEB_PAGE.test(text.beginning)) text = await eventsOfBundle(text, name, onBundle);
    for await (const entries of entriesIn(text, name)) yield* entries;
  } catch (error) {
    if (error instanceof Failure) throw error;
    const kind = WRONG_PATHS.includes(codeOf(error) ?? '') ? 'usage' : 'unavailable';
    throw new Failure(kind, `cannot read ${name}: ${fileFault(error)}`);
  } finally {
    stream.destroy();
  }
}
