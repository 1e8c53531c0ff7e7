// `rulekeep inspect` tests a module, and compares it with an older one.

import { existsSync } from 'node:fs';
import { appendFile, rm, writeFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import type { Command } from 'commander';
import { blameRules } from '../../publisher/init/blame.js';
import { RulesSource } from '../../publisher/init/compile.js';
import { isComplete, revisionOf } from '../../publisher/inspect/against.js';
import type { TrialGame } from '../../publisher/inspect/games.js';
import { DEFAULT_GAMES, DEFAULT_SEED, inspect } from '../../publisher/inspect/inspect.js';
import { loadSubject } from '../../publisher/inspect/subject.js';
import { readVectorFiles } from '../../publisher/inspect/vector-files.js';
import { EXIT_CODES, Failure } from '../../shared/failure.js';
import { fileFault } from '../../shared/system-errors.js';
import { wholeNumber } from '../../shared/whole-number.js';
import { type AuditFlags, addAuditFlags, auditOptionsOf } from '../flags/audit.js';
import { addExample, listOf } from '../flags/parsers.js';
import { type Io, print } from '../io.js';
import { inspectReport, revisionReport } from '../output/inspect-report.js';
import { createProgress } from '../output/progress.js';

interface InspectFlags extends AuditFlags {
  vectors?: string[];
  games: number;
  gamesSeed: string;
  report?: string;
  against?: string;
  builtFrom?: string;
}

const MAX_GAMES = 1000;

function cannotWrite(path: string, error: unknown): never {
  throw new Failure(
    'usage',
    `cannot write ${path}: ${fileFault(error, { ENOENT: 'its directory does not exist' })}`,
  );
}

/** An inspection can take minutes, so this comes first. It leaves the path as it was. */
async function checkReportPath(path: string, inputs: readonly string[]): Promise<void> {
  if (inputs.some((input) => resolve(input) === resolve(path)))
    throw new Failure('usage', `--report would overwrite ${path}, which is an input`);
  const isNew = !existsSync(path);
  await appendFile(path, '').catch((error: unknown) => cannotWrite(path, error));
  if (isNew) await rm(path);
}

export async function run(io: Io, name: string, flags: InspectFlags): Promise<number> {
  const { report: path, builtFrom } = flags;
  if (path !== undefined)
    await checkReportPath(path, [name, flags.against ?? [], flags.vectors ?? [], builtFrom ?? []].flat());
  const options = auditOptionsOf(flags);
  const vectors = await readVectorFiles(flags.vectors ?? []);
  const source = builtFrom === undefined ? undefined : await RulesSource.open(builtFrom);
  const subject = await loadSubject(name, options, io);
  const old = flags.against === undefined ? undefined : await loadSubject(flags.against, options, io);

  const progress = createProgress(io.stderr);
  progress.update('loading the module');
  const played: TrialGame[] = [];
  const onGame = (game: TrialGame, share: number): void => {
    if (old) played.push(game);
    progress.update('playing games', share);
  };
  const { games, gamesSeed: seed } = flags;
  const report = await inspect(subject.bytes, {
    games,
    seed,
    vectors,
    game: subject.game,
    timeoutMs: options.timeoutMs,
    onGame,
  }).finally(progress.clear);
  if (!flags.json) print(io.stdout, inspectReport(report, subject.id));
  if (path !== undefined)
    await writeFile(path, `${JSON.stringify(report)}\n`).catch((error: unknown) => cannotWrite(path, error));

  if (old) progress.update('comparing with the old module');
  const against = old && (await revisionOf(old, subject.bytes, played, options).finally(progress.clear));
  if (flags.json) print(io.stdout, JSON.stringify({ ...report, against }));
  else if (against) print(io.stdout, `\n${revisionReport(against)}`);
  const blame = source && (await blameRules(source, report));
  if (blame) print(io.stderr, `\n${blame}`);
  if (report.status === 'failed') return EXIT_CODES.failed;
  return report.status === 'unknown' || (against && !isComplete(against)) ? EXIT_CODES.unavailable : 0;
}

export function define(command: Command): void {
  command
    .description(
      'Test a module in two engines: show what it is, play random games, and check that its answers agree. ' +
        'Exits 0 if it passes, 1 if a check fails, and 3 if something could not be checked.',
    )
    .argument('<module>', "a WebAssembly file, or a Rule System's id: hex, note or nevent")
    .option(
      '--vectors <path>',
      "test vectors, Sashité's or pairs of request and response: a file or a folder; repeatable",
      listOf(String),
    )
    .option(
      '--games <n>',
      'the random games from each initial position',
      wholeNumber(1, MAX_GAMES),
      DEFAULT_GAMES,
    )
    .option('--games-seed <text>', 'another seed plays other games', DEFAULT_SEED)
    .option('--report <file>', 'write the findings here, for "rulekeep publish --report"')
    .option(
      '--built-from <file>',
      'the rules that "rulekeep build" compiled: a failure then names a place there',
    )
    .option('--against <old>', 'say what has changed since this module: a file, or a Rule System');
  addAuditFlags(command, 'a relay to ask for a Rule System, and with --against for its games');
  addExample(
    command,
    'rulekeep inspect game.wasm --vectors tests --report report.json',
    'rulekeep inspect game.wasm --against nevent1… --relay wss://relay.example.org',
  );
}
