// The `--cache` directory, laid out as Sashité's clients do: `<event id>.json` and `<digest>.wasm`.
// Our own files, `<hash>.mirrors`, list where else to look for an event or for what a relay holds.

import { hash } from 'node:crypto';
import { mkdir, readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { replaceFile } from '../../disk/durable-files.js';
import { decodeText } from '../../disk/user-text.js';
import { codeOf, Failure, messageOf } from '../../shared/failure.js';
import { isHex64 } from '../../shared/hex.js';
import { parseJson } from '../../shared/json.js';
import { MAX_MODULE_BYTES } from '../../shared/module/wasm-profile.js';
import { type NostrEvent, parseEvent } from '../../shared/nostr/event.js';
import { hintsIn, MAX_RELAY_HINTS } from '../../shared/nostr/mirrors.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import { checkAuthenticity } from '../../shared/nostr/signature.js';
import { printable } from '../../shared/printable.js';
import { isRetirement } from '../../shared/receipt/retirement.js';
import { tryServerUrl } from '../../shared/server-url.js';

const MAX_EVENT_FILE_BYTES = 1024 * 1024;
const RETIRED = 'retired';
/** Anyone can found games that name a key of their own, and retire it. */
const MAX_RETIREMENTS = 1000;

function pathOf(directory: string, name: string, extension: string): string {
  if (!isHex64(name)) throw new Failure('usage', 'a cached file is named by 64 lowercase hex characters');
  return join(directory, `${name}.${extension}`);
}

async function read(path: string, maxBytes: number): Promise<Uint8Array | undefined> {
  try {
    const file = await stat(path);
    return file.isFile() && file.size <= maxBytes ? await readFile(path) : undefined;
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw new Failure('unavailable', `cannot read the cache: ${printable(messageOf(error))}`);
  }
}

async function write(directory: string, path: string, data: Uint8Array | string): Promise<void> {
  try {
    await mkdir(directory, { recursive: true });
    await replaceFile(path, data);
  } catch (error) {
    throw new Failure('unavailable', `cannot write to the cache: ${printable(messageOf(error))}`);
  }
}

function eventIn(bytes: Uint8Array): NostrEvent | undefined {
  try {
    const event = parseEvent(JSON.parse(decodeText(bytes, 'the cached event')));
    return event instanceof Refusal ? undefined : event;
  } catch {
    return undefined;
  }
}

/** The event, if the cache holds it with a true id and signature. A damaged file counts as absent. */
export async function readCachedEvent(directory: string, id: string): Promise<NostrEvent | undefined> {
  const bytes = await read(pathOf(directory, id, 'json'), MAX_EVENT_FILE_BYTES);
  const event = bytes && eventIn(bytes);
  return event?.id === id && !(await checkAuthenticity(event)) ? event : undefined;
}

/** The module, if the cache holds bytes that hash to `digest`. A damaged file counts as absent. */
export async function readCachedModule(directory: string, digest: string): Promise<Uint8Array | undefined> {
  const bytes = await read(pathOf(directory, digest, 'wasm'), MAX_MODULE_BYTES);
  return bytes && hash('sha256', bytes) === digest ? bytes : undefined;
}

/** Atomic: a reader sees the old file or the whole new one. Makes the directory. */
export async function writeCachedEvent(directory: string, event: NostrEvent): Promise<void> {
  await write(directory, pathOf(directory, event.id, 'json'), JSON.stringify(event));
}

/** Atomic, and named by the digest of the bytes themselves. Makes the directory. */
export async function writeCachedModule(directory: string, bytes: Uint8Array): Promise<void> {
  await write(directory, pathOf(directory, hash('sha256', bytes), 'wasm'), bytes);
}

function mirrorsPath(directory: string, subject: string): string {
  return pathOf(directory, hash('sha256', tryServerUrl(subject)?.relay ?? subject), 'mirrors');
}

/** `subject` is an event's id or a relay's address. A damaged file counts as absent. */
export async function readCachedMirrors(directory: string, subject: string): Promise<string[]> {
  const bytes = await read(mirrorsPath(directory, subject), MAX_EVENT_FILE_BYTES);
  return hintsIn(parseJson(new TextDecoder().decode(bytes)), MAX_RELAY_HINTS).map(({ relay }) => relay);
}

/** Writes only a change. A cache that cannot be written still serves, so this never fails. */
export async function writeCachedMirrors(
  directory: string,
  subject: string,
  mirrors: unknown,
): Promise<void> {
  const text = JSON.stringify(hintsIn(mirrors, MAX_RELAY_HINTS).map(({ relay }) => relay));
  try {
    if (text !== JSON.stringify(await readCachedMirrors(directory, subject)))
      await write(directory, mirrorsPath(directory, subject), text);
  } catch {}
}

/** Whether the cache holds that key's authentic retirement, as `retired/<key>.json`. */
export async function readCachedRetirement(directory: string, key: string): Promise<boolean> {
  const bytes = await read(pathOf(join(directory, RETIRED), key, 'json'), MAX_EVENT_FILE_BYTES);
  const event = bytes && eventIn(bytes);
  return event?.pubkey === key && isRetirement(event) && !(await checkAuthenticity(event));
}

/** None is ever dropped. Once there are too many, only that of a key which the reader has named is added. */
export async function writeCachedRetirement(
  directory: string,
  event: NostrEvent,
  isNamed: boolean,
): Promise<void> {
  const folder = join(directory, RETIRED);
  if (isNamed || (await readdir(folder).catch(() => [])).length < MAX_RETIREMENTS)
    await write(folder, pathOf(folder, event.pubkey, 'json'), JSON.stringify(event));
}
