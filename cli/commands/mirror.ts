// `rulekeep mirror` copies from other relays, or pushes to one.

import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Command } from 'commander';
import { type Credentials, withSigner } from '../../client/signing/credentials.js';
import { startFollowing } from '../../mirror/follow/follower.js';
import { Ledger, type MirrorReport, totalOf } from '../../mirror/ledger.js';
import { mirror, type OnStage } from '../../mirror/pass.js';
import { push } from '../../mirror/push.js';
import { mirrorExitCode, reportText } from '../../mirror/report-text.js';
import type { MirrorSettings } from '../../mirror/settings.js';
import { openMirrorStore } from '../../mirror/store/store.js';
import { acceptAlarms, alarmText, openAlarms, readSourceRecord } from '../../mirror/watch/alarms.js';
import { SignaturePool } from '../../relay/signatures/pool.js';
import type { Limits } from '../../server/limits.js';
import { EXIT_CODES, Failure } from '../../shared/failure.js';
import { isHex64 } from '../../shared/hex.js';
import { Kind } from '../../shared/nostr/kinds.js';
import type { Signatory } from '../../shared/nostr/signer.js';
import { counted, printable, utcText } from '../../shared/printable.js';
import { parseServerUrl } from '../../shared/server-url.js';
import {
  closing,
  openStores,
  type StoreLocation,
  type StoreOptions,
  type Stores,
} from '../../storage/stores.js';
import { credentialsOf, SECRET_KEY_HELP, type SecretKey, secretKeyFlag } from '../flags/keys.js';
import { addExample, listOf, serverUrlFlag } from '../flags/parsers.js';
import { addSelectionFlags, demandPublishers, type SelectionFlags, selectionOf } from '../flags/selection.js';
import { addLimitFlags, addSessionKindsFlag, addStoreFlags } from '../flags/server.js';
import { type Io, print } from '../io.js';
import { stderrLogger } from '../output/log-writer.js';
import { createProgress } from '../output/progress.js';

const QUOTAS = ['eventQuotaBytes', 'blobQuotaBytes', 'maxBlobs', 'maxBlobBytes'] as const;
const PROGRESS_MS = 100;

interface MirrorFlags extends StoreLocation, SelectionFlags, Pick<Limits, (typeof QUOTAS)[number]> {
  follow?: boolean;
  acceptAlarm?: string[];
  allowMissing?: boolean;
  allowPrivate?: boolean;
  cache?: string;
  json?: boolean;
  sessionKinds?: number[];
  to?: string;
  server?: string;
  key?: SecretKey;
}

interface Push {
  to: string;
  credentials: Credentials;
}

async function withProgress(
  io: Io,
  work: (ledger: Ledger, onStage: OnStage) => Promise<unknown>,
): Promise<MirrorReport> {
  const ledger = new Ledger();
  const progress = createProgress(io.stderr);
  let draw = (): void => {};
  const timer = setInterval(() => draw(), PROGRESS_MS);
  try {
    await work(ledger, (stage, total) => {
      draw = (): void => {
        const done = Object.values(ledger.counts.modules).reduce((sum, count) => sum + count);
        if (total) progress.update(`${stage}: ${done} of ${total}`, done / total);
        else progress.update(`${stage}: ${totalOf(ledger, 'copied')} copied`);
      };
    });
    return ledger.report();
  } finally {
    clearInterval(timer);
    progress.clear();
  }
}

/** The report is about the destination, and names what could not be had from the sources too. */
async function pushOn(
  io: Io,
  stores: Stores,
  { to, credentials }: Push,
  flags: MirrorFlags,
  fetched?: MirrorReport,
): Promise<MirrorReport> {
  const destination = {
    relay: to,
    server: flags.server ?? parseServerUrl(to).origin,
    allowPrivate: flags.allowPrivate,
  };
  const work = (signer: Signatory | undefined): Promise<MirrorReport> =>
    withProgress(io, async (ledger, onStage) => {
      const gaps = fetched?.gaps ?? [];
      for (const gap of gaps) if (gap.item === 'ruleSystems') ledger.lacks(gap);
      for (const { source, reason } of fetched?.unproven ?? []) ledger.doubt(source, reason);
      for (const alarm of fetched?.alarms ?? []) ledger.alarms.push(alarm);
      onStage(`pushing to ${parseServerUrl(to).relay}`);
      await push(stores, selectionOf(flags), { ...destination, signer }, ledger, gaps);
    });
  return withSigner(credentials, work, [Kind.blossomAuth, Kind.relayAuth]);
}

