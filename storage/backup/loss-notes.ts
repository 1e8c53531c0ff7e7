// A store's losses travel among the notes of its backup, so that a restored store does not pass for whole either.

import { decodeEntry, encodeEntries } from '../recovery/account/entry.js';
import type { RecordedLoss } from '../recovery/account/loss-record.js';

export const LOSS_NOTE = 'loss/';

export function noteOfLoss(loss: RecordedLoss): [key: string, value: string] {
  // The number of a record means nothing in another store.
  const entry: RecordedLoss =
    loss.what === 'record'
      ? { what: 'gap', seq: loss.seq, count: 1, noticedAtMs: Date.now(), state: loss.state }
      : loss;
  return [LOSS_NOTE + encodeEntries([entry]).toString('hex'), ''];
}

export function lossInNote(key: string): RecordedLoss | undefined {
  const entry = key.startsWith(LOSS_NOTE)
    ? decodeEntry(Buffer.from(key.slice(LOSS_NOTE.length), 'hex'))
    : undefined;
  const isLoss = entry?.what === 'event' || entry?.what === 'blob' || entry?.what === 'gap';
  return isLoss && entry.state !== 'held' ? (entry as RecordedLoss) : undefined;
}
