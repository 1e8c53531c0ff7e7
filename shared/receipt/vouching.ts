// Says who vouches for a game, and up to when. The command, the catalogue and a bundle all ask here.

import { npubEncode } from 'nostr-tools/nip19';
import { Failure } from '../failure.js';
import { counted, printable } from '../printable.js';
import type { SessionEvents } from '../session/events.js';
import type { Replay } from '../session/replay.js';
import { isTrueOf, type Receipt } from './format.js';
import { timingRelayOf } from './selection.js';

export const MAX_LISTED_LATER = 1000;

/** Never take either from the place that the events came from, unless that is the timing relay. */
export interface TrustedKeys {
  /** `self`, as read from the NIP-11 of the game's timing relay. */
  relay?: string;
  /** The keys that the reader has named. If there is one, no other key counts. */
  named?: readonly string[];
}

export interface CheckedReceipt extends Receipt {
  /** Its key is one that counts. */
  counts: boolean;
  /** The events at hand are those that it covers, no more and no fewer. */
  matches: boolean;
}

export interface Vouching {
  /**
   * `vouched`: a receipt that counts matches, and covers the canonical conclusion. `partial`: it ends before that.
   * `mismatch`: it does not match. `contradiction`: two of one key cannot both be true. `unknown-key`: none counts.
   */
  status: 'vouched' | 'partial' | 'mismatch' | 'contradiction' | 'unknown-key' | 'none';
  /** One line for people. */
  text: string;
  /** The receipt that vouches, if the status is `vouched` or `partial`. */
  by?: CheckedReceipt;
  /** The ids of the events after its time, oldest first, up to `MAX_LISTED_LATER`. */
  notVouchedFor: string[];
  /** The ids of two receipts that prove a loss or a lie. */
  contradiction?: [string, string];
  /** Latest first. */
  receipts: CheckedReceipt[];
}

type Conclusions = Pick<Replay, 'conclusions'>;
type Finding = Omit<Vouching, 'receipts' | 'notVouchedFor'> & Partial<Pick<Vouching, 'notVouchedFor'>>;

function timeOf({ until }: Receipt): string {
  return `${new Date(until * 1000).toISOString().slice(0, 19).replace('T', ' ')} UTC`;
}

function nameOf({ key }: Receipt, keys: TrustedKeys): string {
  return key === keys.relay ? `the timing relay (${npubEncode(key)})` : npubEncode(key);
}

/** A later receipt covers all that an earlier one does, and nothing more up to the earlier time. */
function contradicts(later: CheckedReceipt, earlier: CheckedReceipt): boolean {
  if (later.key !== earlier.key || later.until < earlier.until) return false;
  if (later.count < earlier.count || (later.matches && !earlier.matches)) return true;
  const mustAgree = later.until === earlier.until || later.count === earlier.count;
  return mustAgree && (later.digest !== earlier.digest || later.count !== earlier.count);
}

function findContradiction(counting: readonly CheckedReceipt[], keys: TrustedKeys): Finding | undefined {
  for (const later of counting) {
    const earlier = counting.find((other) => contradicts(later, other));
    if (!earlier) continue;
    const pair = `${earlier.id} and ${later.id}`;
    const text = `two receipts of ${nameOf(later, keys)} contradict each other, which proves a loss or a lie: ${pair}`;
    return { status: 'contradiction', text, contradiction: [earlier.id, later.id] };
  }
  return undefined;
}

function mismatchOf(receipt: CheckedReceipt, held: number, keys: TrustedKeys): Finding {
  const here = held === receipt.count ? 'these are not the same ones' : `here there are ${counted(held)}`;
  const claim = `it covers ${counted(receipt.count, 'event')} up to ${timeOf(receipt)}`;
  const text = `the events do not match the receipt of ${nameOf(receipt, keys)}: ${claim}, and ${here}`;
  return { status: 'mismatch', text };
}

function nobodyCounts(receipts: readonly CheckedReceipt[], keys: TrustedKeys, doubt?: string): Finding {
  const [first] = receipts;
  const why = doubt === undefined ? '' : ` (${printable(doubt, 300)})`;
  if (!first) return { status: 'none', text: `nobody vouches for this game: there is no receipt${why}` };
  const known = keys.named?.length ? 'a key that you named' : "known to be the timing relay's key";
  const signer = `its receipt is signed by ${npubEncode(first.key)}, which is not ${known}`;
  // Anyone can sign a receipt, so this proves nothing. But a file that was cut must not pass for want of a key.
  const warning = receipts.every(({ matches }) => matches)
    ? ''
    : '; a receipt that came with these events does not match them, so a move may be missing or added';
  const text = `nobody whom you trust vouches for this game: ${signer}${why}${warning}`;
  return { status: 'unknown-key', text };
}

