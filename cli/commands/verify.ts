import type { Command } from 'commander';
import { type VerifyResult, verify } from '../../client/verify/verify.js';
import { EXIT_CODES } from '../../shared/failure.js';
import { printable } from '../../shared/printable.js';
import { type AuditFlags, addAuditFlags, auditOptionsOf } from '../flags/audit.js';
import { addExample } from '../flags/parsers.js';
import { createProgress } from '../output/progress.js';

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

async function run(id: string, flags: AuditFlags): Promise<void> {
  const progress = createProgress();
  progress.update('fetching and checking');
  const result = await verify({ id, ...auditOptionsOf(flags) }).finally(progress.clear);
  console.log(flags.json ? JSON.stringify(result) : report(result));
  process.exitCode = EXIT_CODE_OF[result.status];
}

export function define(command: Command): void {
  command
    .description(
      'Check a Rule System and its module, trusting no server. ' +
        'Exits 0 if it is verified, 1 if it is non-conforming, and 3 if it could not be checked.',
    )
    .argument('<id>', "the event's id: hex, note or nevent")
    .action(run);
  addAuditFlags(command, 'a relay to ask');
  addExample(command, 'rulekeep verify nevent1… --relay wss://rules.example.org --publisher npub1…');
}
