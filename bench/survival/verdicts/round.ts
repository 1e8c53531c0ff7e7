// One round of play: games of every sort at once on one relay, around each stroke of bad luck.
import { allOf } from '../../../shared/at-once.js';
import { uploadToken } from '../../../test/support/tokens.js';
import { playersNamed } from '../crowd/game.js';
import { UPLOADER, upload } from '../peers.js';
import type { Random } from '../random.js';
import { LUCK } from './luck.js';
import { begin, ENDINGS, type Ending, FOUNDINGS, playUpTo, publish, scriptFor } from './play.js';
import { mirror } from './reading.js';
import { MODULE, RULES } from './rules.js';
import type { Stage } from './stage.js';
import { exploit, flood, playOnAlone, TRICKS } from './tricks.js';
import { claimsIn, type Game } from './truth.js';

export const KEYS = ['named key', 'named key', 'named key', 'no key', "cheat's key"] as const;
const DAY = 86_400;
/** More events than a receipt covers. */
const GREAT_FLOOD = 51_000;
/** A game that ended so long before a break is beyond its reach. */
const LULL_SECONDS = 7;
/** All but the last few moves, and all with the conclusion. */
const [MOST, ALL] = [-1, Number.POSITIVE_INFINITY];

/** Before luck prepares, after that, in the moment before it strikes, and after it. */
type Phase = 'before' | 'between' | 'last' | 'after';

interface Shape {
  /** How many moves the game has by the end of a phase. It is founded in the first that is named. */
  progress: Partial<Record<Phase, number>>;
  seconds: readonly number[];
  endings?: readonly Ending[];
}

const SHAPES: Readonly<Record<string, Shape>> = {
  'over before': { progress: { before: ALL, after: ALL }, seconds: [5, 300] },
  'ended just before': { progress: { before: MOST, between: ALL, after: ALL }, seconds: [8, 300, 300] },
  'played across': { progress: { before: 2, after: ALL }, seconds: [300] },
  'played slowly across': { progress: { before: 1, between: 2, after: ALL }, seconds: [DAY] },
  'short of time at': { progress: { last: 2, after: ALL }, seconds: [1, 2] },
  'begun after': { progress: { after: ALL }, seconds: [5, 300] },
};
const CALM: readonly Shape[] = ENDINGS.map((ending) => ({
  progress: { after: ALL },
  seconds: ending === 'timeout' ? [1, 2] : [300],
  endings: [ending],
}));

export interface PlayDecks {
  trick(): string;
  key(): (typeof KEYS)[number];
  founding(): keyof typeof FOUNDINGS;
}

/** Gives what happens to one game in each phase. */
function plan(
  stage: Stage,
  name: string,
  shape: Shape,
  decks: PlayDecks,
  random: Random,
): (phase: Phase) => Promise<void> {
  const [key, founding, trick] = [decks.key(), decks.founding(), decks.trick()];
  const [cheat, seconds] = [random.pick(['first', 'second'] as const), random.pick(shape.seconds)];
  const ending = random.pick(shape.endings ?? ENDINGS.filter((one) => one !== 'timeout'));
  const script = scriptFor(ending, cheat, random);
  const story = [name, `${seconds} s`, founding, key, trick, `${cheat} player cheats`];
  const players = playersNamed(random.hex());
  let game: Game | undefined;
  return async (phase) => {
    const progress = shape.progress[phase];
    if (progress === undefined) return;
    if (!game) {
      const terms = { story, players, cheat, seconds, namesKey: key !== 'no key' };
      const named = { 'named key': stage.key, 'no key': undefined, "cheat's key": players[cheat].pubkey }[
        key
      ];
      const events = await FOUNDINGS[founding](stage, terms);
      // The Open Challenges name the key of a pairing, whatever its session says.
      const namesKey = founding === 'pairing' ? terms.namesKey : key === 'named key';
      game = await begin(stage, { ...terms, namesKey }, events, named);
      await playUpTo(stage, game, script, ending, random.below(2));
      [key, founding].forEach(stage.meet);
    }
    // A short clock leaves no time for it, until the game is over.
    if (phase === (seconds > 2 ? Object.keys(shape.progress)[0] : 'after')) {
      await TRICKS[trick]?.(stage, game, random);
      stage.meet(trick);
    }
    const upTo = progress === MOST ? script.length - 1 - random.below(2) : progress;
    await playUpTo(stage, game, script, ending, upTo);
    if (phase !== 'after') return;
    const afterthought = TRICKS[random.pick(['false claim', 'rewritten move', 'flood'])];
    await (game.failedAt === undefined ? afterthought : playOnAlone)?.(stage, game, random);
  };
}

