// The survival campaign, against servers that it starts itself on loopback. Linux only. Run `npm run build` first.

import { availableParallelism } from 'node:os';
import { Argument, Command } from 'commander';
import { wholeNumber } from '../../shared/whole-number.js';
import { badInputs } from './bad-inputs.js';
import { crowd, spoilers } from './crowd/crowd.js';
import { slowestFrame } from './crowd/slowest-frame.js';
import { injuries } from './damage/injuries.js';
import { powerCuts } from './damage/power-cuts.js';
import { fullDisk } from './full-disk.js';
import { kills } from './kills.js';
import { soak } from './soak.js';
import { load, Trial, type TrialOptions } from './trial.js';
import { verdicts } from './verdicts/verdicts.js';

const PARTS: Readonly<Record<string, (trial: Trial) => Promise<void>>> = {
  kills,
  disk: fullDisk,
  injuries,
  power: powerCuts,
  inputs: badInputs,
  crowd,
  spoilers,
  frames: slowestFrame,
  soak,
  verdicts,
};

const command = new Command('npm run survive --')
  .description('Kill, fill, fuzz and crowd rulekeep, and check what docs/reference/guarantees.md promises.')
  .addArgument(new Argument('[parts...]', 'all by default').choices(Object.keys(PARTS)))
  .option('--seed <text>', 'decides every generated input', '1')
  .option('--short', 'a few rounds of each, with no verdict on latency or on memory growth')
  .option('--only <text>', 'only the cases whose name holds this')
  .option('--database <url>', 'run crowd, spoilers and frames on new databases of this PostgreSQL server')
  .option('--workers <n>', 'run kills, crowd, spoilers and frames with so many workers', wholeNumber(1), 1)
  .option('--build <dir>', 'put another checkout on trial, which must be built')
  .addHelpText('after', '\nExample:\n  npm run survive -- kills inputs --seed 7')
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2))
  .parse();
const { short = false, ...options } = command.opts<Omit<TrialOptions, 'isShort'> & { short?: boolean }>();
if (process.platform !== 'linux') command.error('the campaign needs Linux, for /proc and unshare');

console.log(`seed ${options.seed}, Node ${process.version}, ${availableParallelism()} cores`);
let faults = 0;
for (const [name, part] of Object.entries(PARTS)) {
  if (command.args.length > 0 && !command.args.includes(name)) continue;
  console.log(name);
  const startMs = Date.now();
  const trial = new Trial(name, { ...options, isShort: short });
  await trial.run(part);
  trial.report(`${trial.faults} faults in ${Math.round((Date.now() - startMs) / 1000)} s, ${load()}`);
  faults += trial.faults;
}
// A part that failed half-way may have left timers behind.
process.exit(faults === 0 ? 0 : 1);
