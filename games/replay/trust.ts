// What a replay knows from outside a game's events: the reader's options, and the timing relay's word.

import type { GuardedRequest } from '../../client/network/guarded-fetch.js';
import { fetchInformation } from '../../client/network/relay-information.js';
import { relaysToAsk } from '../../client/network/relay-list.js';
import type { VerifyOptions } from '../../client/rules/check.js';
import { Failure, messageOf } from '../../shared/failure.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { parsePublicKey } from '../../shared/nostr/identifiers.js';
import { namesTimer } from '../../shared/receipt/addresses.js';
import { announcementIn } from '../../shared/receipt/announcement.js';
import { timingRelayOf } from '../../shared/receipt/selection.js';
import { countingKeys, type Trust } from '../../shared/receipt/trust.js';
import { namesRelay, parseServerUrl, type ServerUrl } from '../../shared/server-url.js';
import type { FoundedSession } from '../../shared/session/events.js';
import { RetiredKeys } from './retired-keys.js';
import type { GamePlace } from './sources.js';

export interface TrustOptions extends Omit<VerifyOptions, 'id'> {
  /** Public keys (hex or npub). One of them must have signed a receipt that covers the conclusion. */
  witnesses?: readonly string[];
  /** Judge the events as they are, where no receipt counts. A receipt that fails is not overridden. */
  onTrust?: boolean;
}

export type Announced = NonNullable<Trust['relay']>;

interface Asked {
  announced: Announced;
  document?: Record<string, unknown>;
  /** Its clock, in whole seconds, and how far that was ahead of ours. `NaN` and 0 if it does not say. */
  dateMs: number;
  aheadMs: number;
}

/** From its NIP-11 document, which is optional, so this never fails. */
export async function askTimingRelay(url: ServerUrl, options: GuardedRequest): Promise<Asked> {
  const clock = { dateMs: Number.NaN, aheadMs: 0 };
  const onHeaders: GuardedRequest['onHeaders'] = ({ date }) => {
    clock.dateMs = Date.parse(String(date));
    clock.aheadMs = clock.dateMs - Date.now() || 0;
  };
  return fetchInformation(url, { ...options, onHeaders }).then(
    (document) => ({ ...clock, announced: announcementIn(document, url.relay), document }),
    (error: unknown) => ({ ...clock, announced: { signsReceipts: false, fault: messageOf(error) } }),
  );
}

/** `beganMs` is when the reading of the game began, and `seen` are the retirements that came with it. */
export type TrustFor = (
  game: FoundedSession,
  place: GamePlace,
  beganMs: number,
  seen?: readonly NostrEvent[],
) => Promise<Trust>;

/** A session names its own timing relay, so that is asked only if the reader has chosen it too. Each is asked once. */
export function trustFrom(options: TrustOptions): TrustFor {
  const { witnesses, onTrust, relays = [], allowPrivate, signal, timeoutMs = 30_000 } = options;
  if (witnesses?.length === 0) throw new Failure('usage', 'name at least one witness, or leave the list out');
  if (witnesses && onTrust)
    throw new Failure('usage', 'either name a witness or take the game on trust, not both');
  const named = witnesses?.map(parsePublicKey);
  const asked = new Map<string, Promise<Asked>>();
  const ask = (url: string): Promise<Asked> =>
    askTimingRelay(parseServerUrl(url), {
      named: relaysToAsk(relays, []).named,
      allowPrivate,
      signal,
      totalTimeoutMs: timeoutMs,
    });
  const askOnce = (url: string): Promise<Asked> => {
    const answer = asked.get(url) ?? ask(url);
    asked.set(url, answer);
    return answer;
  };
  const gather: TrustFor = async (game, { relay: source, storeFor }, beganMs) => {
    const store = await storeFor?.(game);
    const address = timingRelayOf(game.session);
    const keys = [game.timingKey, ...(named ?? [])];
    // The source comes first: the relay at the game's address may be another by now.
    const hasMoved =
      source !== undefined &&
      keys.some(Boolean) &&
      namesTimer(address, source, (await askOnce(source)).announced.whereabouts, keys);
    const url = hasMoved ? source : [source ?? [], relays].flat().find(namesRelay(address));
    if (url === undefined) return { named, onTrust, store };
    const { announced: relay, aheadMs } = await askOnce(url);
    const readAt = url === source ? Math.floor((beganMs + aheadMs) / 1000) : undefined;
    return { named, onTrust, store, relay, readAt };
  };
  const retired = new RetiredKeys(options.cacheDirectory, named);
  return async (game, place, beganMs, seen = []) => {
    const trust = await gather(game, place, beganMs);
    // The players' key too, for a later run in which the reader names no other.
    const keys = [...countingKeys(game, trust), game.timingKey ?? []].flat();
    return { ...trust, retired: await retired.among(keys, seen) };
  };
}
