#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import { VERSION } from '../server/version.js';
import { codeOf, EXIT_CODES, Failure, messageOf } from '../shared/failure.js';
import { printable } from '../shared/printable.js';
import { muteCommitTraces } from '../storage/full-disk.js';
import { addConfigFlag } from './flags/config-file.js';
import { bindEnvironment } from './flags/parsers.js';

/** Each has a file in `commands/`. Only the one that is run gets loaded, which keeps start-up short. */
const COMMANDS: Readonly<Record<string, string>> = {
  serve: 'run the relay and the blob store',
  dev: 'run a throwaway, seeded backend to develop against',
  keygen: 'make a new key',
  publish: 'publish a module as a Rule System',
  verify: 'check a Rule System and its module',
  replay: "recompute a game's verdict",
  mirror: 'copy Rule Systems and their modules from other relays',
  export: 'write the stored events as JSON lines',
  import: 'read events from JSON lines',
  backup: 'make one consistent copy of events and blobs',
  restore: 'fill an empty store from a backup',
  check: 'audit the stored events and blobs',
  admin: 'ban, allow, block or withhold on a running relay',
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
  for (const [name, summary] of Object.entries(COMMANDS)) {
    const command = program.command(name).summary(summary);
    if (name !== wanted) continue;
    const { define }: CommandModule = await import(`./commands/${name}.js`);
    define(bindEnvironment(command));
    if (CONFIGURED.includes(name)) addConfigFlag(command);
  }
  await program.parseAsync(args, { from: 'user' });
}

function errorLine(message: string): string {
  const line = message.trim().replace(/\s*\n\s*/g, ' ');
  // A mistyped flag is echoed with its value, which may be a secret.
  const masked = line.replace(/nsec1\w+/gi, 'nsec1…').replace(/(:\/\/[^\s:/]*):\S*@/g, '$1:…@');
  return `rulekeep: ${printable(masked, 2000)}\n`;
}

function exitCodeFor(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : EXIT_CODES.usage;
  // The system's errors name their cause. Anything else is a bug, and its stack belongs in the report.
  const isExpected = error instanceof Failure || /^E[A-Z]+$/.test(codeOf(error) ?? '');
  if (isExpected) process.stderr.write(errorLine(messageOf(error)));
  else console.error(error);
  return EXIT_CODES[error instanceof Failure ? error.kind : 'unavailable'];
}

// A reader that has gone, as `head` does, is no fault of ours, and a lost log must not stop a server.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});
muteCommitTraces();

try {
  await run(process.argv.slice(2));
} catch (error) {
  process.exitCode = exitCodeFor(error);
}
