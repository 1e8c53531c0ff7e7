// Work that is done for many events at once, before the reader of each game comes to ask for it.

import type { NostrEvent } from '../../shared/nostr/event.js';
import { checkAuthenticity, type SignatureCheck } from '../../shared/nostr/signature.js';
import type { EventSource, Unreadable } from '../../shared/session/source.js';
import { marked } from '../../shared/session/tags.js';

const SIGNATURES_AHEAD = 128;
const IDS_PER_QUERY = 250;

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

/** Spares each game two of its five queries. Whatever is not found sound here is asked for again by its own game. */
export async function withFoundings(
  sessions: readonly NostrEvent[],
  source: EventSource,
  check: SignatureCheck,
): Promise<EventSource> {
  const held = new Map<string, NostrEvent>();
  const hold = async (found: NostrEvent | Unreadable): Promise<void> => {
    if (!('reason' in found) && !(await checkAuthenticity(found, check))) held.set(found.id, found);
  };
  await Promise.all(sessions.map(hold));
  const ids = sessions.flatMap(
    (session) => marked(session, 'e', 'direct_challenge')[0] ?? marked(session, 'e', 'pairing')[0] ?? [],
  );
  while (ids.length > 0) await source({ ids: ids.splice(0, IDS_PER_QUERY) }, hold).catch(() => {});
  return (filter, take) => {
    const event = filter.ids?.length === 1 && held.get(filter.ids[0] as string);
    return event ? take(event) : source(filter, take);
  };
}
