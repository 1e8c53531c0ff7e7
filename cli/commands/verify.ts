import type { Command } from 'commander';
import { type VerifyResult, verify } from '../../rules/verify.js';
import { EXIT_CODES } from '../../shared/failure.js';
import { printable } from '../../shared/printable.js';
import { parseServerUrl } from '../../shared/server-url.js';
import { addExample, listOf, wholeNumber } from '../flags.js';
import { publicKeyFlag } from '../keys.js';
import { createProgress } from '../progress.js';

interface VerifyFlags {
  relay?: string[];
  publisher?: string;
  cache?: string;
  allowPrivate?: boolean;
  timeout?: number;
  json?: boolean;
}

const EXIT_CODE_OF = { verified: 0, 'non-conforming': EXIT_CODES.failed, unverified: EXIT_CODES.unavailable };
const MARKS = { passed: 'ok', failed: 'FAILED', unknown: '?' };

function report({ status, id, checks, passedOver, event }: VerifyResult): string {
  const label = event?.content.split(/[\r\n]/)[0];
  return [
    `${status} ${id}${label ? ` "${printable(label, 80)}"` : ''}`,
    ...checks.map(
      ({ name, outcome, detail }) =>
        `  ${MARKS[outcome].padEnd(7)}${name.padEnd(10)}${printable(detail, 1000)}`,
    ),
    ...passedOver.map(({ url, reason }) => `  passed over ${printable(url)}: ${printable(reason)}`),
  ].join('\n');
}

async function run(id: string, flags: VerifyFlags): Promise<void> {
  const progress = createProgress();
  progress.update('fetching and checking');
  const result = await verify({
    id,
    relays: flags.relay,
    // `serve` reads the same variable, where "any" is common.
    publisher: flags.publisher === 'any' ? undefined : flags.publisher,
    cacheDirectory: flags.cache,
    allowPrivate: flags.allowPrivate,
    timeoutMs: flags.timeout && flags.timeout * 1000,
  }).finally(progress.clear);
  console.log(flags.json ? JSON.stringify(result) : report(result));
  process.exitCode = EXIT_CODE_OF[result.status];
}

export function define(command: Command): void {
  const relay = (text: string): string => parseServerUrl(text).relay;
  const publisher = (text: string): string => (text.toLowerCase() === 'any' ? 'any' : publicKeyFlag(text));
  command
    .description(
      'Check a Rule System and its module, trusting no server. ' +
        'Exits 0 if it is verified, 1 if it is non-conforming, and 3 if it could not be checked.',
    )
    .argument('<id>', "the event's id: hex, note or nevent")
    .option('--relay <url>', 'a relay to ask; repeatable', listOf(relay))
    .option('--publisher <key>', 'the key that must have signed it', publisher)
    .option('--cache <dir>', 'read <id>.json and <x>.wasm from here first, and keep them here')
    .option('--allow-private', "follow the event's URLs to private addresses too")
    .option(
      '--timeout <seconds>',
      'how long a server may stay silent, and the module may run',
      wholeNumber(1, 3600),
    )
    .option('--json', 'print JSON')
    .action(run);
  addExample(command, 'rulekeep verify nevent1… --relay wss://rules.example.org --publisher npub1…');
}
