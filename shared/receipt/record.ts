// Holds a game's events against its receipts, and says who vouches for them and up to when. It needs no module.

import { npubEncode } from 'nostr-tools/nip19';
import { counted, printable, utcText } from '../printable.js';
import { isTrueOf, type Receipt, type Stamped } from './format.js';

export const MAX_LISTED_LATER = 1000;

export interface CheckedReceipt extends Receipt {
  /** Its key is one that counts. */
  counts: boolean;
  /** Its key has signed its own end, and so does not count. */
  retired?: true;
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

export interface RecordAtHand {
  /** Authentic, and of this game and its timing relay. */
  receipts: readonly Receipt[];
  /** The events that `isSelected`, well formed or not, oldest first. */
  selected: readonly Stamped[];
  /** Where memory has kept later events out of `selected`: the first second that lacks one. */
  horizon?: number;
  /** The keys whose receipts count. */
  keys: readonly string[];
  /** Those that do not, even if they are among `keys`. */
  retired?: readonly string[];
  /** The stamp of the canonical conclusion, if it is known. */
  closedAt?: number;
  /** Why there may be more receipts than these. */
  doubt?: string;
}

type Finding = Omit<Vouching, 'receipts' | 'notVouchedFor'> & Partial<Pick<Vouching, 'notVouchedFor'>>;

/** A receipt that counts shows that these events are not the game. */
export function isRefuted({ status }: Vouching): boolean {
  return status === 'mismatch' || status === 'contradiction';
}

/** A later receipt covers all that an earlier one does, and nothing more up to the earlier time. */
function contradicts(later: CheckedReceipt, earlier: CheckedReceipt): boolean {
  if (later.key !== earlier.key || later.until < earlier.until) return false;
  if (later.count < earlier.count || (later.matches && !earlier.matches)) return true;
  const mustAgree = later.until === earlier.until || later.count === earlier.count;
  return mustAgree && (later.digest !== earlier.digest || later.count !== earlier.count);
}

/** A loser can go on sending until a restore loses some of it. A break after the conclusion owns up to that. */
function isLossAfter(closedAt: number, later: Receipt, earlier: Receipt): boolean {
  return later.gaps.some(({ kind, from }) => kind === 'break' && closedAt < from && from <= earlier.until);
}

function findContradiction(
  counting: readonly CheckedReceipt[],
  closedAt: number = Number.POSITIVE_INFINITY,
): Finding | undefined {
  for (const later of counting) {
    const earlier = counting.find(
      (other) => contradicts(later, other) && !isLossAfter(closedAt, later, other),
    );
    if (!earlier) continue;
    const pair = `${earlier.id} and ${later.id}`;
    const text = `two receipts of ${npubEncode(later.key)} contradict each other, which proves a loss or a lie: ${pair}`;
    return { status: 'contradiction', text, contradiction: [earlier.id, later.id] };
  }
  return undefined;
}

function mismatchOf({ key, count, until }: Receipt, selected: readonly Stamped[]): Finding {
  const held = selected.filter(({ created_at }) => created_at <= until).length;
  const here = held === count ? 'these are not the same ones' : `here there are ${counted(held)}`;
  const claim = `it covers ${counted(count, 'event')} up to ${utcText(until)}`;
  const text = `the events do not match the receipt of ${npubEncode(key)}: ${claim}, and ${here}`;
  return { status: 'mismatch', text };
}

function nobodyCounts(receipts: readonly CheckedReceipt[], doubt?: string): Finding {
  const [first] = receipts;
  const why = doubt === undefined ? '' : ` (${printable(doubt, 300)})`;
  if (!first) return { status: 'none', text: `nobody vouches for this game: there is no receipt${why}` };
  // Anyone can sign a receipt, so this proves nothing.
  const warning = receipts.every(({ matches }) => matches)
    ? ''
    : '; a receipt that came with these events does not match them, so a move may be missing or added';
  const ended = receipts.find(({ retired }) => retired);
  const signer = ended
    ? `the key ${npubEncode(ended.key)} has been retired, so its receipts no longer count`
    : `its receipt is signed by ${npubEncode(first.key)}`;
  return {
    status: 'unknown-key',
    text: `nobody whom you trust vouches for this game: ${signer}${why}${warning}`,
  };
}

function find({ selected, closedAt, doubt }: RecordAtHand, receipts: readonly CheckedReceipt[]): Finding {
  const counting = receipts.filter(({ counts }) => counts);
  const contradiction = findContradiction(counting, closedAt);
  if (contradiction) return contradiction;
  const whole = counting.filter(
    ({ matches, until }) => matches && closedAt !== undefined && closedAt <= until,
  );
  // What a key says of the time after the conclusion cannot take back what it has said of the game.
  const broken = counting.find(({ matches, key }) => !matches && !whole.some((other) => other.key === key));
  if (broken) return mismatchOf(broken, selected);

  const by = whole.find(({ role }) => role === 'timer') ?? counting.find(({ matches }) => matches);
  if (!by) return nobodyCounts(receipts, doubt);
  const later = selected.filter(({ created_at }) => created_at > by.until).map(({ id }) => id);
  const short = closedAt === undefined ? '' : ', but not for its conclusion, which is later';
  const text =
    `${npubEncode(by.key)} vouches as ${by.role} for this game up to ${utcText(by.until)}` +
    (whole.length > 0 ? ', with its conclusion' : short) +
    (later.length > 0
      ? `; ${counted(later.length, 'later event is', 'later events are')} not vouched for`
      : '');
  const notVouchedFor = later.slice(0, MAX_LISTED_LATER);
  return { status: whole.length > 0 ? 'vouched' : 'partial', text, by, notVouchedFor };
}

export function checkRecord(record: RecordAtHand): Vouching {
  const receipts = record.receipts
    .map((receipt) => ({
      ...receipt,
      counts: record.keys.includes(receipt.key) && !record.retired?.includes(receipt.key),
      ...(record.retired?.includes(receipt.key) && { retired: true as const }),
      matches:
        receipt.until < (record.horizon ?? Number.POSITIVE_INFINITY) && isTrueOf(receipt, record.selected),
    }))
    .sort((a, b) => b.until - a.until || (a.id < b.id ? -1 : 1));
  return { notVouchedFor: [], ...find(record, receipts), receipts };
}
