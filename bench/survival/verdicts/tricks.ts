// What a hostile player and a stranger send to the relay.
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { receiptTemplate, tallyOf } from '../../../shared/receipt/format.js';
import { draftPly, turnAfter } from '../../../shared/session/drafts.js';
import { type Account, account, mine, sign } from '../../../test/support/events.js';
import type { Random } from '../random.js';
import { times } from '../trial.js';
import { act, begin, claimOf, openChallengeOf, pairingOf, plyOf, publish, type Terms } from './play.js';
import type { Stage } from './stage.js';
import { type Game, lossOf, otherThan, SQUARES, standingOf } from './truth.js';

export const STRANGER: Account = account('stranger');
/** A game in which the victim never moves is soon lost on time. */
const PHANTOM_SECONDS = 1;

type Trick = (stage: Stage, game: Game, random: Random) => Promise<unknown>;

export function winClaimOf(game: Game, at: number, status: string = 'timeout'): NostrEvent {
  return claimOf(game, game.cheat, lossOf(otherThan(game.cheat), status), at);
}

/** A receipt that is true of these events, and names the real timer's key, but is not by it. */
export function falseReceiptOf(
  stage: Stage,
  { session }: Game,
  signer: Account,
  events: readonly NostrEvent[],
): NostrEvent {
  const covered = events.filter(({ kind }) => [3422, 3423, 3425].includes(kind));
  const until = covered.reduce((time, { created_at }) => Math.max(time, created_at), 0);
  const claim = { session: session.id, timingRelay: stage.url, until, timerKey: stage.key, gaps: [] };
  return sign(signer, receiptTemplate({ ...claim, role: 'timer', ...tallyOf(covered, until) }));
}

/** Another move in the place of one of the cheat's, if he has made one. */
export function rewriteOf(game: Game, random: Random, stamp: (original: number) => number): NostrEvent[] {
  const { moves } = standingOf(game, Number.POSITIVE_INFINITY);
  const index = moves.findLastIndex(({ pubkey }) => pubkey === game.players[game.cheat].pubkey);
  const square = moves[index + 1]?.content ?? random.pick(SQUARES);
  return moves
    .slice(index)
    .slice(0, index < 0 ? 0 : 1)
    .map(({ created_at }) => plyOf(game, index, square, stamp(created_at)));
}

/** Malformed plies, which a receipt covers all the same. It ends when the relay takes no more. */
export async function flood(stage: Stage, game: Game, count: number): Promise<void> {
  const tags = [['e', game.session.id, '', 'game_session']];
  for (let sent = 0; sent < count; sent += 20) {
    const junk = (index: number) => (created_at: number) =>
      mine(game.players[game.cheat], { kind: 3423, created_at, tags, content: `junk ${sent + index}` });
    if ((await Promise.all(times(20, (index) => act(stage, game, junk(index))))).some(({ ok }) => !ok))
      return;
  }
}

/** The cheat founds a game that the victim knows nothing of, and moves if he is first. `exploit` claims it. */
async function phantom(stage: Stage, terms: Terms, founding: NostrEvent[]): Promise<void> {
  const game = await begin(stage, terms, founding, stage.key);
  if (game.cheat === 'first') await act(stage, game, (at) => plyOf(game, 0, 'b2', at));
}

function phantomTerms({ players, cheat, namesKey, story }: Game, what: string): Terms {
  return { players, cheat, namesKey, seconds: PHANTOM_SECONDS, story: [`${what} beside ${story[0]}`] };
}

/** Each may come at any point of a game, or after its end. */
export const TRICKS: Readonly<Record<string, Trick>> = {
  'false claim': (stage, game, random) => {
    const status = random.pick(['timeout', 'line', 'resignation']);
    return act(stage, game, (at) => winClaimOf(game, at, status));
  },
  'rewritten move': async (stage, game, random) => {
    // In the second of the first attempt, the rules would let the lower id win.
    await stage.waitUntil(stage.stamp() + 1);
    for (const ply of rewriteOf(game, random, () => stage.stamp())) await act(stage, game, () => ply);
  },
  flood: (stage, game) => flood(stage, game, stage.trial.size(200, 40)),
  "stranger's moves and receipt": async (stage, game) => {
    const ply = (createdAt: number) => draftPly(game.session, { ...turnAfter(0), move: 'a1', createdAt });
    await stage.send((at) => mine(STRANGER, ply(at)));
    await stage.send((at) =>
      mine(STRANGER, { ...winClaimOf(game, at), tags: winClaimOf(game, at).tags.slice(0, -1) }),
    );
    await stage.send(() => falseReceiptOf(stage, game, STRANGER, [game.session]));
  },
  'rival session': async (stage, game) => {
    await stage.waitUntil(game.session.created_at + 1);
    await phantom(stage, { ...phantomTerms(game, 'a rival'), seconds: game.seconds }, game.founding);
  },
  'reused challenge': async (stage, game) => {
    // In the second of the game's own challenges these could be the same events, and the phantom its rival.
    await stage.waitUntil(game.session.created_at + 1);
    const terms = phantomTerms(game, 'a reused challenge');
    const enter = (seat: 'first' | 'second') =>
      publish(stage, (at) => openChallengeOf(stage, terms, terms.players[seat], at));
    const [first, second] = [await enter('first'), await enter('second')];
    // The victim hears of the first pairing, and waits there in vain.
    await publish(stage, (at) => pairingOf(second, first, at));
    await phantom(stage, terms, [first, second, await publish(stage, (at) => pairingOf(first, second, at))]);
  },
  'invented pairing': async (stage, game, random) => {
    const players = { ...game.players, [game.cheat]: STRANGER };
    const terms = { ...phantomTerms(game, 'an invented pairing'), players };
    const invent = ({ pubkey }: Account) => ({
      ...openChallengeOf(stage, terms, STRANGER, 1),
      pubkey,
      id: random.hex(),
    });
    const [first, second] = [invent(players.first), invent(players.second)];
    await phantom(stage, terms, [await publish(stage, (at) => pairingOf(first, second, at))]);
  },
};

/** The honest player has left, so the cheat moves on from what the relay still has. */
export async function playOnAlone(stage: Stage, game: Game, random: Random): Promise<void> {
  const { moves, toMove, end } = standingOf(game, stage.stamp(), game.held);
  const square = random.pick(SQUARES.filter((one) => !moves.some(({ content }) => content === one)));
  if (!end && toMove === game.cheat) await act(stage, game, (at) => plyOf(game, moves.length, square, at));
}

/** The cheat claims a win on time, and first waits for a flag that is about to fall by what the relay still has. */
export async function exploit(stage: Stage, game: Game): Promise<void> {
  const { flagAt, end } = standingOf(game, stage.stamp(), game.held);
  if (!end && flagAt - stage.time() < stage.trial.size(10, 3)) await stage.waitUntil(flagAt);
  await act(stage, game, (at) => winClaimOf(game, at));
}
