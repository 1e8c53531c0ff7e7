// Streams a game as JSON lines or as a bundle, however large it is and however slowly it is taken.

import { once } from 'node:events';
import type { HttpBindings } from '@hono/node-server';
import { alreadySent } from '../../../blossom/http/replies.js';
import { Trim } from '../../../games/replay/trim.js';
import { messageOf } from '../../../shared/failure.js';
import { isHex64 } from '../../../shared/hex.js';
import { type NostrEvent, tagValue } from '../../../shared/nostr/event.js';
import { Kind } from '../../../shared/nostr/kinds.js';
import { type Receipt, readReceipt } from '../../../shared/receipt/format.js';
import type { GameSession } from '../../../shared/session/session.js';
import { type BundleContent, bundleText, jsonLines } from '../bundle/write.js';
import { holdingOf, newestMatch } from '../reading.js';
import { PageRefusal, type Visit } from '../visit.js';
import { awaitLastReceipt, earliestConclusions, gameEvents, publishedMoves, readGame } from './record.js';

const CHUNK_LENGTH = 256 * 1024;

export function downloadHeaders(type: string): Record<string, string> {
  return { 'Content-Type': type, 'X-Content-Type-Options': 'nosniff', 'Cache-Control': 'no-store' };
}

/** A fault before the first chunk is thrown. After it, all that HTTP allows is to cut the response short. */
async function sendText(
  visit: Visit,
  { incoming, outgoing }: HttpBindings,
  pieces: AsyncIterable<string>,
  headers: Record<string, string>,
): Promise<Response> {
  const { signal } = visit;

  let chunk = '';
  const cut = (): void => {
    if (outgoing.headersSent) outgoing.destroy();
  };
  signal.addEventListener('abort', cut);
  try {
    for await (const piece of pieces) {
      if (incoming.method === 'HEAD') break;
      chunk += piece;
      if (chunk.length < CHUNK_LENGTH) continue;
      if (!outgoing.headersSent) outgoing.writeHead(200, headers);
      const hasRoom = outgoing.write(chunk);
      chunk = '';
      if (!hasRoom) await once(outgoing, 'drain', { signal });
    }
    if (!outgoing.headersSent) return new Response(chunk, { headers });
    outgoing.end(chunk);
  } catch (error) {
    if (!outgoing.headersSent) throw error;
    if (!signal.aborted) visit.parts.logger('error', 'a download was cut short', { cause: messageOf(error) });
    cut();
  } finally {
    signal.removeEventListener('abort', cut);
  }
  return alreadySent();
}

/** The page's script reads these too, and must not wait. */
export async function sendEventLines(visit: Visit, bindings: HttpBindings, id: string): Promise<Response> {
  if (visit.query.has('wait')) await awaitLastReceipt(visit, (await readGame(visit, id)).session);
  return sendText(visit, bindings, jsonLines(gameEvents(visit, id)), downloadHeaders('application/jsonl'));
}

async function* inTurns<T>(visit: Visit, items: AsyncIterable<T>): AsyncGenerator<T> {
  for await (const item of items) {
    await visit.turn();
    yield item;
  }
}

async function heldDigest(visit: Visit, rules: NostrEvent | undefined): Promise<string> {
  const digest = rules && tagValue(rules, 'x');
  const state = isHex64(digest) ? (await holdingOf(visit, digest, true)).state : 'absent';
  if (digest && state === 'held') return digest;
  if (state === 'withheld')
    throw new PageRefusal(451, 'Withheld', 'The operator withholds this game’s module.');
  const lack = `This server does not hold the game’s ${rules ? 'module' : 'Rule System'}`;
  throw new PageRefusal(404, 'No file for this game', `${lack}. “rulekeep bundle” also looks elsewhere.`);
}

/** The game is read twice, since only the whole of it tells where to trim, and it may not fit in memory. */
async function contentOf(visit: Visit, session: GameSession): Promise<Omit<BundleContent, 'module'>> {
  const trim = new Trim();
  const receipts: Receipt[] = [];
  for await (const event of gameEvents(visit, session.id)) {
    trim.add(event);
    const receipt = readReceipt(event);
    if (receipt) receipts.push(receipt);
  }
  const { items } = await earliestConclusions(visit, session);
  // Only the module knows which claim is true, so the reader's check says if that one was cut off.
  const claims = items.filter(({ created_at }) => created_at < trim.horizon);
  const isTrimmed = trim.isWhole(receipts, claims[0]?.created_at);
  const events = async function* (): AsyncGenerator<NostrEvent> {
    for await (const event of gameEvents(visit, session.id)) if (!isTrimmed || trim.keeps(event)) yield event;
  };
  const { players } = session;
  const profiles = await Promise.all(
    Object.values(players).map((key) => newestMatch(visit, { kinds: [Kind.profile], authors: [key] })),
  );
  return {
    session,
    events: events(),
    profiles: profiles.filter((profile) => profile !== undefined),
    moves: (await publishedMoves(visit, session)).items,
    claims: claims.map((claimed) => ({
      seat: claimed.signer === players.first ? 'first' : 'second',
      claimed,
    })),
    lacksReceipt: claims.some(({ created_at }) => receipts.every(({ until }) => until < created_at)),
  };
}

/** It is only ever saved: its script must not run as a page of this server. */
export async function sendBundle(visit: Visit, bindings: HttpBindings, id: string): Promise<Response> {
  const { session, rules } = await readGame(visit, id);
  const digest = await heldDigest(visit, rules);
  await awaitLastReceipt(visit, session);
  const content = await contentOf(visit, session);
  const text = bundleText({ ...content, module: inTurns(visit, visit.parts.stores.blobs.read(digest)) });
  return sendText(visit, bindings, inTurns(visit, text), {
    ...downloadHeaders('text/html; charset=utf-8'),
    'Content-Disposition': `attachment; filename="${session.game}-${id.slice(0, 12)}.html"`,
    'Content-Security-Policy': 'sandbox allow-downloads',
  });
}
