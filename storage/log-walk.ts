import { type EventLog, MAX_SINCE_BYTES, type StoredEvent } from '../relay/store/event-log.js';
import { hasTrueId } from '../relay/write/admission.js';
import { parseJson } from '../shared/json.js';
import { type NostrEvent, parseEvent } from '../shared/nostr/event.js';
import { Refusal } from '../shared/nostr/refusal.js';
import { type SignatureCheck, WRONG_ID, WRONG_SIGNATURE } from '../shared/nostr/signature.js';

const EVENTS_PER_PAGE = 1000;

/**
 * The whole log in the order of its commits, up to the instant of the last page. Stopping at a head taken
 * beforehand would lose an event that is replaced before its turn: its new version lies beyond that head.
 */
export async function* walkLog(log: EventLog): AsyncGenerator<StoredEvent[]> {
  for (let seq = 0; ; ) {
    const page = await log.since(seq, EVENTS_PER_PAGE);
    if (page.length > 0) yield page;
    const bytes = page.reduce((sum, { json }) => sum + Buffer.byteLength(json), 0);
    // A page that no limit cut short reached the end. A busy log might never give an empty one.
    if (page.length < EVENTS_PER_PAGE && bytes < MAX_SINCE_BYTES) return;
    seq = page.at(-1)?.seq ?? seq;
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

/** Names a damaged record by the id that it still shows. */
export function nameOfRecord(json: string): string {
  const id = /"id":"([0-9a-f]{64})"/.exec(json)?.[1];
  return id === undefined ? 'an event with no readable id' : `event ${id}`;
}
