// What a reader may be given: nothing expired or withheld, and a private event only if it is theirs.

import { unixSeconds } from '../../shared/clock.js';
import { type NostrEvent, tagValues } from '../../shared/nostr/event.js';
import type { Filter } from '../../shared/nostr/filter.js';
import { Kind, PRIVATE_KINDS } from '../../shared/nostr/kinds.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import { expiryOf } from '../../shared/nostr/retention.js';
import type { Peer, RelayContext } from '../context.js';
import type { EventHead, Match } from '../store/event-log.js';
import { readInPortions } from '../store/queries.js';
import { mayAskForGame, whole } from './roll-call.js';

export type ReadContext = Pick<RelayContext, 'log' | 'losses' | 'moderation' | 'clock'>;

/** A private event is for the keys in its `p` tags. A gift wrap's author is a throwaway key, and gets nothing. */
export function mayRead(event: NostrEvent, keys: ReadonlySet<string>): boolean {
  if (!PRIVATE_KINDS.includes(event.kind)) return true;
  if (event.kind === Kind.directMessage && keys.has(event.pubkey)) return true;
  return tagValues(event, 'p').some((pubkey) => keys.has(pubkey));
}

/** Whether the event may be served to anyone at all just now. */
export function isServed(event: NostrEvent, { log, moderation, clock }: ReadContext): boolean {
  const expiresAt = expiryOf(event, log.sessionKinds);
  return (expiresAt === undefined || expiresAt > unixSeconds(clock)) && !moderation.isWithheld(event.id);
}

/** For an answer during which the operator has withheld or released something. */
export const WITHHOLDING_CHANGED: Refusal = new Refusal(
  'error',
  'what the operator withholds has just changed; ask again',
);

/** An empty answer would hide that logging in helps, or that a game is incomplete. */
export function refuseFilter(
  filter: Filter,
  keys: ReadonlySet<string>,
  context: ReadContext,
): Refusal | undefined {
  if (keys.size === 0 && PRIVATE_KINDS.some((kind) => filter.kinds?.has(kind))) {
    return new Refusal(
      'auth-required',
      'direct messages and gift wraps are served only to their parties',
      'login-needed',
    );
  }
  return context.moderation.refuseRead(filter);
}

async function* screened<T extends Match>(
  { log, clock }: ReadContext,
  pages: AsyncIterable<T[]>,
  { keys, address }: Peer,
  isWithheld: (match: T) => boolean,
): AsyncGenerator<T[]> {
  const now = unixSeconds(clock);
  const isLive = ({ expiresAt, kind }: Match): boolean =>
    expiresAt === undefined || expiresAt > now || log.sessionKinds.has(kind);
  const isPrivate = ({ kind }: Match): boolean => PRIVATE_KINDS.includes(kind);

  for await (const page of pages) {
    const heads = page.filter((head) => isLive(head) && !isWithheld(head));
    if (!heads.some(isPrivate)) {
      yield heads;
      continue;
    }
    const readable = new Set<number>();
    if (keys.size > 0) {
      for await (const portion of readInPortions(log, heads.filter(isPrivate), address)) {
        for (const { seq, json } of portion) if (mayRead(JSON.parse(json), keys)) readable.add(seq);
      }
    }
    yield heads.filter((head) => !isPrivate(head) || readable.has(head.seq));
  }
}

/**
 * For a page, which takes many such glances. They are not held against a game's roll, and the heads of withheld events
 * stay in, so that the page can say that it leaves something out.
 */
export function glance(
  context: ReadContext,
  filter: Filter,
  upTo: number,
  peer: Peer,
): AsyncIterable<EventHead[]> {
  const scan = context.log.scan(filter, upTo, peer.address);
  return screened(context, context.losses?.screen(filter, scan) ?? scan, peer, () => false);
}

/** `scan`, screened for a reader, so that hidden events never use up a limit or add to a count. */
export function scanVisible(
  context: ReadContext,
  filter: Filter,
  upTo: number,
  peer: Peer,
): AsyncIterable<EventHead[]> {
  const pages = whole(context, filter, upTo, context.log.scan(filter, upTo, peer.address), peer.address);
  return screened(context, pages, peer, ({ id }) => context.moderation.isWithheld(id));
}

/** The same, for those who need no ids. With `onPlain`, matches come in any order, and some are only counted by it. */
export function matchVisible(
  context: ReadContext,
  filter: Filter,
  upTo: number,
  peer: Peer,
  onPlain?: (count: number) => void,
): AsyncIterable<Match[]> {
  const { log, moderation } = context;
  if (moderation.mayWithhold()) return scanVisible(context, filter, upTo, peer);
  const pages =
    onPlain && !mayAskForGame(filter)
      ? log.tally(filter, upTo, peer.address, onPlain)
      : log.matches(filter, upTo, peer.address);
  return screened(context, whole(context, filter, upTo, pages, peer.address), peer, () => false);
}
