// Gets the module that a user has named: a file, or that of a published Rule System.

import { existsSync } from 'node:fs';
import type { Readable } from 'node:stream';
import { relaysToAsk } from '../../client/network/relay-list.js';
import { readUserFile } from '../../client/read-file.js';
import { type VerifyOptions, verifyAndLoad } from '../../client/rules/check.js';
import { failureOf } from '../../games/replay/module.js';
import { Failure } from '../../shared/failure.js';
import { hasWasmMagic, MAX_MODULE_BYTES } from '../../shared/module/wasm-profile.js';
import { parseEventReference } from '../../shared/nostr/identifiers.js';

export interface Subject {
  bytes: Uint8Array;
  /** Those of its Rule System. */
  id?: string;
  game?: string;
}

const LIKE_AN_ID = /^\s*(nostr:)?([0-9a-f]{64}|(note|nevent)1[0-9a-z]+)\s*$/i;

/** A file of that name comes first, since a downloaded module may be named by its digest. */
export async function loadSubject(
  name: string,
  options: Omit<VerifyOptions, 'id'>,
  io: { stdin: Readable },
): Promise<Subject> {
  if (!LIKE_AN_ID.test(name) || existsSync(name)) {
    const bytes = await readUserFile(name, MAX_MODULE_BYTES, io.stdin);
    if (hasWasmMagic(bytes)) return { bytes };
    throw new Failure('failed', `${name} is not WebAssembly: it lacks the header of a binary module`);
  }
  const reference = parseEventReference(name);
  if (relaysToAsk(options.relays, reference.relays).relays.length === 0 && !options.cacheDirectory) {
    throw new Failure('usage', 'for a Rule System, name a relay (--relay) or a cache directory (--cache)');
  }
  const { result, bytes } = await verifyAndLoad(reference, options, {}, 0);
  if (!bytes) throw failureOf(result);
  return { bytes, id: result.id, game: result.game };
}