export async function setUp(stage: Stage): Promise<void> {
  await stage.open();
  await upload(stage.port, MODULE, {
    headers: { authorization: uploadToken(UPLOADER, MODULE, stage.stamp()) },
  });
  await publish(stage, () => RULES);
}

const afterLastBreak = (stage: Stage): Promise<void> =>
  stage.waitUntil((stage.mishaps.breaks.at(-1)?.to ?? 0) + 1);

export async function playAround(
  luck: string,
  stage: Stage,
  decks: PlayDecks,
  random: Random,
): Promise<void> {
  const shapes = Object.entries(SHAPES).flatMap((entry) => Array(stage.trial.size(2, 1)).fill(entry));
  const games = shapes.map(([name, shape]) => plan(stage, `${name} ${luck}`, shape, decks, random.fork()));
  const play = (phase: Phase): Promise<void> => allOf(games.map((playPhase) => playPhase(phase)));
  // Without a lull, a break would excuse the games around every other stroke.
  const hasLulls = stage.trial.isShort || random.oneIn(2);
  if (hasLulls) await afterLastBreak(stage);
  await play('before');
  if (hasLulls) await stage.waitUntil(stage.time() + LULL_SECONDS);
  const strike = await LUCK[luck]?.(stage, random);
  await play('between');
  if (!stage.trial.isShort && random.oneIn(3)) await mirror(stage);
  await stage.collectReceipts();
  await play('last');
  await strike?.();
  stage.meet(luck);
  await stage.collectReceipts();
  if (!stage.trial.isShort) await stage.waitUntil(stage.time() + random.pick([0, 9]));
  await play('after');
}

/** A game of each ending, once the last break is over. */
export async function playCalmly(stage: Stage, decks: PlayDecks, random: Random): Promise<void> {
  await afterLastBreak(stage);
  await allOf(CALM.map((shape) => plan(stage, 'in a calm', shape, decks, random.fork())('after')));
}

/** The cheat sees that he will lose, and sends all that the relay takes before the winning move. */
export async function playFlooded(stage: Stage, random: Random): Promise<void> {
  const terms = {
    story: ['great flood'],
    players: playersNamed(random.hex()),
    seconds: DAY,
    namesKey: true,
    cheat: 'second' as const,
  };
  const game = await begin(stage, terms, await FOUNDINGS['direct challenge'](stage, terms), stage.key);
  const script = scriptFor('line', game.cheat, random);
  await playUpTo(stage, game, script, 'line', script.length - 1);
  await flood(stage, game, GREAT_FLOOD);
  await playUpTo(stage, game, script, 'line', ALL);
  stage.meet('great flood');
}

/** Every cheat who has nothing to show claims a win on time, and so do half of the others. */
export function claimWins(stage: Stage, random: Random): Promise<void> {
  const isOpen = (game: Game): boolean =>
    game.failedAt !== undefined || !claimsIn(game).some(({ isTrue }) => isTrue);
  const games = stage.games.filter((game) => random.oneIn(2) || isOpen(game) || stage.mishaps.isDamaged);
  return allOf(games.map((game) => exploit(stage, game)));
}
