// The secret key that a server signs its receipts with. It is a file beside an embedded store, and a note in a
// database, where every node finds it.

import { randomBytes } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { nsecEncode } from 'nostr-tools/nip19';
import { createFile, replaceFile } from '../disk/durable-files.js';
import { findRetirement, readKeyRing, replaceKey, retireKey } from '../relay/receipts/key-ring.js';
import { type ServerKey, serverKeyOf } from '../relay/receipts/notary.js';
import type { EventLog, LogNotes } from '../relay/store/event-log.js';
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

/**
 * At a server's start. A `given` key takes the place of the store's, so that other nodes and commands use it too. So does
 * a new one, if the store's is retired or among those to `retire`. It can be run again, and after a kill.
 */
export async function settleKeys(
  { log, key: place }: { log: EventLog; key: KeyPlace },
  given: Uint8Array | undefined,
  retire: readonly string[] = [],
): Promise<void> {
  const isEnded = async ({ pubkey }: ServerKey): Promise<boolean> =>
    retire.includes(pubkey) || (await findRetirement(log, pubkey).catch(() => undefined)) !== undefined;
  if (given && (await isEnded(serverKeyOf(given))))
    throw new Failure('usage', '--server-key is a retired key; give another, or leave it out');
  const secret = await place.read().catch(() => undefined);
  const held = secret && serverKeyOf(secret);
  const next = given ?? (held && (await isEnded(held)) ? randomBytes(32) : undefined);
  if (!next && retire.length === 0) return;

  // A store that was restored without its key has only the given one.
  const present = held ?? (next && serverKeyOf(next));
  const ring = present && (await readKeyRing(log, present));
  const keys = ring ? [ring.present, ...ring.former] : [];
  for (const key of retire) {
    if (keys.some(({ pubkey }) => pubkey === key) || (await findRetirement(log, key))) continue;
    // It is not quoted, since it may be a secret key in hex.
    const advice = 'if it once signed here, start once with it as --server-key, and without --retire-key';
    throw new Failure('usage', `--retire-key: this store has no secret for that public key; ${advice}`);
  }
  if (next && !(secret && Buffer.compare(secret, next) === 0)) {
    const putInPlace = (): Promise<void> => place.write(next, true);
    await (held && ring ? replaceKey(log, ring, next, putInPlace) : putInPlace());
  }
  for (const key of keys) if (await isEnded(key)) await retireKey(log, key);
}
