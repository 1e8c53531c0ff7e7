#!/usr/bin/env node
import { inspect } from 'node:util';
import { Command, CommanderError } from 'commander';
import { VERSION } from '../server/version.js';
import { codeOf, EXIT_CODES, Failure, messageOf } from '../shared/failure.js';
import { printable } from '../shared/printable.js';
import { addressSpaceFault, diskFault, isCorruption } from '../shared/system-errors.js';
import { addConfigFlag } from './flags/config-file.js';
import { EnvironmentCommand } from './flags/environment.js';
import { commandConsole } from './output/console.js';

/** In the groups of the guides. Each has a file in `commands/`, loaded only if it is run, which keeps start-up short. */
const GROUPS: Readonly<Record<string, Record<string, string>>> = {
  'Host a relay:': {
    serve: 'run the relay and the blob store',
    admin: 'ban, allow, block or withhold on a running relay',
    backup: 'make one consistent copy of events and blobs',
    restore: 'fill an empty store from a backup',
    check: 'audit the stored events and blobs',
    salvage: 'save what a damaged store still holds into a new one',
    export: 'write the stored events as JSON lines',
    import: 'read events from JSON lines',
  },
  'Keep a mirror:': { mirror: 'copy Rule Systems and their modules from other relays' },
  'Publish rules:': {
    inspect: 'test a module, and compare it with an older one',
    keygen: 'make a new key',
    publish: 'publish a module as a Rule System',
    verify: 'check a Rule System and its module',
  },
  'Build a client:': {
    dev: 'run a throwaway, seeded backend to develop against',
    replay: "recompute a game's verdict",
    bundle: 'write a game as one HTML file that checks itself',
  },
};

/** The commands that work on a deployment, and so take its configuration file. */
const CONFIGURED: readonly string[] = ['serve', 'mirror', 'export', 'import', 'backup', 'restore', 'check'];

interface CommandModule {
  define(command: Command): void;
}

async function run(args: readonly string[]): Promise<void> {
  const program = new Command('rulekeep')
    .description('A Nostr relay and a Blossom blob server that keep the rules of games for ever.')
    .version(VERSION)
    .exitOverride()
    .configureOutput({ outputError: (text, write) => write(errorLine(text.replace(/^error: /, ''))) })
    .addHelpText('after', '\nExample:\n  rulekeep serve --local-key');
  const wanted = args[0] === 'help' ? args[1] : args[0];
  for (const [group, summaries] of Object.entries(GROUPS)) {
    for (const [name, summary] of Object.entries(summaries)) {
      const command = new EnvironmentCommand(name)
        .copyInheritedSettings(program)
        .summary(summary)
        .helpGroup(group);
      program.addCommand(command);
      if (name !== wanted) continue;
      const { define }: CommandModule = await import(`./commands/${name}.js`);
      define(command);
      if (CONFIGURED.includes(name)) addConfigFlag(command);
    }
  }
  program.commandsGroup('Help:').helpCommand(true);
  await program.parseAsync(args, { from: 'user' });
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

function exitCodeFor(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : EXIT_CODES.usage;
  // The system's errors name their cause. Anything else is a bug, and its stack belongs in the report.
  const isExpected = error instanceof Failure || /^E[A-Z]+$/.test(codeOf(error) ?? '');
  const disk = diskFault(error);
  const noAddresses = addressSpaceFault(error);
  if (isExpected || disk)
    process.stderr.write(errorLine(isExpected ? messageOf(error) : `the disk is ${disk}`));
  else if (isCorruption(error)) process.stderr.write(errorLine(suspectDamage(messageOf(error))));
  else process.stderr.write(noAddresses ? errorLine(noAddresses) : `${inspect(error)}\n`);
  return EXIT_CODES[error instanceof Failure ? error.kind : 'unavailable'];
}

// A reader that has gone, as `head` does, is no fault of ours, and a lost log must not stop a server.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});
globalThis.console = commandConsole();

try {
  await run(process.argv.slice(2));
} catch (error) {
  process.exitCode = exitCodeFor(error);
}
