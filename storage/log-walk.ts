// Reads the whole event log, and tells what a record holds even if it is damaged.

import { CLUB_KINDS } from '../relay/store/clubs.js';
import { DamagedEvent } from '../relay/store/damaged-event.js';
import { type LogReader, MAX_SINCE_BYTES, type StoredEvent } from '../relay/store/event-log.js';
import { hasTrueId } from '../relay/true-id.js';
import { parseJson } from '../shared/json.js';
import { type NostrEvent, parseEvent } from '../shared/nostr/event.js';
import { Refusal } from '../shared/nostr/refusal.js';
import { retentionOf } from '../shared/nostr/retention.js';
import { type SignatureCheck, WRONG_ID, WRONG_SIGNATURE } from '../shared/nostr/signature.js';

const EVENTS_PER_PAGE = 1000;

export interface WalkOptions {
  /** The walk begins behind this record. */
  after?: number;
  eventsPerPage?: number;
  /** Hears of each damaged record, and the walk goes on. Without it the first one throws. */
  onDamaged?(damage: DamagedEvent): void;
}

/**
 * The whole log in the order of its commits, up to the instant of the last page. Stopping at a head taken
 * beforehand would lose an event that is replaced before its turn: its new version lies beyond that head.
 */
export async function* walkLog(
  log: LogReader,
  { after = 0, eventsPerPage = EVENTS_PER_PAGE, onDamaged }: WalkOptions = {},
): AsyncGenerator<StoredEvent[]> {
  for (let seq = after; ; ) {
    const head = await log.head();
    let page: StoredEvent[];
    try {
      page = await log.since(seq, eventsPerPage);
    } catch (error) {
      if (!(error instanceof DamagedEvent && onDamaged && error.seq > seq)) throw error;
      onDamaged(error);
      seq = error.seq;
      continue;
    }
    if (page.length === 0) return;
    yield page;
    seq = page.at(-1)?.seq ?? seq;
    const bytes = page.reduce((sum, { json }) => sum + Buffer.byteLength(json), 0);
    // A page that no limit cut short reached the end. A busy log might never give an empty one.
    if (seq >= head && page.length < eventsPerPage && bytes < MAX_SINCE_BYTES) return;
  }
}

/** One record on each line. Only a damaged record holds a line end, and it must not spoil its neighbours. */
export function linesOf(page: readonly StoredEvent[]): string {
  return page.map(({ json }) => `${json.replaceAll('\n', ' ')}\n`).join('');
}

/** The event in a record, or what is damaged. No policy applies: what a store once took, it may hold. */
export async function authenticate(
  json: string,
  checkSignature: SignatureCheck,
): Promise<NostrEvent | string> {
  const value = parseJson(json);
  if (value === undefined) return 'it is not valid JSON';
  const event = parseEvent(value);
  if (event instanceof Refusal) return event.reason;
  if (!hasTrueId(event)) return WRONG_ID.reason;
  return (await checkSignature(event)) ? event : WRONG_SIGNATURE.reason;
}

/** The id that a record still shows, even if it is damaged. Inside a string, the quotes would be escaped. */
export function idOfRecord(json: string): string | undefined {
  return /"id":"([0-9a-f]{64})"/.exec(json)?.[1];
}

export function nameOfRecord(json: string): string {
  const id = idOfRecord(json);
  return id === undefined ? 'an event with no readable id' : `event ${id}`;
}

/** Tells without parsing the record. What one of `clubs` has rated or validated counts too. */
export function isPermanentRecord(
  json: string,
  sessionKinds: ReadonlySet<number>,
  clubs?: ReadonlySet<string>,
): boolean {
  const kind = Number(/"kind":(\d+)/.exec(json)?.[1]);
  if (CLUB_KINDS.includes(kind) && clubs?.has(/"pubkey":"(\w+)"/.exec(json)?.[1] ?? '')) return true;
  return retentionOf(kind, sessionKinds) === 'permanent';
}
