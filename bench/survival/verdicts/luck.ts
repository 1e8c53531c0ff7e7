// The bad luck that a relay can have. No player's event is in flight when it strikes, so each has had its answer.
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { findDamage } from '../../../storage/recovery/pages/damage.js';
import type { Random } from '../random.js';
import type { Stage } from './stage.js';

/** Longer than a short clock has left. */
const AWAY_SECONDS = 4;
/** A relay cannot tell to the second when a break began, and a stamp may lie 5 s ahead of its end. */
const BREAK_MARGINS = { before: 4, after: 8 };

type Strike = () => Promise<void>;
/** It prepares, as by taking a snapshot. Play goes on for a while, and then it strikes. */
type Luck = (stage: Stage, random: Random) => Promise<Strike>;

async function demand(stage: Stage, ...args: string[]): Promise<void> {
  const { code, output } = await stage.command(...args, '--data', stage.data);
  if (code !== 0)
    throw new Error(`${args[0]} ended with ${code}: ${output.replace(/^repaired: .*\n/gm, '')}`);
}

async function restart(
  stage: Stage,
  signal: NodeJS.Signals,
  skip: number,
  meanwhile?: () => unknown,
): Promise<void> {
  const stoppedAt = stage.time();
  await stage.server.program.stop(signal);
  const from = stage.time();
  await meanwhile?.();
  // The start takes the rest.
  await stage.waitUntil(stoppedAt + (skip > 0 ? 0 : AWAY_SECONDS - 1));
  stage.skip(skip);
  stage.mishaps.outages.push({ from, to: stage.time() });
  await stage.start();
}

function noteBreak(stage: Stage, since: number): void {
  const { silences, breaks } = stage.mishaps;
  const from = silences.reduceRight((at, span) => (span.to < at ? at : Math.min(at, span.from)), since);
  breaks.push({ from: from - BREAK_MARGINS.before, to: stage.time() + BREAK_MARGINS.after });
}

/** `save` makes a copy of the store, and `putBack` puts it in the store's place. */
async function rollBack(
  stage: Stage,
  random: Random,
  save: (copy: string) => unknown,
  putBack: (copy: string) => unknown,
): Promise<Strike> {
  const [copy, savedAt] = [join(stage.trial.directory(), 'copy'), stage.time()];
  const saved = new Map(stage.games.map((game) => [game, [...game.held]]));
  await save(copy);
  return async () => {
    for (const game of stage.games) {
      if (saved.get(game)?.length !== game.held.length) game.failedAt ??= stage.time();
      game.held = saved.get(game) ?? [];
    }
    await restart(stage, random.pick(['SIGTERM', 'SIGKILL']), random.pick([0, 600]), () => {
      rmSync(stage.data, { recursive: true });
      return putBack(copy);
    });
    noteBreak(stage, savedAt);
  };
}

/** Flips a bit of an id where it stands in an index or a record, and in the stale copies of that page too. */
function flipBitOf(id: string, file: Buffer, random: Random): void {
  const needle = Buffer.from(id, random.oneIn(4) ? 'latin1' : 'hex');
  const places: number[] = [];
  for (let at = file.indexOf(needle); at >= 0; at = file.indexOf(needle, at + 1)) places.push(at);
  const [chosen, offset, bit] = [random.pick(places), random.below(needle.length), 1 << random.below(8)];
  const alike = places.filter((at) => file.compare(file, chosen - 3, chosen, at - 3, at) === 0);
  for (const at of alike) file.writeUInt8(file.readUInt8(at + offset) ^ bit, at + offset);
}

export const LUCK: Readonly<Record<string, Luck>> = {
  stall: async (stage) => async () => {
    const { child } = stage.server.program;
    child.kill('SIGSTOP');
    const from = stage.time();
    await stage.waitUntil(from + AWAY_SECONDS);
    stage.mishaps.outages.push({ from, to: stage.time() });
    child.kill('SIGCONT');
  },
  'clean restart': async (stage, random) => () => restart(stage, 'SIGTERM', random.pick([0, 600])),
  kill: async (stage) => () => restart(stage, 'SIGKILL', 0),
  'long outage': async (stage, random) => async () => {
    const from = stage.time();
    await restart(stage, random.pick(['SIGTERM', 'SIGKILL']), 1200);
    noteBreak(stage, from);
  },
  'snapshot put back': (stage, random) => {
    const save = async (copy: string): Promise<void> => {
      const take = (): void => cpSync(stage.data, copy, { recursive: true, preserveTimestamps: true });
      if (random.oneIn(2)) return restart(stage, 'SIGTERM', 1, take);
      const { child } = stage.server.program;
      child.kill('SIGSTOP');
      await stage.waitUntil(stage.time() + 0.1);
      take();
      child.kill('SIGCONT');
    };
    return rollBack(stage, random, save, (copy) =>
      cpSync(copy, stage.data, { recursive: true, preserveTimestamps: true }),
    );
  },
  restore: (stage, random) =>
    rollBack(
      stage,
      random,
      (copy) => demand(stage, 'backup', copy, '--with-key'),
      (copy) => demand(stage, 'restore', copy),
    ),
};

/** It comes last, since a damaged store makes no backup. Gives the way to mend it. */
export async function flipBits(stage: Stage, random: Random): Promise<Strike> {
  const [path, backup] = [join(stage.data, 'events/data.mdb'), join(stage.root, 'backup')];
  await restart(stage, 'SIGTERM', 10, async () => {
    // Only now, or a receipt that is signed after it could be hit, and have no copy.
    await demand(stage, 'backup', backup);
    if (await findDamage(path, true)) throw new Error('the store was damaged before a bit was flipped');
    for (const { session, held } of stage.games.filter((_, index) => index % 3 === 0)) {
      const before = readFileSync(path);
      // Keys that are out of order stop a server's start, and call for `salvage`. That is for the part `injuries`.
      do {
        const file = Buffer.from(before);
        flipBitOf(random.oneIn(4) && held[0] ? random.pick(held).id : session.id, file, random);
        writeFileSync(path, file);
      } while (await findDamage(path, true));
    }
  });
  stage.mishaps.isDamaged = true;
  return async () => {
    await demand(stage, 'check', '--repair', '--source', backup);
    stage.mishaps.isDamaged = false;
  };
}
