// `rulekeep bundle` writes a game as one HTML file.

import { stat } from 'node:fs/promises';
import type { Command } from 'commander';
import { replaceFile } from '../../disk/durable-files.js';
import { recordGame } from '../../games/replay/record.js';
import { bundleText } from '../../server/pages/bundle/write.js';
import { Failure } from '../../shared/failure.js';
import { counted, formatBytes, printable } from '../../shared/printable.js';
import { exitCodeOf, isDoubt, Unverified } from '../../shared/receipt/judgement.js';
import { diskFault, fileFault } from '../../shared/system-errors.js';
import { addAuditFlags, addTrustFlags, type TrustFlags, trustOptionsOf } from '../flags/audit.js';
import { addExample } from '../flags/parsers.js';
import { type Io, print } from '../io.js';
import { createProgress } from '../output/progress.js';
import { verdictLines } from '../output/replay-report.js';

interface BundleFlags extends TrustFlags {
  file?: string;
  out: string;
}

/** An earlier file of that name stays as it is until the new one is whole. Gives the size. */
async function save(path: string, text: AsyncIterable<string>): Promise<number> {
  try {
    await replaceFile(path, text);
    return (await stat(path)).size;
  } catch (error) {
    throw new Failure(
      diskFault(error) ? 'unavailable' : 'usage',
      `cannot write ${path}: ${fileFault(error)}`,
    );
  }
}

export async function run(io: Io, session: string | undefined, flags: BundleFlags): Promise<number> {
  const { out, file } = flags;
  // Renaming would put the file in the place of a device or a pipe.
  if (out === '-' || (await stat(out).catch(() => undefined))?.isFile() === false) {
    throw new Failure('usage', `${out} is not a plain file; give --out a name such as game.html`);
  }
  const progress = createProgress(io.stderr);
  progress.update('fetching and replaying');
  const { result, events, module, profiles } = await recordGame({
    session,
    file,
    stdin: file === '-' ? io.stdin : undefined,
    ...trustOptionsOf(flags),
  }).finally(progress.clear);
  if (result.outcome === 'unverified') throw new Unverified(`${result.reason}. Nothing was written.`);
  const stated = { moves: result.moves, claims: result.conclusions };
  const bytes = await save(
    out,
    bundleText({ session: result.session, events, module: [module], profiles, ...stated }),
  );
  const wrote = `Wrote ${printable(out)}: ${formatBytes(bytes)}, with ${counted(events.length, 'event')} and the module`;
  print(
    io.stdout,
    flags.json
      ? JSON.stringify({ ...result, bundle: { path: out, bytes } })
      : [...verdictLines(result), '', wrote].join('\n'),
  );
  return isDoubt(result.outcome) ? exitCodeOf(result.outcome) : 0;
}

export function define(command: Command): void {
  command
    .description(
      'Replay a game, and write it as one HTML file that shows and checks it with no network. ' +
        'A game with a false conclusion is written too; one that is unverified or cannot be replayed is not.',
    )
    .argument('[session]', "the Game Session's id: hex, note or nevent; not needed if --file holds one game")
    .option('--out <path>', 'the file to write', 'game.html')
    .option(
      '--file <path>',
      'read the game from JSON lines or a bundle, not from relays; - is standard input',
    );
  addAuditFlags(addTrustFlags(command), "a relay to ask, at best the session's timing relay");
  addExample(command, 'rulekeep bundle nevent1… --relay wss://relay.example.org --out game.html');
}
