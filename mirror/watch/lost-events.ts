// Finds the Rule Systems and games that a source has lost. That a pass has not met an event proves nothing, since a list
// may be cut. It is lost only if the source, asked for it by id, answers in full and has nothing.

import { setImmediate as nextTurn } from 'node:timers/promises';
import { ClosedFailure } from '../../client/network/relay/client.js';
import { findStoredEvent, storedEvents } from '../../relay/store/queries.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { counted } from '../../shared/printable.js';
import { isCovered, parentOf } from '../../shared/receipt/selection.js';
import { type FoundedSession, gatherTerms, NoGame } from '../../shared/session/events.js';
import { PLAY_KINDS } from '../games/play.js';
import { inPortions } from '../selection.js';
import { saysWithheld } from '../source/read.js';
import type { Source } from '../source/source.js';
import { readSourceRecord, type SourceFinding } from './alarms.js';
import { enterWithheld, withheldRuleSystems } from './withheld.js';

/** A Rule System or a game's session, with those of its events that the pass has not met. */
type Suspect = [id: string, events: string[]];
type What = 'ruleSystem' | 'game';

const ITEM_OF = { ruleSystem: 'ruleSystems', game: 'sessionEvents' } as const;
/** Of the games that one founding has led to, or one Open Challenge. */
const MAX_FOUNDED = 100;
const MAX_NAMED_EVENTS = 128;

/** Gives those of the ids that the source does not have, or else why that is not known. */
async function askByIds({ relay, watch }: Source, what: What, ids: string[]): Promise<string[] | string> {
  const absent: string[] = [];
  for (const some of inPortions(ids)) {
    const rest = new Set(some);
    // Until an answer is empty, since any other may have been capped.
    while (rest.size > 0) {
      const { events, discarded, hint } = await relay.query({ ids: [...rest], limit: rest.size });
      for (const { id } of events) if (rest.delete(id)) watch.see(ITEM_OF[what], id);
      if (events.length > 0) continue;
      if (discarded.length > 0 || hint === 'more' || relay.hidesEvents) return 'its answer is not whole';
      break;
    }
    absent.push(...rest);
  }
  return absent;
}

/** Halving finds the suspect that a refusal is about, and lets the others be judged. `withheld` gets it, if that is why. */
async function absentOf(
  source: Source,
  what: What,
  suspects: Suspect[],
  withheld: Set<string>,
): Promise<string[]> {
  let answer: string[] | string;
  try {
    // A relay may say that it withholds a game only when it is asked for that game's moves.
    if (what === 'game')
      await source.relay.query({ kinds: PLAY_KINDS, '#e': suspects.map(([id]) => id), limit: 1 });
    answer = await askByIds(source, what, [...new Set(suspects.flatMap(([, events]) => events))]);
  } catch (error) {
    if (!(error instanceof ClosedFailure)) throw error;
    if (suspects.length === 1 && saysWithheld(error)) {
      for (const [id] of suspects) withheld.add(id);
      return [];
    }
    answer = error.reason;
  }
  if (typeof answer !== 'string') return answer;
  if (suspects.length === 1) {
    source.ledger.doubt(source.address, `whether it still has ${suspects[0]?.[0]} is not known: ${answer}`);
    return [];
  }
  const absent: string[][] = [];
  for (const half of inPortions(suspects, Math.ceil(suspects.length / 2)))
    absent.push(await absentOf(source, what, half, withheld));
  return absent.flat();
}

