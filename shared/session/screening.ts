// Finds the first true conclusion among thousands, with a few questions for each move of the game.

import type { Conclusion, Verdict } from '../module/abi.js';
import { oldestFirst } from './earliest.js';
import { Contradiction, isSameVerdict, type Referee } from './referee.js';

/**
 * For one player's conclusions between two moves, oldest first. Only a clock that runs out can change their
 * verdict, and it never changes back. So where two get the same verdict, all between them do.
 */
async function firstTrueOf(referee: Referee, run: readonly Conclusion[]): Promise<Conclusion | undefined> {
  const known = new Map<number, Verdict | null>();
  const verdictFor = async (index: number): Promise<Verdict | null> => {
    const { signer, created_at: at } = run[index] as Conclusion;
    if (!known.has(at)) known.set(at, await referee.verdictAt(referee.seatOf(signer), at));
    return known.get(at) ?? null;
  };
  const search = async (from: number, to: number): Promise<Conclusion | undefined> => {
    const verdict = await verdictFor(from);
    if (isSameVerdict(verdict, await verdictFor(to))) {
      return run.slice(from, to + 1).find((conclusion) => isSameVerdict(conclusion, verdict));
    }
    const middle = (from + to) >> 1;
    return (await search(from, middle)) ?? search(middle + 1, to);
  };
  return run.length > 0 ? search(0, run.length - 1) : undefined;
}

/**
 * The earliest of `conclusions` (oldest first) that agrees with the moves that count. The module sees those moves
 * alone, since the plies that it passed over have no say. The caller checks the result against all plies.
 */
export async function firstTrueConclusion(
  referee: Referee,
  conclusions: readonly Conclusion[],
): Promise<Conclusion | undefined> {
  const cutoff = Math.min(conclusions.at(-1)?.created_at ?? -1, referee.reach);
  if (cutoff < 0) return undefined;
  const { chain, end } = await referee.naturalState(cutoff);
  const counted = new Set(chain.map(({ id }) => id));
  const moves = referee.plies.filter(({ id }) => counted.has(id));
  if (moves.length !== chain.length) throw new Contradiction();

  const brief = referee.over(moves);
  const ending = 'terminal' in end ? Number.POSITIVE_INFINITY : cutoff + 1;
  let next = 0;
  for (const before of [...moves.map(({ created_at }) => created_at), ending]) {
    const from = next;
    while ((conclusions[next]?.created_at ?? before) < before) next++;
    const between = conclusions.slice(from, next);
    const found: Conclusion[] = [];
    for (const signer of new Set(between.map((conclusion) => conclusion.signer))) {
      const own = between.filter((conclusion) => conclusion.signer === signer);
      const first = await firstTrueOf(brief, own);
      if (first) found.push(first);
    }
    if (found.length > 0) return found.sort(oldestFirst)[0];
  }
  return undefined;
}
