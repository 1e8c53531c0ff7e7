// One table of LMDB, whatever it holds.

import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Database, Key, RootDatabase } from 'lmdb';
import { HEX_KEYS } from '../index-keys.js';

export type Table<K extends Key> = Database<Buffer, K>;

/** No key of a table with hex keys sorts before it. */
export const FIRST_KEY = '00';
const KEYS_PER_READ = 500;

export function openTable<K extends Key>(root: RootDatabase, name: string, hasHexKeys: boolean): Table<K> {
  // lmdb takes this option for any table, though its types list it only for the root.
  return root.openDB({ name, encoding: 'binary', ...(hasHexKeys && { keyEncoder: HEX_KEYS }) });
}

/** A value that is not copied, and so lasts only until the next read. */
export function peek<K extends Key>(table: Table<K>, key: K): Buffer | undefined {
  const bytes: Uint8Array | undefined = table.getBinaryFast(key);
  if (bytes === undefined || bytes instanceof Buffer) return bytes;
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** A whole table, in pages of one snapshot each, with a turn of the event loop before each. */
export async function* keysOf<K extends string | number>(table: Table<K>, first: K): AsyncGenerator<K[]> {
  for (let start = first, exclusiveStart = false; ; exclusiveStart = true) {
    await nextTurn();
    table.resetReadTxn();
    const keys = [...table.getKeys({ start, exclusiveStart, limit: KEYS_PER_READ })];
    if (keys.length > 0) yield keys;
    if (keys.length < KEYS_PER_READ) return;
    start = keys.at(-1) as K;
  }
}
