// The secret key that a server signs its receipts with. It is a file beside an embedded store, and a note in a
// database, where every node finds it.

import { randomBytes } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { nsecEncode } from 'nostr-tools/nip19';
import { createFile, replaceFile } from '../disk/durable-files.js';
import type { LogNotes } from '../relay/store/event-log.js';
import { Note, readNote, settleNote, writeNote } from '../relay/store/notes.js';
import { Failure, messageOf } from '../shared/failure.js';
import { parseSecretKey } from '../shared/nostr/identifiers.js';
import { unless } from '../shared/system-errors.js';

export const KEY_FILE = 'server.key';

export interface KeyPlace {
  read(): Promise<Uint8Array | undefined>;
  /** Unless it `replaces`, a key that is there already stays, even if another process has put it there just now. */
  write(secret: Uint8Array, replaces: boolean): Promise<void>;
}

function keyIn(text: string | undefined, place: string): Uint8Array | undefined {
  try {
    return text === undefined ? undefined : parseSecretKey(text);
  } catch (error) {
    throw new Failure('failed', `the server's key in ${place} is damaged: ${messageOf(error)}`);
  }
}

/** For its owner's eyes only. */
export function keyFile(path: string): KeyPlace {
  return {
    read: async () => keyIn(await unless('ENOENT', readFile(path, 'utf8')), path),
    async write(secret: Uint8Array, replaces: boolean): Promise<void> {
      const text = `${nsecEncode(secret)}\n`;
      await (replaces ? replaceFile(path, text, 0o600) : unless('EEXIST', createFile(path, text, 0o600)));
    },
  };
}

export function keyNote(log: LogNotes): KeyPlace {
  return {
    read: async () => keyIn(await readNote(log, Note.serverKey), 'the database'),
    async write(secret: Uint8Array, replaces: boolean): Promise<void> {
      await (replaces ? writeNote : settleNote)(log, Note.serverKey, nsecEncode(secret));
    },
  };
}

/** Makes one if there is none. */
export async function ensureKey(place: KeyPlace): Promise<Uint8Array> {
  for (;;) {
    const secret = await place.read();
    if (secret) return secret;
    await place.write(randomBytes(32), false);
  }
}

/** The operator's key takes the place of the store's, so that other nodes and commands use it too. */
export async function supplyKey(place: KeyPlace, secret: Uint8Array): Promise<void> {
  const held = await place.read().catch(() => undefined);
  if (!held || Buffer.compare(held, secret) !== 0) await place.write(secret, true);
}