function conclude(io: Io, report: MirrorReport, flags: MirrorFlags): number {
  const whole = mirrorExitCode({ ...report, alarms: undefined }, false) === 0 && !report.withheld;
  print(io.stdout, flags.json ? JSON.stringify({ whole, ...report }) : reportText(report, flags));
  return mirrorExitCode(report, flags.allowMissing === true);
}

async function follow(io: Io, settings: MirrorSettings, flags: MirrorFlags): Promise<number> {
  const stopped = io.stopSignal();
  const logger = stderrLogger(io, flags.json ? 'json' : 'text');
  const following = startFollowing(settings, logger);
  await stopped;
  const statuses = following.status();
  await following.stop();
  for (const status of statuses) logger('info', 'mirror stopped', { ...status });
  return 0;
}

async function copy(
  io: Io,
  sources: string[],
  stores: Stores,
  flags: MirrorFlags,
  onward?: Push,
): Promise<number> {
  const { cache, sessions = false, eventQuotaBytes } = flags;
  const signatures = SignaturePool.forBulk();
  try {
    const terms = { checkSignature: signatures.check, eventQuotaBytes, takesSessionEvents: sessions };
    const settings: MirrorSettings = {
      sources,
      selection: selectionOf(flags),
      store: await openMirrorStore(stores, terms),
      maxModuleBytes: flags.maxBlobBytes,
      allowPrivate: flags.allowPrivate,
      cache,
    };
    if (flags.follow) return await follow(io, settings, flags);
    const report = await withProgress(io, (ledger, onStage) => mirror(settings, ledger, onStage));
    return conclude(io, onward ? await pushOn(io, stores, onward, flags, report) : report, flags);
  } finally {
    await signatures.close();
  }
}

/** Accepts only what is on record, and so asks no source. */
async function accept(io: Io, sources: string[], { log }: Stores, flags: MirrorFlags): Promise<number> {
  const names = sources.map((source) => parseServerUrl(source).relay);
  const ids = flags.acceptAlarm?.includes('all') ? undefined : flags.acceptAlarm;
  const open = new Set<string>();
  for (const source of names) {
    const record = await readSourceRecord(log, source);
    if (!record) throw new Failure('usage', `this store has never mirrored ${printable(source)}`);
    for (const { id } of openAlarms(record)) open.add(id);
  }
  const unknown = ids?.find((id) => !open.has(id));
  if (unknown) throw new Failure('usage', `--accept-alarm: no alarm stands for ${unknown}`);
  const accepted: string[] = [];
  for (const source of names) {
    const { alarms, silentSince } = await acceptAlarms(log, source, ids);
    for (const alarm of alarms) accepted.push(`${source}: ${alarmText(alarm)}`);
    if (silentSince !== undefined)
      accepted.push(`${source}: it could not be read since ${utcText(silentSince)}`);
  }
  const lines = [
    ...accepted.map((line) => printable(line, 1000)),
    `accepted ${counted(accepted.length, 'alarm')}`,
  ];
  print(io.stdout, flags.json ? JSON.stringify({ accepted }) : lines.join('\n'));
  return 0;
}

function alarmFlag(text: string): string {
  if (text === 'all' || isHex64(text)) return text;
  throw new Failure('usage', 'give the id that the alarm names, in hex, or "all"');
}

/** It goes when the command ends, by Ctrl-C too. */
function scratchDirectory(io: Io): string {
  const directory = mkdtempSync(join(tmpdir(), 'rulekeep-'));
  io.onExit(() => rmSync(directory, { recursive: true, force: true }));
  io.stopSignal().then(() => io.exit(EXIT_CODES.unavailable));
  return directory;
}

