// `rulekeep verify` checks a Rule System and its module.

import type { Command } from 'commander';
import type { VerifyOptions, VerifyResult } from '../../client/rules/check.js';
import { verifyPublishers } from '../../client/rules/publisher.js';
import { verify } from '../../client/rules/verify.js';
import { EXIT_CODES, Failure } from '../../shared/failure.js';
import { printable } from '../../shared/printable.js';
import { wholeNumber } from '../../shared/whole-number.js';
import { type AuditFlags, addAuditFlags, auditOptionsOf } from '../flags/audit.js';
import { addExample } from '../flags/parsers.js';
import { type Io, print } from '../io.js';
import { createProgress } from '../output/progress.js';
import { verifyReport } from '../output/verify-report.js';

const EXIT_CODE_OF = { verified: 0, 'non-conforming': EXIT_CODES.failed, unverified: EXIT_CODES.unavailable };

interface VerifyFlags extends AuditFlags {
  minCopies?: number;
}

function exitCodeOf({ status, copies }: VerifyResult): number {
  return copies && copies.origins < copies.wanted ? EXIT_CODES.failed : EXIT_CODE_OF[status];
}

async function runAll(
  io: Io,
  options: Omit<VerifyOptions, 'id'>,
  show: (result: VerifyResult) => void,
): Promise<number> {
  const { publishers, relays } = options;
  if (!publishers || !relays)
    throw new Failure('usage', "give a Rule System's id, or --publisher and --relay to check all of a key's");
  const codes = new Set<number>();
  const unread = await verifyPublishers({ ...options, publishers }, (result) => {
    show(result);
    codes.add(exitCodeOf(result));
  });
  const doubts = unread.map(({ url, reason }) => `${url} may hold more: ${reason}`);
  if (codes.size === 0) doubts.push('no Rule System of that key was found');
  for (const doubt of doubts) print(io.stderr, `rulekeep: ${printable(doubt, 1000)}`);
  if (codes.has(EXIT_CODES.failed)) return EXIT_CODES.failed;
  return doubts.length > 0 ? EXIT_CODES.unavailable : Math.max(...codes);
}

export async function run(io: Io, id: string | undefined, flags: VerifyFlags): Promise<number> {
  const options = { ...auditOptionsOf(flags), minCopies: flags.minCopies };
  const show = (result: VerifyResult): void =>
    print(io.stdout, flags.json ? JSON.stringify(result) : verifyReport(result));
  if (id === undefined) return runAll(io, options, show);
  const progress = createProgress(io.stderr);
  progress.update('fetching and checking');
  const result = await verify({ id, ...options }).finally(progress.clear);
  show(result);
  return exitCodeOf(result);
}

export function define(command: Command): void {
  command
    .description(
      'Check a Rule System and its module, trusting no server. ' +
        'Exits 0 if it is verified, 1 if it is non-conforming or has too few copies, and 3 if it could not be checked.',
    )
    .argument('[id]', "the event's id: hex, note or nevent (default: every Rule System of --publisher)")
    .option(
      '--min-copies <n>',
      'ask every server and relay, and fail unless so many origins serve the module',
      wholeNumber(1, 100),
    );
  addAuditFlags(command, 'a relay to ask');
  addExample(command, 'rulekeep verify nevent1… --relay wss://rules.example.org --publisher npub1…');
}
