// The data in a bundle: one HTML file that holds a game. It is found by whole lines, with no HTML parser.

import { Failure, refuseNewerFormat } from '../failure.js';
import { parseJson } from '../json.js';
import { MAX_MODULE_BYTES } from '../module/wasm-profile.js';
import { type NostrEvent, newestFirst, parseEvent } from '../nostr/event.js';
import { Kind } from '../nostr/kinds.js';
import { Refusal } from '../nostr/refusal.js';
import { checkAuthenticity, hasValidSignature, type SignatureCheck } from '../nostr/signature.js';
import { formatBytes } from '../printable.js';
import { chunksOf, readAtMost } from '../read-at-most.js';
import { Damaged, type EventSource } from './source.js';

const BUNDLE_FORMAT = 1;
/** Holds the largest module, even if it does not compress. */
export const MAX_BUNDLE_BYTES = 256 * 1024 * 1024;
const MAX_UNPACKED_EVENT_BYTES = 1024 * 1024 * 1024;
const MAX_PROFILES_BYTES = 4 * 1024 * 1024;
/** A browser unpacks all that it is handed at once, and gzip can grow a thousandfold. */
const PIECE_LENGTH = 16 * 1024;

export type BlockName = 'EVENTS' | 'MODULE' | 'PROFILES';

/** Nothing in it has been checked, and it names no key to trust. */
export interface Bundle {
  session: string;
  module: Uint8Array;
  /** JSON lines. It throws rather than end early. */
  events(): AsyncGenerator<Uint8Array>;
  /** The players' profiles, which hold their names. It throws if the file has none. */
  profiles: EventSource;
}

/** The newest authentic profile of each key. Names bear on no verdict, so a source that fails gives none. */
export async function profilesIn(
  source: EventSource,
  authors: string[],
  checkSignature: SignatureCheck = hasValidSignature,
): Promise<NostrEvent[]> {
  const newest = new Map<string, NostrEvent>();
  await source({ kinds: [Kind.profile], authors }, async (found) => {
    if ('reason' in found || found.kind !== Kind.profile || !authors.includes(found.pubkey)) return;
    const known = newest.get(found.pubkey);
    if (known && newestFirst(known, found) <= 0) return;
    if (!((await checkAuthenticity(found, checkSignature)) instanceof Refusal))
      newest.set(found.pubkey, found);
  }).catch((error: unknown) => {
    if (!(error instanceof Failure)) throw error;
  });
  return [...newest.values()];
}

export function headerLine(session: string): string {
  return `Game bundle, format ${BUNDLE_FORMAT}, session ${session}`;
}

export function blockLine(edge: 'BEGIN' | 'END', name: BlockName): string {
  return `-----${edge} ${name}-----`;
}

/** Where the line begins. Readers could differ on which of two counts, so there must be one. */
function onlyLine(text: string, line: string): number {
  const [found, another] = text.matchAll(new RegExp(`^${line}[ \\t]*$`, 'gm'));
  if (!found) throw new Damaged(`the bundle lacks the line ${line}; it may be cut short`);
  if (another) throw new Damaged(`the bundle has the line ${line} twice`);
  return found.index;
}

function blockIn(text: string, name: BlockName): string {
  const begin = blockLine('BEGIN', name);
  const lines = text.slice(onlyLine(text, begin) + begin.length, onlyLine(text, blockLine('END', name)));
  return lines.replace(/\s/g, '');
}

function decoding(base64: string): ReadableStream {
  let at = 0;
  return new ReadableStream({
    pull(controller): void {
      if (at >= base64.length) controller.close();
      else {
        const piece = atob(base64.slice(at, at + PIECE_LENGTH));
        controller.enqueue(Uint8Array.from(piece, (byte) => byte.charCodeAt(0)));
        at += PIECE_LENGTH;
      }
    },
  });
}

async function* unpacked(base64: string, name: BlockName, maxBytes: number): AsyncGenerator<Uint8Array> {
  const stream = decoding(base64).pipeThrough<Uint8Array>(new DecompressionStream('gzip'));
  const damaged = (): never => {
    throw new Damaged(`the bundle's ${name} block cannot be unpacked`);
  };
  let bytes = 0;
  for await (const chunk of chunksOf(stream, (read) => read.catch(damaged))) {
    bytes += chunk.length;
    if (bytes > maxBytes) {
      throw new Failure('unavailable', `the bundle's ${name} block holds over ${formatBytes(maxBytes)}`);
    }
    yield chunk;
  }
}

/** `text` is the whole file, or the element that holds its data, with lines that end in LF. */
export async function readBundle(text: string): Promise<Bundle> {
  const [header, another] = text.matchAll(
    /^Game bundle, format (\d{1,9})(?:, session ([0-9a-f]{64})[ \t]*$)?/gm,
  );
  const [, format, session = ''] = header ?? [];
  if (format === undefined) {
    throw new Failure('usage', "this is a web page, but not a game's bundle as it was made or downloaded");
  }
  refuseNewerFormat('the bundle', Number(format), BUNDLE_FORMAT);
  if (session === '') throw new Damaged('the bundle names no session');
  if (another) throw new Damaged('the bundle has the line that names its session twice');
  const events = blockIn(text, 'EVENTS');
  const module = await readAtMost(unpacked(blockIn(text, 'MODULE'), 'MODULE', MAX_MODULE_BYTES), Infinity);
  return {
    session,
    module: module as Uint8Array,
    events: () => unpacked(events, 'EVENTS', MAX_UNPACKED_EVENT_BYTES),
    profiles: async (_, take) => {
      const bytes = await readAtMost(
        unpacked(blockIn(text, 'PROFILES'), 'PROFILES', MAX_PROFILES_BYTES),
        Infinity,
      );
      for (const line of new TextDecoder().decode(bytes).split('\n', 2)) {
        const event = parseEvent(parseJson(line));
        if (!(event instanceof Refusal)) await take(event);
      }
    },
  };
}
