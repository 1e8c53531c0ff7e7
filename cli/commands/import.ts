// `rulekeep import` stores the events of a file.

import { basename, dirname } from 'node:path';
import type { Command } from 'commander';
import { readEventFile } from '../../games/files/event-file.js';
import { loadSignatureCheck } from '../../games/replay/sources.js';
import { TakeBack } from '../../mirror/mend/take-back.js';
import { ImportedGames, keepBundledModule } from '../../mirror/second-hand/import.js';
import { filePlace } from '../../mirror/second-hand/origin.js';
import { openMirrorStore } from '../../mirror/store/store.js';
import { addClubs } from '../../relay/store/clubs.js';
import type { LogOptions } from '../../relay/store/event-log.js';
import { EXIT_CODES, Failure } from '../../shared/failure.js';
import type { EventLine } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { DEFAULT_MIN_POW_BITS } from '../../shared/nostr/proof-of-work.js';
import { counted } from '../../shared/printable.js';
import { wholeNumber } from '../../shared/whole-number.js';
import { isList } from '../../storage/backup/manifest.js';
import { BackupRemains } from '../../storage/backup/remains.js';
import { type BadLine, type ImportResult, importEvents } from '../../storage/import-events.js';
import { keepIdentity } from '../../storage/recovery/account/identity.js';
import type { Reporter } from '../../storage/reporter.js';
import { closing, openStores, type StoreLocation, type Stores } from '../../storage/stores.js';
import { publicKeyFlag } from '../flags/keys.js';
import { addExample, listOf } from '../flags/parsers.js';
import { addLimitFlags, addRoleFlag, addSessionKindsFlag, addStoreFlags } from '../flags/server.js';
import type { Io } from '../io.js';
import { stderrLogger } from '../output/log-writer.js';
import { TerminalReporter } from '../output/terminal-reporter.js';

interface ImportFlags extends StoreLocation, LogOptions {
  adopt?: boolean;
  witness?: string[];
  club?: string;
  minPow: number;
  eventQuotaBytes: number;
  json?: boolean;
}

function summary({ imported, held, outdated, refused }: ImportResult): string {
  const others = Object.entries({ 'already held': held, outdated, refused })
    .filter(([, count]) => count > 0)
    .map(([state, count]) => `; ${counted(count)} ${state}`);
  return `imported ${counted(imported, 'event')}${others.join('')}`;
}

interface Input {
  input: AsyncIterable<EventLine>;
  /** As a chain of origin names it. */
  place: string;
  /** That of the backup whose list the file is. */
  identity?: string;
  /** A bundle's. */
  module?: Uint8Array;
}

/** Reads the first entry at once, so that a mistyped file name makes no store. */
async function openInput(io: Io, file: string): Promise<Input> {
  if (file === '-' && io.stdin.isTTY) throw new Failure('usage', 'name a file of events, or pipe them in');
  let module: Uint8Array | undefined;
  const entries = readEventFile(file === '-' ? io.stdin : file, (bundle) => {
    module = bundle.module;
  });
  const first = await entries.next();
  async function* all(): AsyncGenerator<EventLine> {
    if (!first.done) yield first.value;
    yield* entries;
  }
  const backup = isList(basename(file)) ? await BackupRemains.open(dirname(file)) : undefined;
  return { input: all(), identity: await backup?.identity(), place: filePlace(basename(file)), module };
}

async function importFile(
  stores: Stores,
  { input, place, identity, module }: Input,
  flags: ImportFlags,
  reporter: Reporter<BadLine>,
): Promise<ImportResult> {
  const { log, account } = stores;
  const { adopt, witness, club, eventQuotaBytes } = flags;
  // First, since the file may hold a deletion that its store did not obey.
  if (club) await addClubs(log, [club]);
  // `serve` reads the same variable, and a raised minimum binds direct writes only.
  const minPow = Math.min(flags.minPow, DEFAULT_MIN_POW_BITS);
  const options = { checkSignature: await loadSignatureCheck(), eventQuotaBytes };
  const witnesses = log.role === 'archive' ? witness : undefined;
  const takeBack = await TakeBack.open(stores, options.checkSignature);
  const store = await openMirrorStore(stores, { ...options, takesSessionEvents: witnesses !== undefined });
  const games = new ImportedGames(store, reporter);
  const rules = new Set<string>();
  async function* lines(): AsyncGenerator<EventLine> {
    for await (const entry of witnesses ? games.sift(input) : input) {
      if (module && 'event' in entry && entry.event.kind === Kind.ruleSystem) rules.add(entry.event.id);
      yield entry;
    }
  }
  const quota = { bytes: eventQuotaBytes, reserveBytes: 0 };
  const defer = takeBack && games.keep.bind(games);
  const result = await importEvents(
    log,
    lines(),
    { adopt, minPow, quota, losses: account.losses, defer },
    reporter,
  );
  if (adopt && identity) await keepIdentity(account, identity);
  const reason = module && (await keepBundledModule(store, rules, module));
  if (reason) {
    result.refused++;
    reporter.problem({ line: 1, reason });
  }
  if (witnesses) await games.takeSecondHand(witnesses, place, result);
  if (takeBack) await games.takeBack(takeBack, result);
  return result;
}

export async function run(io: Io, file: string = '-', flags: ImportFlags, command: Command): Promise<number> {
  const input = await openInput(io, file);
  const reporter = new TerminalReporter<BadLine>(io, ({ line, reason }) => `line ${line}: ${reason}`);
  // A variable may be meant for another command, so only a flag that is typed asks for an archive.
  const role = command.getOptionValueSource('witness') === 'cli' ? (flags.role ?? 'archive') : flags.role;
  const work = closing(await openStores({ ...flags, role, logger: stderrLogger(io) }), (stores) =>
    importFile(stores, input, flags, reporter),
  );
  const { refused } = await reporter.conclude(work, flags.json, summary);
  return refused > 0 ? EXIT_CODES.failed : 0;
}

export function define(command: Command): void {
  command
    .description('Verify and store events. A bad line is reported, the rest goes in, and the exit code is 1.')
    .argument(
      '[file]',
      'JSON lines, a JSON array or ["EVENT", ...] frames, gzipped or not, or a bundle; stdin by default',
    );
  addStoreFlags(command)
    .option('--adopt', 'take games too: for moving your own history into an empty store')
    .option(
      '--witness <key>',
      "take games into an archive, as far as this key's receipts vouch for them; repeatable",
      listOf(publicKeyFlag),
    )
    .option('--club <key>', "keep this club's events for ever, as serve --club does", publicKeyFlag)
    .option(
      '--min-pow <n>',
      'ask for less proof of work than the default',
      wholeNumber(0, 256),
      DEFAULT_MIN_POW_BITS,
    )
    .option('--json', 'print JSON');
  addLimitFlags(addRoleFlag(addSessionKindsFlag(command)), ['eventQuotaBytes']);
  addExample(
    command,
    'strfry export | rulekeep import --data data --adopt',
    'rulekeep import game.html --data archive --witness npub1…',
  );
}
