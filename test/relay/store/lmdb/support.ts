import type { Key } from 'lmdb';
import { onTestFinished } from 'vitest';
import { LmdbLog } from '../../../../relay/store/lmdb/log.js';
import type { OpenOptions } from '../../../../relay/store/lmdb/open.js';
import type { Table } from '../../../../relay/store/lmdb/table.js';
import { eventId } from '../../../../shared/nostr/event.js';
import { sha256 } from '../../../support/events.js';
import { scratchDirectory } from '../../../support/scratch.js';

/** A store checks no signature, so these events carry none. */
export function entry(created_at: number, kind = 1, tags: string[][] = [], author = 'author') {
  const unsigned = { pubkey: sha256(author), created_at, kind, tags, content: 'é' };
  const event = { id: eventId(unsigned), ...unsigned, sig: '0'.repeat(128) };
  return { event, json: JSON.stringify(event) };
}

export async function openLog(directory = scratchDirectory(), options: OpenOptions = {}) {
  const log = await LmdbLog.open(directory, options);
  onTestFinished(() => log.close());
  return log;
}

export function flipBit<K extends Key>(table: Table<K>, key: K, byte: number) {
  const value = Buffer.from(table.get(key) as Buffer);
  value[byte] ^= 1;
  table.putSync(key, value);
}

export function move(table: Table<string>, from: string, to: string) {
  table.putSync(to, table.get(from) as Buffer);
  table.removeSync(from);
}
