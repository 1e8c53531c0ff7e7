// What can be found on one page with no help from the trees, in any format.

import { isUtf8 } from 'node:buffer';
import * as record from '../../../relay/store/lmdb/record.js';
import {
  keyEnd,
  leafNodeEnd,
  MAX_VALUE_BYTES,
  NODE_HEADER_BYTES,
  nodeKey,
  nodesOf,
  placeOf,
  ValuePlace,
  valueAt,
} from '../pages/nodes.js';
import { type PageFile, PageType, pageHeaderOf } from '../pages/page-file.js';

/** Inside a JSON string the quotes would be escaped, so an event that another one quotes never begins like this. */
const EVENT_START = '{"id":"';
const EVENT_END: RegExp = /"sig":"[0-9a-f]{128}"\}/;
const EVENT_END_BYTES = 137;
const NOTE_KEY: RegExp = /^[\x20-\x7e]{1,512}$/;

export interface LooseEvent {
  /** As it is written; nothing is checked yet. */
  id: string;
  /** Undefined if it has no end. */
  json(): string | undefined;
  /** Whether the store itself wrote it as an event, and not as a part of some other text. */
  isRecord(): boolean;
}

export interface LooseNote {
  key: string;
  value: string;
  /** Of two versions of a note, the later has the greater age or the same. */
  age: number;
}

function* placesOf(page: Buffer, wanted: string | Buffer): Generator<number> {
  for (let at = page.indexOf(wanted); at !== -1; at = page.indexOf(wanted, at + 1)) yield at;
}

/** The event in a value of the `events` table. Its own signature is the proof, so a record's header may be damaged. */
export function eventTextIn(value: Buffer): string {
  return value.toString('utf8', value[0] === 0x7b ? 0 : record.HEADER_BYTES).trimEnd();
}

/** A large event runs on over the following pages. JSON holds no zero byte. */
function eventTextAt(file: PageFile, position: number): string | undefined {
  for (let length = 0, tail = ''; length < MAX_VALUE_BYTES; ) {
    const piece = file.read(position + length, file.pageBytes - ((position + length) % file.pageBytes));
    const text = tail + piece.toString('latin1');
    const [end, zero] = [text.search(EVENT_END), text.indexOf('\0')];
    if (zero !== -1 && (end === -1 || zero < end)) return undefined;
    if (end !== -1) return file.read(position, length - tail.length + end + EVENT_END_BYTES).toString();
    tail = text.slice(-EVENT_END_BYTES);
    length += piece.length;
  }
  return undefined;
}

function recordAt(file: PageFile, number: number, page: Buffer, at: number): record.FoundRecord | undefined {
  const length = at < 0 ? undefined : record.claimedLength(page, at);
  if (length === undefined || length > MAX_VALUE_BYTES) return undefined;
  if (at + length <= page.length) return record.decodeRecord(page, at);
  return record.decodeRecord(file.read(number * file.pageBytes + at, length));
}

/** Format 1 has no records of its own. There, an event is the whole value of a number, on a well-formed leaf. */
function isValueOfNumber(number: number, page: Buffer, start: number): boolean {
  const header = pageHeaderOf(page);
  const nodes = header.number === number && header.type === PageType.leaf ? nodesOf(page, true) : undefined;
  return nodes?.some((at) => keyEnd(page, at) === start && (nodeKey(page, at)[0] ?? 0xff) < 0x20) ?? false;
}

export function* looseEvents(file: PageFile, number: number, page: Buffer): Generator<LooseEvent> {
  for (const at of placesOf(page, EVENT_START)) {
    yield {
      id: page.toString('latin1', at + EVENT_START.length, at + EVENT_START.length + 64),
      json: () => eventTextAt(file, number * file.pageBytes + at),
      isRecord: () =>
        recordAt(file, number, page, at - record.HEADER_BYTES)?.type === 'event' ||
        isValueOfNumber(number, page, at),
    };
  }
}

/** The text of a note or of the settings. Undefined if it is damaged, as far as its format can tell. */
export function noteIn(key: Buffer, value: Buffer): Omit<LooseNote, 'age'> | undefined {
  const found = record.decodeRecord(value);
  if (found?.type === 'note') return { key: found.key, value: found.value };
  const name = key.toString('latin1');
  if (found) return found.type === 'settings' ? { key: name, value: found.json } : undefined;
  // A record is no UTF-8, even with a damaged marker.
  return NOTE_KEY.test(name) && isUtf8(value) && !value.includes(0)
    ? { key: name, value: `${value}` }
    : undefined;
}

/** The entries whose key begins in one of these ways. Their header has zero bytes, so no event can hold one. */
export function* looseNotes(file: PageFile, page: Buffer, starts: readonly string[]): Generator<LooseNote> {
  for (const start of starts) {
    for (const keyAt of placesOf(page, start)) {
      const at = keyAt - NODE_HEADER_BYTES;
      if (at < 0 || at % 2 !== 0 || placeOf(page, at) > ValuePlace.overflow) continue;
      if (keyEnd(page, at) < keyAt + start.length || leafNodeEnd(page, at) > page.length) continue;
      const note = noteIn(nodeKey(page, at), valueAt(file, page, at));
      if (note?.key.startsWith(start)) yield { ...note, age: pageHeaderOf(page).transaction };
    }
  }
}
