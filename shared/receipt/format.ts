// A receipt: a server's signed word on which events a game had up to a time. docs/reference/receipts.md is the format.

import { LAST_SECOND_OF_9999 } from '../clock.js';
import { isHex64, sha256Hex } from '../hex.js';
import { type EventTemplate, type NostrEvent, tagsNamed } from '../nostr/event.js';
import type { WireFilter } from '../nostr/filter.js';
import { Kind } from '../nostr/kinds.js';
import { marked } from '../session/tags.js';
import { type Gap, MAX_LISTED_GAPS } from './gaps.js';

export const MAX_RECEIPT_TIME: number = LAST_SECOND_OF_9999;

/** What a receipt says. */
export interface Claim {
  session: string;
  /** As the session writes it. */
  timingRelay: string;
  /** A timer took each event inside its window. A witness only saw what the timing relay held. */
  role: 'timer' | 'witness';
  /** The last second that it covers. */
  until: number;
  count: number;
  digest: string;
  /** The key that a witness read from the timing relay's NIP-11. */
  timerKey?: string;
  /** When the timer was away, from the game's founding up to `until`. */
  gaps: Gap[];
}

export interface Receipt extends Claim {
  id: string;
  key: string;
}

export interface Stamped {
  id: string;
  created_at: number;
}

/** A relay that can sign for these sessions brings their receipts up to date before it answers. */
export function receiptFilter(sessions: readonly string[]): WireFilter {
  return { kinds: [Kind.receipt], '#e': [...sessions] };
}

/** The count and the digest of those of the selected events that are stamped at or before `until`. */
export function tallyOf(
  selected: readonly Stamped[],
  until: number,
  sha256: (text: string) => string = sha256Hex,
): Pick<Claim, 'count' | 'digest'> {
  const ids = [...new Set(selected.filter(({ created_at }) => created_at <= until).map(({ id }) => id))];
  return { count: ids.length, digest: sha256(`${ids.sort().join('\n')}\n`) };
}

export function isTrueOf(
  claim: Claim,
  selected: readonly Stamped[],
  sha256?: (text: string) => string,
): boolean {
  const { count, digest } = tallyOf(selected, claim.until, sha256);
  return count === claim.count && digest === claim.digest;
}

/** It is dated by what it covers, so that every node of a cluster makes the same event. */
export function receiptTemplate(claim: Claim): EventTemplate {
  const tags = [
    ['e', claim.session, '', 'game_session'],
    ['timing_relay', claim.timingRelay],
    ['role', claim.role],
    ['until', String(claim.until)],
    ['count', String(claim.count)],
    ['digest', claim.digest],
    ...(claim.timerKey === undefined ? [] : [['timer_key', claim.timerKey]]),
    ...claim.gaps.map(({ kind, from, to }) => [kind, String(from), String(to)]),
  ];
  return { kind: Kind.receipt, created_at: claim.until, tags, content: '' };
}

function soleValue(event: NostrEvent, name: string): string | undefined {
  const [tag, another] = tagsNamed(event, name);
  return another ? undefined : tag?.[1];
}

function numberIn(text: string = ''): number | undefined {
  return /^(0|[1-9]\d{0,11})$/.test(text) ? Number(text) : undefined;
}

/** Nothing if one is malformed, since a receipt that is read without a gap would say more than its signer did. */
function gapsIn({ tags }: NostrEvent): Gap[] | undefined {
  const gaps: Gap[] = [];
  for (const [kind, ...times] of tags) {
    if (kind !== 'pause' && kind !== 'break') continue;
    const [from, to] = [numberIn(times[0]), numberIn(times[1])];
    if (from === undefined || to === undefined || from >= to || to > MAX_RECEIPT_TIME + 1) return undefined;
    if (gaps.push({ kind, from, to }) > MAX_LISTED_GAPS) return undefined;
  }
  return gaps;
}

/** For a receipt by the timer's key. A timer that signs as a mere witness says that it broke off, and not when. */
export function gapsOfTimer({ role, gaps, until }: Claim): Gap[] {
  return role === 'timer' ? gaps : [{ kind: 'break', from: 0, to: until + 1 }];
}

/** Nothing, if the event is no well-formed receipt. Its id and its signature are the caller's to check. */
export function readReceipt(event: NostrEvent): Receipt | undefined {
  if (event.kind !== Kind.receipt || tagsNamed(event, 'expiration').length > 0) return undefined;
  const [session, another] = marked(event, 'e', 'game_session');
  const [timingRelay, role, digest, timerKey] = ['timing_relay', 'role', 'digest', 'timer_key'].map((name) =>
    soleValue(event, name),
  );
  const [until, count] = ['until', 'count'].map((name) => numberIn(soleValue(event, name)));
  const gaps = gapsIn(event);
  if (!session || another || !timingRelay || (role !== 'timer' && role !== 'witness')) return undefined;
  if (until === undefined || until > MAX_RECEIPT_TIME || !count || !isHex64(digest) || !gaps)
    return undefined;
  const { id, pubkey: key } = event;
  return {
    id,
    key,
    session,
    timingRelay,
    role,
    until,
    count,
    digest,
    gaps,
    ...(isHex64(timerKey) && { timerKey }),
  };
}