/** `withheld` are the suspects that the source is known to withhold. It gets those of which that turns out. */
async function judge(
  source: Source,
  what: What,
  suspects: Suspect[],
  withheld: Set<string>,
  reasonFor: (id: string, lost: string[]) => string,
): Promise<void> {
  const { watch, store, address } = source;
  const { alarms = [] } = (await readSourceRecord(store.log, address)) ?? {};
  // What was lost stays so until it is seen again, whatever the source answers meanwhile.
  const absent = new Set(alarms.flatMap((alarm) => (alarm.what === what && alarm.events) || []));
  for (const some of inPortions(suspects.filter(([id]) => !withheld.has(id)))) {
    const fresh = (await absentOf(source, what, some, withheld)).filter((id) => !absent.has(id));
    if (what === 'ruleSystem') for (const id of await withheldRuleSystems(source, fresh)) withheld.add(id);
    for (const id of fresh) if (!withheld.has(id)) absent.add(id);
  }
  await enterWithheld(
    source,
    what,
    suspects.flatMap(([id]) => (withheld.has(id) ? id : [])),
  );
  if (suspects.length + absent.size === 0) return;
  const unseen = new Set(watch.shown[ITEM_OF[what]].notAddedAgain());
  const findings = suspects.flatMap(([id, ids]): SourceFinding[] => {
    const events = ids.filter((one) => absent.has(one) && unseen.has(one));
    if (events.length === 0) return [];
    const reason = reasonFor(id, events.sort());
    return [{ what, id, reason, events: events.slice(0, MAX_NAMED_EVENTS), count: events.length }];
  });
  await watch.enter(findings, (alarm) => alarm.what === what && !alarm.events?.some((id) => unseen.has(id)));
}

/** Call it once a pass has read the source's Rule Systems. */
export function watchRuleSystems(source: Source): Promise<void> {
  const suspects = source.watch.shown.ruleSystems.notAddedAgain().map((id): Suspect => [id, [id]]);
  return judge(source, 'ruleSystem', suspects, new Set(), () => 'the source no longer serves it');
}

/** By session. A relay may drop a challenge that nobody took up, and whatever else is no part of a game. */
async function byGame({ store: { log } }: Source, ids: readonly string[]): Promise<Suspect[]> {
  const games = new Map<string, { terms?: FoundedSession; foundings: string[]; events: Set<string> }>();
  const gameOf = async (id: string): Promise<NonNullable<ReturnType<typeof games.get>>> => {
    const game = games.get(id) ?? { foundings: [] as string[], events: new Set<string>() };
    if (games.has(id)) return game;
    games.set(id, game);
    await nextTurn();
    const session = await findStoredEvent(log, id);
    if (session?.kind !== Kind.gameSession) return game;
    const find = (founding: string): Promise<NostrEvent | undefined> => {
      game.foundings.push(founding);
      return findStoredEvent(log, founding);
    };
    const terms = await gatherTerms(session, find).catch((error: unknown) => {
      if (!(error instanceof NoGame)) throw error;
    });
    return Object.assign(game, { terms });
  };
  const sessionsOf = async (event: NostrEvent): Promise<string[]> => {
    if (event.kind === Kind.gameSession) return [event.id];
    if (PLAY_KINDS.includes(event.kind)) return [parentOf(event) ?? []].flat();
    const kinds = event.kind === Kind.openChallenge ? [Kind.pairing] : [Kind.gameSession];
    const sessions: string[] = [];
    for await (const next of storedEvents(log, { kinds, '#e': [event.id], limit: MAX_FOUNDED }))
      sessions.push(...(await sessionsOf(next)));
    return sessions;
  };
  for (const some of inPortions(ids)) {
    for await (const event of storedEvents(log, { ids: some })) {
      for (const session of await sessionsOf(event)) {
        const { terms, foundings, events } = await gameOf(session);
        if (terms && (foundings.includes(event.id) || isCovered(event, terms))) events.add(event.id);
      }
    }
  }
  return [...games].flatMap(([id, { events }]): Suspect[] => (events.size > 0 ? [[id, [...events]]] : []));
}

/** Call it once a pass has read the source's games. */
export async function watchSourceGames(source: Source): Promise<void> {
  const withheld = new Set((await source.timing()).withheld);
  const suspects = await byGame(source, source.watch.shown.sessionEvents.notAddedAgain());
  await judge(source, 'game', suspects, withheld, (id, lost) =>
    lost.includes(id)
      ? `the source has lost it (${counted(lost.length, 'event')})`
      : `the source has lost ${lost.length > 1 ? `${lost.length} of its events, such as` : 'its event'} ${lost[0]}`,
  );
  // A game that is held may have gone on since it was copied.
  for (const id of withheld) source.ledger.withheld.add(id);
}
