// Runs one command line: finds its command, parses its flags, and turns a failure into one line and an exit code.

import { inspect } from 'node:util';
import { Command, CommanderError } from 'commander';
import { VERSION } from '../server/version.js';
import { codeOf, EXIT_CODES, Failure, messageOf } from '../shared/failure.js';
import { printable } from '../shared/printable.js';
import { addressSpaceFault, diskFault, isCorruption } from '../shared/system-errors.js';
import { addConfigFlag } from './flags/config-file.js';
import { EnvironmentCommand } from './flags/environment.js';
import { addHelpAll } from './flags/help.js';
import type { Io, Output } from './io.js';
import { withSourceLines } from './source-lines.js';

interface CommandModule {
  define(command: Command): void;
  /** Gets the operands, the flags and the `Command`, and gives the exit code. */
  run(io: Io, ...parsed: unknown[]): Promise<number>;
}

type Entry = [summary: string, load: () => Promise<CommandModule>];

/** In the groups of the guides. A command is loaded only if it is run, which keeps start-up short. */
const GROUPS: Readonly<Record<string, Record<string, Entry>>> = {
  'Host a relay:': {
    serve: ['run the relay and the blob store', () => import('./commands/serve.js')],
    admin: ['ban, allow, block or withhold on a running relay', () => import('./commands/admin.js')],
    backup: ['make one consistent copy of events and blobs', () => import('./commands/backup.js')],
    restore: ['fill an empty store from a backup', () => import('./commands/restore.js')],
    move: ['hand the store and its key over to another machine', () => import('./commands/move.js')],
    check: ['audit the stored events and blobs', () => import('./commands/check.js')],
    salvage: ['save what a damaged store still holds into a new one', () => import('./commands/salvage.js')],
    export: ['write the stored events as JSON lines', () => import('./commands/export.js')],
    import: ['read events from JSON lines', () => import('./commands/import.js')],
  },
  'Run a club:': {
    club: ['pair players, rate games and validate puzzles', () => import('./commands/club.js')],
  },
  'Keep a mirror:': {
    mirror: ['copy Rule Systems and their modules from other relays', () => import('./commands/mirror.js')],
  },
  'Publish rules:': {
    init: ['make the project of a new game', () => import('./commands/project/init.js')],
    build: ['compile a file of rules into a module', () => import('./commands/project/build.js')],
    inspect: ['test a module, and compare it with an older one', () => import('./commands/inspect.js')],
    keygen: ['make a new key', () => import('./commands/keygen.js')],
    publish: ['publish a module as a Rule System', () => import('./commands/publish.js')],
    verify: ['check a Rule System and its module', () => import('./commands/verify.js')],
  },
  'Build a client:': {
    dev: ['run a throwaway, seeded backend to develop against', () => import('./commands/dev.js')],
    replay: ["recompute a game's verdict", () => import('./commands/replay.js')],
    bundle: ['write a game as one HTML file that checks itself', () => import('./commands/bundle.js')],
  },
};

/** The commands that work on a deployment, and so take its configuration file. */
const CONFIGURED: readonly string[] = [
  'serve',
  'mirror',
  'export',
  'import',
  'backup',
  'restore',
  'move',
  'check',
];

/** Gives the exit code, and never throws. */
export async function run(args: readonly string[], io: Io): Promise<number> {
  let exitCode = 0;
  const program = new Command('rulekeep')
    .description('A Nostr relay and a Blossom blob server that keep the rules of games for ever.')
    .version(VERSION)
    .exitOverride()
    .configureOutput({
      writeOut: (text) => io.stdout.write(text),
      writeErr: (text) => io.stderr.write(text),
      getOutHelpWidth: () => io.stdout.columns ?? 80,
      getErrHelpWidth: () => io.stderr.columns ?? 80,
      outputError: (text, write) => write(errorLine(text.replace(/^error: /, ''))),
    })
    .addHelpText('after', '\nExample:\n  rulekeep serve --local-key');
  addHelpAll(program, args);
  const wanted = args[0] === 'help' ? args[1] : args[0];
  try {
    for (const [group, entries] of Object.entries(GROUPS)) {
      for (const [name, [summary, load]] of Object.entries(entries)) {
        const command = new EnvironmentCommand(name).copyInheritedSettings(program);
        program.addCommand(command.summary(summary).helpGroup(group));
        if (name !== wanted) continue;
        const module = await load();
        module.define(command);
        if (CONFIGURED.includes(name)) addConfigFlag(command);
        command.action(async (...parsed) => {
          exitCode = await module.run(io, ...parsed);
        });
      }
    }
    program.commandsGroup('Help:').helpCommand(true);
    await program.parseAsync(args, { from: 'user' });
    return exitCode;
  } catch (error) {
    return reportFailure(error, io.stderr);
  }
}

function errorLine(message: string): string {
  const line = message.trim().replace(/\s*\n\s*/g, ' ');
  // A mistyped flag is echoed with its value, which may be a secret.
  const masked = line
    .replace(/(nsec1|ncryptsec1)\w+/gi, '$1…')
    .replace(/bunker:\/\/\w\S*/gi, 'bunker://…')
    .replace(/(:\/\/[^\s:/]*):\S*@/g, '$1:…@');
  return `rulekeep: ${printable(masked, 2000)}\n`;
}

function suspectDamage(cause: string): string {
  return `stopped by ${cause}, perhaps because a file of the store is damaged; run "rulekeep check" on the store`;
}

/** Gives the exit code. */
export function reportFailure(error: unknown, stderr: Output): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : EXIT_CODES.usage;
  // The system's errors name their cause. Anything else is a bug, and its stack belongs in the report.
  const isExpected = error instanceof Failure || /^E[A-Z]+$/.test(codeOf(error) ?? '');
  const disk = diskFault(error);
  const noAddresses = addressSpaceFault(error);
  if (isExpected || disk) stderr.write(errorLine(isExpected ? messageOf(error) : `the disk is ${disk}`));
  else if (isCorruption(error)) stderr.write(errorLine(suspectDamage(messageOf(error))));
  else stderr.write(noAddresses ? errorLine(noAddresses) : `${withSourceLines(inspect(error))}\n`);
  return EXIT_CODES[error instanceof Failure ? error.kind : 'unavailable'];
}
