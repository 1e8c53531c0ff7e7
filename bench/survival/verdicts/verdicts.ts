// No reader confirms a wrong verdict or denies a true claim, and every game that luck left alone is confirmed.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Browser } from 'playwright-core';
import { forEachAtOnce } from '../../../shared/at-once.js';
import { CHROMIUM, launchChromium } from '../../../test/support/browser.js';
import { Operator } from '../damage/operator.js';
import { type Trial, times } from '../trial.js';
import { COVERS } from './forgeries.js';
import { flipBits, LUCK } from './luck.js';
import { ENDINGS, FOUNDINGS } from './play.js';
import { MET_DAMAGE, Readers } from './readers.js';
import { FILES, PAGES, READERS, readEveryGame, readForgedFiles, readSavedGames } from './reading.js';
import { claimWins, KEYS, playAround, playCalmly, playFlooded, setUp } from './round.js';
import { Stage } from './stage.js';
import { TRICKS } from './tricks.js';
import { truthOf } from './truth.js';

/** A receipt comes 3 s after the last stamp that it covers. */
const RECEIPT_SECONDS = 4;
const MAX_RECEIPT_POLLS = 20;

/** A run fails unless it has met each of these. */
const KINDS: Readonly<Record<string, readonly string[]>> = {
  luck: [...Object.keys(LUCK), 'flipped bits', MET_DAMAGE],
  foundings: [...Object.keys(FOUNDINGS), ...new Set(KEYS)],
  tricks: Object.keys(TRICKS),
  files: [...FILES, ...Object.keys(COVERS)],
  verdicts: ENDINGS,
  games: [
    'left alone',
    'played across a pause',
    'over before a break',
    'lost events',
    'a game that a player took no part in',
    'a loss on time that an outage caused',
  ],
  readings: READERS,
};

interface Round {
  name: string;
  luck: string[];
  flipsBits: boolean;
  hasGreatFlood: boolean;
}

class Tally extends Map<string, number> {
  add = (kind: string): void => void this.set(kind, (this.get(kind) ?? 0) + 1);

  text(kinds: Iterable<string> = this.keys()): string {
    return [...kinds].map((kind) => `${kind} ${this.get(kind) ?? 0}`).join('; ');
  }
}

/** A busy relay signs late. One that never does is found out by the readers. */
async function awaitReceipts(stage: Stage): Promise<void> {
  await stage.waitUntil(stage.stamp() + RECEIPT_SECONDS);
  for (let games = stage.games, polls = 0; games.length > 0 && polls < MAX_RECEIPT_POLLS; polls++) {
    if (polls > 0) await sleep(1000);
    await stage.collectReceipts(games);
    games = games.filter((game) => {
      const { isDue, claims } = truthOf(game, stage.mishaps);
      const closedAt = claims.find(({ isTrue }) => isTrue)?.at ?? 0;
      return isDue && !game.receipts.some(({ created_at }) => created_at >= closedAt);
    });
  }
}

async function playRound(
  trial: Trial,
  round: Round,
  met: Tally,
  faults: Tally,
  browser?: Browser,
): Promise<void> {
  const { random } = trial;
  const decks = {
    trick: random.fork().deck(Object.keys(TRICKS)),
    key: random.fork().deck(KEYS),
    founding: random.fork().deck(Object.keys(FOUNDINGS) as (keyof typeof FOUNDINGS)[]),
  };
  const stage = new Stage(trial, met.add);
  const readers = new Readers(stage, new Operator(trial), faults.add, browser);
  await setUp(stage);
  if (round.hasGreatFlood) await playFlooded(stage, random.fork());
  for (const luck of round.luck) await playAround(luck, stage, decks, random.fork());
  await playCalmly(stage, decks, random.fork());
  if (round.flipsBits) {
    const mend = await flipBits(stage, random.fork());
    met.add('flipped bits');
    await claimWins(stage, random.fork());
    await awaitReceipts(stage);
    await readEveryGame(stage, readers);
    await mend();
  } else await claimWins(stage, random.fork());
  await awaitReceipts(stage);
  stage.isInPlay = false;

  for (const game of stage.games) {
    const { verdict, bar, isDue, despite } = truthOf(game, stage.mishaps);
    const lost = game.held.length < game.taken.length && 'lost events';
    for (const kind of ['games', verdict?.status, bar, isDue && 'left alone', despite, lost])
      if (kind) met.add(kind);
  }
  await readEveryGame(stage, readers);
  await readSavedGames(stage, readers, random.fork());
  await readForgedFiles(stage, readers, random.fork());
}

export async function verdicts(trial: Trial): Promise<void> {
  const { random, isShort } = trial;
  const [met, faults] = [new Tally(), new Tally()];
  const luck = random.deck(Object.keys(LUCK));
  const rounds = times(trial.size(30, 3), (index) => ({
    name: `round ${index + 1}.`,
    luck: times(isShort ? 2 : 1 + random.below(3), luck),
    flipsBits: index % 3 === 0,
    hasGreatFlood: index === 4,
  }));
  const browser = CHROMIUM ? await launchChromium() : undefined;
  trial.atEnd(() => browser?.close());
  await forEachAtOnce(rounds.entries(), 3, ([index, round]) =>
    trial.case(round.name, (inner) =>
      playRound(inner, round, met, faults, isShort && index !== 1 ? undefined : browser),
    ),
  );

  const kinds = {
    ...KINDS,
    ...((browser || !isShort) && { pages: PAGES }),
    ...(!isShort && { floods: ['great flood'] }),
  };
  trial.report(`${met.get('games') ?? 0} games`);
  for (const [group, names] of Object.entries(kinds)) {
    trial.report(`${group}: ${met.text(names)}`);
    for (const name of names) trial.expect(met.has(name) || trial.options.only, `never met: ${name}`);
  }
  if (faults.size > 0) trial.report(`a reader ${faults.text()}`);
}
