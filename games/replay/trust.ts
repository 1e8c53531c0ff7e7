// What a replay knows from outside a game's events: the reader's options, and the timing relay's word.

import { setTimeout as sleep } from 'node:timers/promises';
import { fetchInformation } from '../../client/network/relay-information.js';
import { relaysToAsk } from '../../client/network/relay-list.js';
import type { VerifyOptions } from '../../client/rules/check.js';
import { Failure, messageOf } from '../../shared/failure.js';
import { parsePublicKey } from '../../shared/nostr/identifiers.js';
import { announcementIn } from '../../shared/receipt/announcement.js';
import { timingRelayOf } from '../../shared/receipt/selection.js';
import type { Trust } from '../../shared/receipt/trust.js';
import { namesRelay, parseServerUrl } from '../../shared/server-url.js';
import type { FoundedSession } from '../../shared/session/events.js';

/** A conclusion may be stamped 5 s ahead, and its receipt comes 3 s after that stamp. */
const MAX_WAIT_SECONDS = 20;
/** A busy relay may be late. Evidence that was due longer ago is not coming. */
const MAX_OVERDUE_SECONDS = 10;
export const MAX_READINGS = 3;

export interface TrustOptions extends Omit<VerifyOptions, 'id'> {
  /** Public keys (hex or npub). One of them must have signed a receipt that covers the conclusion. */
  witnesses?: readonly string[];
  /** Judge the events as they are, where no receipt counts. A receipt that fails is not overridden. */
  onTrust?: boolean;
}

/** Where and when a game's events are read. */
export interface Reading {
  /** Its address, if the place is a relay. */
  relay?: string;
  store?: Trust['store'];
  beganMs: number;
}

export type TrustFor = (game: FoundedSession, reading: Reading) => Promise<Trust>;

interface Asked {
  relay: Trust['relay'];
  /** How far its clock is ahead of ours, or a little less. */
  aheadMs: number;
}

async function ask(url: string, { relays, allowPrivate, signal, timeoutMs }: TrustOptions): Promise<Asked> {
  let aheadMs = 0;
  const relay = await fetchInformation(parseServerUrl(url), {
    named: relaysToAsk(relays, []).named,
    allowPrivate,
    signal,
    totalTimeoutMs: timeoutMs ?? 30_000,
    onHeaders: ({ date }) => {
      aheadMs = Date.parse(String(date)) - Date.now() || 0;
    },
  }).then(announcementIn, (error: unknown) => ({ signsReceipts: false, fault: messageOf(error) }));
  return { relay, aheadMs };
}

/** A session names its own timing relay, so that is asked only if the reader has chosen it too. Each is asked once. */
export function trustFrom(options: TrustOptions): TrustFor {
  const { witnesses, onTrust, relays = [] } = options;
  if (witnesses?.length === 0) throw new Failure('usage', 'name at least one witness, or leave the list out');
  if (witnesses && onTrust)
    throw new Failure('usage', 'either name a witness or take the game on trust, not both');
  const named = witnesses?.map(parsePublicKey);
  const asked = new Map<string, Promise<Asked>>();
  return async ({ session }, { relay: source, store, beganMs }) => {
    const url = [source ?? [], relays].flat().find(namesRelay(timingRelayOf(session)));
    if (url === undefined) return { named, onTrust, store };
    const answer = asked.get(url) ?? ask(url, options);
    asked.set(url, answer);
    const { relay, aheadMs } = await answer;
    const readAt = url === source ? Math.floor((beganMs + aheadMs) / 1000) : undefined;
    return { named, onTrust, store, relay, readAt };
  };
}

/** When to read a game again, by our clock, if its evidence is about to come. */
export function nextReadingMs(
  dueAt: number | undefined,
  { readAt }: Trust,
  { beganMs }: Reading,
): number | undefined {
  const seconds = (dueAt ?? Number.NaN) - (readAt ?? Number.NaN);
  return seconds <= MAX_WAIT_SECONDS && seconds >= -MAX_OVERDUE_SECONDS
    ? beganMs + 1000 * Math.max(seconds, 1)
    : undefined;
}

export function waitUntil(timeMs: number, signal?: AbortSignal): Promise<void> {
  return sleep(Math.max(timeMs - Date.now(), 0), undefined, { signal });
}
