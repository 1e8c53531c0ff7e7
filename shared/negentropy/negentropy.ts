// Both sides of the exchange (NIP-77) that finds which events one side lacks.

import { bytesToHex } from '@noble/hashes/utils.js';
import type { NegentropySet, Pause } from './set.js';
import {
  type Bound,
  decodeRanges,
  END_OF_TIME,
  ID_BYTES,
  MalformedMessage,
  MessageWriter,
  NEGENTROPY_VERSION,
  NO_BYTES,
  type Range,
} from './wire.js';

// Both roles of NIP-77's set reconciliation. Neither keeps any state but its set.

export interface AnswerOptions {
  /** The longest answer; at least 4096. What does not fit is taken up in the next round. */
  maxBytes: number;
  pause?: Pause;
}

/** What a client has learnt so far. A later round may find an id again. */
export interface Difference {
  /** Ours alone. */
  have: Set<string>;
  /** Theirs alone. */
  need: Set<string>;
}

const BUCKETS = 16;
/** A range of fewer records is listed, not split. */
const MIN_SPLIT_RECORDS = 2 * BUCKETS;
/** Room for the answer to any one range but a long list, and for the range that then closes the message. */
const RESERVE_BYTES = 1400;
const RANGES_PER_PAUSE = 128;

// An empty range is never sent as a fingerprint. A peer at its frame limit may answer with the fingerprint
// of only the records after the range: nothing would match nothing, and end the exchange over a gap.
function summary(set: NegentropySet, from: number, to: number, end: Bound): Range {
  if (from === to) return { end, mode: 'ids', payload: NO_BYTES };
  return { end, mode: 'fingerprint', payload: set.fingerprint(from, to) };
}

function split(set: NegentropySet, from: number, to: number, end: Bound, writer: MessageWriter): void {
  if (to - from < MIN_SPLIT_RECORDS) {
    writer.add({ end, mode: 'ids', payload: set.idsIn(from, to) });
    return;
  }
  const edge = (bucket: number): number => from + Math.floor(((to - from) * bucket) / BUCKETS);
  for (let bucket = 1; bucket <= BUCKETS; bucket++) {
    const bound = bucket === BUCKETS ? end : set.boundBefore(edge(bucket));
    writer.add(summary(set, edge(bucket - 1), edge(bucket), bound));
  }
}

function* hexIds(ids: Uint8Array): Generator<string> {
  for (let at = 0; at < ids.length; at += ID_BYTES) yield bytesToHex(ids.subarray(at, at + ID_BYTES));
}

function compareLists(ours: Uint8Array, theirs: Uint8Array, { have, need }: Difference): void {
  const unmatched = new Set(hexIds(theirs));
  for (const id of hexIds(ours)) if (!unmatched.delete(id)) have.add(id);
  for (const id of unmatched) need.add(id);
}

function isSame(a: Uint8Array, b: Uint8Array): boolean {
  return a.every((byte, at) => byte === b[at]);
}

/** A client, which brings its `difference`, learns from a list of ids; a server answers one with its own. */
async function answer(
  set: NegentropySet,
  message: Uint8Array,
  { maxBytes, pause }: AnswerOptions,
  difference?: Difference,
): Promise<Uint8Array> {
  const writer = new MessageWriter();
  const leaveRest = (from: number): Uint8Array => {
    writer.add(summary(set, from, set.size, END_OF_TIME));
    return writer.bytes();
  };
  let to = 0;
  let ranges = 0;
  for (const { end, mode, payload } of decodeRanges(message)) {
    if (++ranges % RANGES_PER_PAUSE === 0) await pause?.();
    const from = to;
    to = set.indexOf(end, from);
    if (mode === 'ids' && difference) compareLists(set.idsIn(from, to), payload, difference);
    const isSettled =
      mode === 'fingerprint' ? isSame(payload, set.fingerprint(from, to)) : mode === 'skip' || difference;
    const room = maxBytes - RESERVE_BYTES - writer.length;
    if (isSettled) writer.add({ end, mode: 'skip', payload: NO_BYTES });
    else if (room < ID_BYTES) return leaveRest(from);
    else if (mode === 'fingerprint') split(set, from, to, end, writer);
    else {
      const cut = Math.min(to, from + Math.floor(room / ID_BYTES));
      writer.add({ end: cut < to ? set.boundBefore(cut) : end, mode: 'ids', payload: set.idsIn(from, cut) });
      if (cut < to) return leaveRest(cut);
    }
    // Some peers add an empty range behind the last one.
    if (end.time === END_OF_TIME.time) break;
  }
  return writer.bytes();
}

export function openingMessage(set: NegentropySet): Uint8Array {
  const writer = new MessageWriter();
  split(set, 0, set.size, END_OF_TIME, writer);
  return writer.bytes();
}

/** The server's answer; to another version, the version byte alone. Throws `MalformedMessage`. */
export async function answerAsServer(
  set: NegentropySet,
  message: Uint8Array,
  options: AnswerOptions,
): Promise<Uint8Array> {
  const [version = 0] = message;
  if (version >> 4 !== NEGENTROPY_VERSION >> 4) throw new MalformedMessage('the message has no version byte');
  return version === NEGENTROPY_VERSION ? answer(set, message, options) : Uint8Array.of(NEGENTROPY_VERSION);
}

/** Adds to `difference`, and gives the next message, or nothing once it is whole. Throws `MalformedMessage`. */
export async function answerAsClient(
  set: NegentropySet,
  message: Uint8Array,
  difference: Difference,
  options: AnswerOptions,
): Promise<Uint8Array | undefined> {
  if (message[0] !== NEGENTROPY_VERSION) throw new MalformedMessage('the message is of another version');
  const next = await answer(set, message, options, difference);
  return next.length > 1 ? next : undefined;
}
