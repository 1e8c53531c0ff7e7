// Replays a relay's games under the module that they were played with, and under its revision.

import { isDeepStrictEqual } from 'node:util';
import { attempt } from '../../client/network/attempt.js';
import type { VerifyOptions } from '../../client/rules/check.js';
import { type Games, withGamesOn } from '../../games/replay/games.js';
import { loadSignatureCheck } from '../../games/replay/sources.js';
import { unixSeconds } from '../../shared/clock.js';
import { Failure } from '../../shared/failure.js';
import type { Verdict } from '../../shared/module/abi.js';
import { type NostrEvent, tagValue } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { checkAuthenticity, type SignatureCheck } from '../../shared/nostr/signature.js';
import { gatherSession } from '../../shared/session/events.js';
import { type Replay, replaySession } from '../../shared/session/replay.js';
import type { Versions } from './revision.js';

/** Anyone can publish a Rule System for a module, and a relay takes only so many values in a filter. */
const MAX_RULE_SYSTEMS = 100;

export type Ending =
  | { verdict: Verdict | null; plies: number; outcome: 'confirmed' | 'disputed' | 'unconcluded' }
  /** Why the session is no game under the revision. */
  | { unplayable: string };

export interface RelayComparison {
  relay: string;
  /** Those that were replayed under both. */
  games: number;
  differing: { id: string; old: Ending; new: Ending }[];
  unchecked: { id: string; reason: string }[];
  /** Why the relay may hold more games. */
  unknown?: string;
}

interface OldRules {
  id?: string;
  digest: string;
}

async function ruleSystemsOf({ source }: Games, digest: string, check: SignatureCheck): Promise<string[]> {
  const ids = new Set<string>();
  await source({ kinds: [Kind.ruleSystem], '#x': [digest] }, async (found) => {
    if ('reason' in found || tagValue(found, 'x') !== digest || (await checkAuthenticity(found, check)))
      return;
    if (ids.add(found.id).size <= MAX_RULE_SYSTEMS) return;
    throw new Failure(
      'unavailable',
      `over ${MAX_RULE_SYSTEMS} Rule Systems name the old module; give one's id`,
    );
  });
  if (ids.size > 0) return [...ids];
  throw new Failure('unavailable', 'it holds no Rule System of the old module; give its id, if it has one');
}

/** Two modules are compared on the same events, so whether those are the whole game plays no part. */
function endingOf({ verdict, moves, conclusions }: Replay): Ending {
  const agreed = conclusions.length > 0 ? 'confirmed' : 'unconcluded';
  return {
    verdict,
    plies: moves.length,
    outcome: conclusions.every(({ agrees, overtaken }) => agrees || overtaken) ? agreed : 'disputed',
  };
}

async function compareAll(
  result: RelayComparison,
  games: Games,
  old: OldRules,
  hosts: Versions,
): Promise<void> {
  const check = await loadSignatureCheck();
  const rules = old.id === undefined ? await ruleSystemsOf(games, old.digest, check) : [old.id];
  const now = unixSeconds();
  const compare = async (id: string): Promise<void> => {
    const events = await gatherSession(id, games.source, check);
    if (!rules.includes(events.session.rules)) return;
    const before = endingOf(await replaySession(hosts.old, events, now));
    const replayed = await attempt(replaySession(hosts.new, events, now));
    if (replayed instanceof Failure && replayed.kind !== 'failed') throw replayed;
    const after = replayed instanceof Failure ? { unplayable: replayed.message } : endingOf(replayed);
    result.games++;
    if (!isDeepStrictEqual(before, after)) result.differing.push({ id, old: before, new: after });
  };
  const comparePage = async (sessions: NostrEvent[]): Promise<void> => {
    for (const id of new Set(sessions.map((session) => session.id))) {
      const failure = await attempt(compare(id));
      // A session that does not conform was never a game.
      if (failure && failure.kind !== 'failed') result.unchecked.push({ id, reason: failure.message });
    }
  };
  await games.pages(comparePage, { rules });
}

/** The games are those of the old Rule System, or without an id those of every Rule System of the old module. */
export async function compareOnRelay(
  relay: string,
  old: OldRules,
  hosts: Versions,
  { timeoutMs }: Pick<VerifyOptions, 'timeoutMs'>,
): Promise<RelayComparison> {
  const result: RelayComparison = { relay, games: 0, differing: [], unchecked: [] };
  const failure = await attempt(
    withGamesOn(relay, { timeoutMs }, (games) => compareAll(result, games, old, hosts)),
  );
  for (const list of [result.differing, result.unchecked]) list.sort((a, b) => a.id.localeCompare(b.id));
  return failure ? { ...result, unknown: failure.message } : result;
}
