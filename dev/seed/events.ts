// Signs the Rule Systems and the finished game that a fresh store starts with.

import { hash } from 'node:crypto';
import {
  EXAMPLE_GAME,
  EXAMPLE_MOVES,
  EXAMPLE_POSITION,
  EXAMPLE_VARIANT,
  EXAMPLE_VERDICT,
} from '../../client/rules/example-game.js';
import { DEFAULT_HOST, DEFAULT_PORT } from '../../server/options.js';
import { KERNEL_ABI, type Period } from '../../shared/module/abi.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { DEFAULT_MIN_POW_BITS as BITS } from '../../shared/nostr/proof-of-work.js';
import {
  draftConclusion,
  draftDirectChallenge,
  draftGameSession,
  draftPly,
  turnAfter,
} from '../../shared/session/drafts.js';
import type { DevAccounts } from '../accounts.js';
import { signAs } from '../accounts.js';

/** The start of 2026. Nothing in a seeded Rule System depends on the run, so its id is the same on each. */
const SEED_TIME = 1_767_225_600;
const SECONDS_PER_MOVE = 5;
const TIME_CONTROL: Period = [300, 3, null];

export interface Timer {
  timingRelay: string;
  timingKey: string;
}

export function ruleSystemEvent(
  [publisher]: DevAccounts,
  module: Uint8Array,
  game: string,
): Promise<NostrEvent> {
  const digest = hash('sha256', module);
  const tags = [
    ['game', game],
    ['x', digest],
    ['abi', KERNEL_ABI],
    ['url', `http://${DEFAULT_HOST}:${DEFAULT_PORT}/${digest}.wasm`],
    ['m', 'application/wasm'],
    ['size', String(module.length)],
  ];
  const content = `${game}, seeded by rulekeep dev`;
  return signAs(publisher, { kind: Kind.ruleSystem, created_at: SEED_TIME, tags, content }, BITS);
}

/** The example game between the first two accounts, from its challenge to its conclusion. */
export async function finishedGame(
  [first, second]: DevAccounts,
  rules: string,
  { timingRelay, timingKey }: Timer,
): Promise<{ session: NostrEvent; events: NostrEvent[] }> {
  const timeOf = (turn: number): number => SEED_TIME + (turn + 1) * SECONDS_PER_MOVE;
  const terms = { game: EXAMPLE_GAME, rules, timingRelay, timingKey, timeControl: [TIME_CONTROL] };
  const offer = draftDirectChallenge({
    ...terms,
    opponent: second.pubkey,
    seat: 'first',
    createdAt: SEED_TIME,
  });
  const challenge = await signAs(first, offer, BITS);
  const opening = { position: EXAMPLE_POSITION, variant: EXAMPLE_VARIANT, timingKey, createdAt: timeOf(0) };
  const session = await signAs(second, draftGameSession(challenge, opening), 0);
  const plies = EXAMPLE_MOVES.map((move, index) => {
    const turn = turnAfter(index);
    return signAs(
      { first, second }[turn.seat],
      draftPly(session, { ...turn, move, createdAt: timeOf(index + 1) }),
      BITS,
    );
  });
  const ending = draftConclusion(session, { verdict: EXAMPLE_VERDICT, createdAt: timeOf(plies.length + 1) });
  return {
    session,
    events: [challenge, session, ...(await Promise.all([...plies, signAs(first, ending, BITS)]))],
  };
}
