// Work that is done for many events at once, before the reader of each game comes to ask for it.

import { Failure } from '../../shared/failure.js';
import { isHex64 } from '../../shared/hex.js';
import { type NostrEvent, tagValues, weightOf } from '../../shared/nostr/event.js';
import { filterOf, matchesFilter, type WireFilter } from '../../shared/nostr/filter.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { checkAuthenticity, type SignatureCheck } from '../../shared/nostr/signature.js';
import { parentOf } from '../../shared/receipt/selection.js';
import { Damaged, type EventSource, type Unreadable } from '../../shared/session/source.js';

const SIGNATURES_AHEAD = 128;
const IDS_PER_QUERY = 125;
/** Of one query for many games. A flood on one of them is left to that game's own reader. */
const MAX_BYTES_AHEAD = 2 * 1024 * 1024;

/** A game's reader waits for each signature in turn. This starts the checks as the events come. */
export function checkingAhead(
  source: EventSource,
  checkSignature: SignatureCheck,
): [EventSource, SignatureCheck] {
  const begun = new WeakMap<NostrEvent, ReturnType<SignatureCheck>>();
  const check: SignatureCheck = (event) => {
    const answer = begun.get(event) ?? checkSignature(event);
    begun.set(event, answer);
    return answer;
  };
  const ahead: EventSource = async (filter, take) => {
    const held: (NostrEvent | Unreadable)[] = [];
    const handOn = async (): Promise<void> => {
      const events = held.filter((found): found is NostrEvent => !('reason' in found));
      await Promise.all(events.map(check));
      for (const found of held.splice(0)) await take(found);
    };
    await source(filter, async (found) => {
      if (held.push(found) === SIGNATURES_AHEAD) await handOn();
    });
    await handOn();
  };
  return [ahead, check];
}

/** All that matches, or nothing if any of it is in doubt. */
async function soundMatches(
  wire: WireFilter,
  source: EventSource,
  check: SignatureCheck,
): Promise<NostrEvent[] | undefined> {
  const filter = filterOf(wire);
  const events: NostrEvent[] = [];
  let bytes = 0;
  try {
    await source(wire, async (found) => {
      if ('reason' in found || !matchesFilter(filter, found) || (await checkAuthenticity(found, check)))
        throw new Damaged('an event is not sound');
      bytes += weightOf(found);
      if (bytes > MAX_BYTES_AHEAD) throw new Failure('unavailable', 'too much to read ahead');
      events.push(found);
    });
    return events;
  } catch {
    return undefined;
  }
}

/**
 * Spares each game four of its five queries: those for its session, its founding, its receipts and its rivals.
 * Whatever is not found sound here is asked for again by its own game.
 */
export async function readingAhead(
  sessions: readonly NostrEvent[],
  source: EventSource,
  check: SignatureCheck,
): Promise<EventSource> {
  const byId = new Map<string, NostrEvent>();
  /** By a kind and an id: all the events of that kind that name it. */
  const naming = new Map<string, NostrEvent[]>();
  const readNaming = async (kind: number, ids: string[]): Promise<void> => {
    const events = await soundMatches({ kinds: [kind], '#e': ids }, source, check);
    if (!events) return;
    const lists = new Map(ids.map((id): [string, NostrEvent[]] => [id, []]));
    for (const event of events) for (const id of new Set(tagValues(event, 'e'))) lists.get(id)?.push(event);
    for (const [id, list] of lists) naming.set(`${kind} ${id}`, list);
  };
  const readFor = async (some: readonly NostrEvent[]): Promise<void> => {
    const faults = await Promise.all(some.map((session) => checkAuthenticity(session, check)));
    const sound = some.filter((_, index) => !faults[index]);
    const foundings = sound.flatMap((session) => parentOf(session) ?? []).filter(isHex64);
    if (foundings.length === 0) return;
    const [found = []] = await Promise.all([
      soundMatches({ ids: foundings }, source, check),
      readNaming(Kind.gameSession, foundings),
      readNaming(
        Kind.receipt,
        sound.map(({ id }) => id),
      ),
    ]);
    for (const event of [...sound, ...found]) byId.set(event.id, event);
  };
  for (let at = 0; at < sessions.length; at += IDS_PER_QUERY)
    await readFor(sessions.slice(at, at + IDS_PER_QUERY));

  // Most games ask for the retirements of the same few keys.
  const asked = new Map<string, Promise<NostrEvent[] | undefined>>();
  const askOnce = (wire: WireFilter): Promise<NostrEvent[] | undefined> => {
    const text = JSON.stringify(wire);
    const answer = asked.get(text) ?? soundMatches(wire, source, check);
    asked.set(text, answer);
    return answer;
  };
  // A list of several kinds or ids makes a key that is not there.
  return async (wire, take) => {
    const event = byId.get(`${wire.ids}`);
    const known = event
      ? [event]
      : wire['#t']
        ? await askOnce(wire)
        : naming.get(`${wire.kinds} ${wire['#e']}`);
    if (!known) return source(wire, take);
    const filter = filterOf(wire);
    for (const one of known) if (matchesFilter(filter, one)) await take(one);
  };
}