function checkFlags(
  sources: readonly string[],
  flags: MirrorFlags,
  isTyped: (name: string) => boolean,
): void {
  const refuse = (message: string): never => {
    throw new Failure('usage', message);
  };
  if (flags.to === undefined) {
    if (sources.length === 0) refuse("name a relay to copy from, or push this store's rules with --to URL");
    if (isTyped('server')) refuse('--server goes with --to');
  } else if (flags.follow)
    refuse('--to makes one pass, so leave out --follow and run it again from time to time');
  else if (flags.sessions)
    refuse('--to pushes rules and no games, since no relay takes those by copy; leave out --sessions');
  if (flags.acceptAlarm && (!isTyped('acceptAlarm') || flags.follow || flags.to !== undefined))
    refuse('--accept-alarm is typed for one run, which copies nothing; leave out --follow and --to');
  if (isTyped('witness') && !flags.sessions) refuse('--witness goes with --sessions');
  if (flags.follow) demandPublishers(flags, '--follow');
}

export async function run(io: Io, given: string[], flags: MirrorFlags, command: Command): Promise<number> {
  const sources = [...new Set(given.map(serverUrlFlag))];
  // A variable may be meant for another command.
  const isTyped = (name: string): boolean => command.getOptionValueSource(name) === 'cli';
  checkFlags(sources, flags, isTyped);
  const { to, sessions } = flags;
  const common = { limits: flags, logger: stderrLogger(io) };
  if (flags.acceptAlarm) {
    const stores = await openStores({ ...flags, ...common, sessionKinds: undefined, mustExist: true });
    return closing(stores, () => accept(io, sources, stores, flags));
  }
  const onward = to === undefined ? undefined : { to, credentials: await credentialsOf(io, flags.key) };
  if (onward && sources.length === 0) {
    const stores = await openStores({
      ...flags,
      ...common,
      sessionKinds: undefined,
      mustExist: true,
      readOnly: true,
    });
    return closing(stores, async () => conclude(io, await pushOn(io, stores, onward, flags), flags));
  }
  // What is only passed on stays out of the user's own store, where it would be for ever.
  const passesOn = to !== undefined && !isTyped('data') && !isTyped('database');
  const location: StoreOptions = passesOn
    ? { data: scratchDirectory(io), keepsNoAccount: true }
    : {
        ...flags,
        role: sessions ? 'archive' : undefined,
        sessionKinds: sessions ? flags.sessionKinds : undefined,
      };
  return closing(await openStores({ ...location, ...common }), (stores) =>
    copy(io, sources, stores, flags, onward),
  );
}

export function define(command: Command): void {
  command
    .description(
      "Copy Rule Systems, their publishers' server lists and their modules, and say if the copy is whole.",
    )
    .argument('[source...]', 'the relays to copy from; with --to and none, the store');
  addSessionKindsFlag(addSelectionFlags(addStoreFlags(command)))
    .option('--follow', 'keep up until stopped; needs --from')
    .option('--cache <dir>', "also write each Rule System and module there, as Sashité's clients cache them")
    .option('--allow-missing', 'exit with 0 although something is missing that the source lacks too')
    .option(
      '--accept-alarm <id>',
      'copy nothing, and end the alarm with this id, or "all"; repeatable',
      listOf(alarmFlag),
    )
    .option('--allow-private', 'fetch modules from private and link-local addresses too')
    .option('--json', 'print the report, or the log of --follow, as JSON')
    .optionsGroup("Pushing to somebody else's server:")
    .option('--to <url>', 'send the Rule Systems and their modules to this relay', serverUrlFlag)
    .option(
      '--server <url>',
      "send the modules to this Blossom server (default: that relay's origin)",
      (text: string) => parseServerUrl(text).origin,
    )
    .option('--key <key>', `a key that may upload there: ${SECRET_KEY_HELP}`, secretKeyFlag);
  addLimitFlags(command, QUOTAS);
  addExample(
    command,
    'rulekeep mirror wss://rules.example.org --data mirror',
    'rulekeep mirror wss://rules.example.org --data archive --sessions --follow --from any',
    'rulekeep mirror wss://archive.example.org --data archive --sessions --witness npub1…',
    'rulekeep mirror --data mirror --to wss://friend.example.org --key my.key',
  );
}