function judge(
  { evidence }: SessionEvents,
  { conclusions }: Conclusions,
  receipts: readonly CheckedReceipt[],
  keys: TrustedKeys,
): Finding {
  const counting = receipts.filter(({ counts }) => counts);
  const contradiction = findContradiction(counting, keys);
  if (contradiction) return contradiction;
  const selected = evidence.selected.sorted();
  const closedAt = conclusions.find(({ canonical }) => canonical)?.at;
  const whole = counting.filter(
    ({ matches, until }) => matches && closedAt !== undefined && closedAt <= until,
  );
  // What a key says of the time after the conclusion cannot take back what it has said of the game.
  const broken = counting.find(({ matches, key }) => !matches && !whole.some((other) => other.key === key));
  if (broken)
    return mismatchOf(broken, selected.filter(({ created_at }) => created_at <= broken.until).length, keys);

  const by = whole.find(({ role }) => role === 'timer') ?? counting.find(({ matches }) => matches);
  if (!by) return nobodyCounts(receipts, keys, evidence.doubt);
  const later = selected.filter(({ created_at }) => created_at > by.until).map(({ id }) => id);
  const laterCount = later.length + evidence.selected.givenUp;
  const short = closedAt === undefined ? 'but for no verdict' : 'but not for its conclusion, which is later';
  const text =
    `${nameOf(by, keys)} vouches as ${by.role} for this game up to ${timeOf(by)}, ` +
    (whole.length > 0 ? 'with its conclusion' : short) +
    (laterCount > 0 ? `; ${counted(laterCount, 'later event is', 'later events are')} not vouched for` : '');
  const notVouchedFor = later.slice(0, MAX_LISTED_LATER);
  return { status: whole.length > 0 ? 'vouched' : 'partial', text, by, notVouchedFor };
}

/** Checks a game's receipts against its events. It does no I/O, so it may be asked again with other keys. */
export function vouchFor(events: SessionEvents, replayed: Conclusions, keys: TrustedKeys): Vouching {
  const { session, evidence } = events;
  const trusted = keys.named?.length ? keys.named : [keys.relay];
  const selected = evidence.selected.sorted();
  const isKnown = ({ until }: Receipt): boolean => until < evidence.selected.horizon();
  const receipts = evidence.receipts
    .filter(({ timingRelay }) => timingRelay === timingRelayOf(session))
    .map((receipt) => ({
      ...receipt,
      counts: trusted.includes(receipt.key),
      matches: isKnown(receipt) && isTrueOf(receipt, selected),
    }))
    .sort((a, b) => b.until - a.until || (a.id < b.id ? -1 : 1));
  return { notVouchedFor: [], ...judge(events, replayed, receipts, keys), receipts };
}

/**
 * Whether a verdict may be given at all. A broken receipt always forbids it. A reader who names a key also demands a
 * receipt that covers the conclusion: the canonical one, or a false one where there is no other. In that case
 * the moves may still end the game, and must then be covered too.
 */
export function allowsVerdict(
  { status, by }: Vouching,
  { conclusions, verdict, moves = [] }: Conclusions & Partial<Pick<Replay, 'verdict' | 'moves'>>,
  keys: TrustedKeys,
): boolean {
  if (status === 'mismatch' || status === 'contradiction') return false;
  if (status === 'vouched' || !keys.named?.length) return true;
  const [first] = conclusions;
  if (!by || !first || conclusions.some(({ canonical }) => canonical)) return false;
  return [first, ...(verdict ? moves : [])].every(({ at }) => at <= by.until);
}

/** What to throw for a replay's error. A backdated rival makes a true session look false, unless its receipt is asked. */
export function inLightOfReceipts(error: unknown, events: SessionEvents, keys: TrustedKeys): unknown {
  if (!(error instanceof Failure) || error.kind !== 'failed') return error;
  const vouching = vouchFor(events, { conclusions: [] }, keys);
  const isProven = vouching.receipts.some(({ counts, matches }) => counts && matches);
  return isProven || allowsVerdict(vouching, { conclusions: [] }, keys)
    ? error
    : new Failure('unavailable', vouching.text);
}
