// `rulekeep publish` publishes a module as a Rule System.

import { hash } from 'node:crypto';
import type { Command } from 'commander';
import { readUserFile } from '../../client/read-file.js';
import { isBunkerAddress } from '../../client/signing/bunker.js';
import { decodeText } from '../../disk/user-text.js';
import { MAX_REPORT_BYTES } from '../../publisher/inspect/report.js';
import { MAX_POW_BITS } from '../../publisher/publish/mine.js';
import {
  DEFAULT_BITS,
  type DryRun,
  dryRun,
  type PublishOptions,
  type PublishResult,
  publish,
} from '../../publisher/publish/publish.js';
import { Failure } from '../../shared/failure.js';
import { isHex64 } from '../../shared/hex.js';
import { parseJson } from '../../shared/json.js';
import { MAX_MODULE_BYTES } from '../../shared/module/wasm-profile.js';
import { isRecord, type NostrEvent, parseEvent } from '../../shared/nostr/event.js';
import { DEFAULT_MIN_POW_BITS, leadingZeroBits } from '../../shared/nostr/proof-of-work.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import { printable, shellWord } from '../../shared/printable.js';
import { parseServerUrl } from '../../shared/server-url.js';
import { wholeNumber } from '../../shared/whole-number.js';
import { timeoutOption } from '../flags/audit.js';
import { credentialsOf, publicKeyFlag, SECRET_KEY_HELP, secretKeyFlag } from '../flags/keys.js';
import { addExample, listOf, serverUrlFlag } from '../flags/parsers.js';
import { type Io, print } from '../io.js';
import { RULEKEEP } from '../output/command-name.js';
import { createProgress } from '../output/progress.js';
import { type Row, rows } from '../output/rows.js';

type SameAsOptions =
  | 'key'
  | 'label'
  | 'notes'
  | 'game'
  | 'abi'
  | 'bits'
  | 'again'
  | 'unsignedFor'
  | 'allowPrivate'
  | 'withMirrors';

interface PublishFlags extends Pick<PublishOptions, SameAsOptions> {
  relay: string[];
  server?: string[];
  notesFile?: string;
  spec?: string;
  specUrl?: string;
  uploadSpec?: boolean;
  source?: string;
  commit?: string;
  report?: string;
  signed?: string;
  dryRun?: boolean;
  timeout?: number;
  json?: boolean;
}

const MAX_TEXT_FILE_BYTES = 256 * 1024;

async function readText(io: Io, path: string): Promise<string> {
  const text = decodeText(await readUserFile(path, MAX_TEXT_FILE_BYTES, io.stdin), path).trim();
  if (text === '') throw new Failure('usage', `${path === '-' ? 'stdin' : path} is empty`);
  return text;
}

/** Signers give the bare event, or wrap it: in a list, an `EVENT` frame or an `event` member. */
function unwrap(value: unknown): unknown {
  if (Array.isArray(value) && (value.length === 1 || value[0] === 'EVENT')) return value.at(-1);
  return isRecord(value) && isRecord(value.event) ? value.event : value;
}

async function readSignedEvent(io: Io, path: string): Promise<NostrEvent> {
  const value = unwrap(parseJson(await readText(io, path)));
  if (value === undefined)
    throw new Failure('usage', `--signed: ${path} must hold one event as JSON, and nothing else`);
  if (isRecord(value) && !value.sig)
    throw new Failure('usage', `--signed: the event in ${path} has no sig yet`);
  const event = parseEvent(value);
  if (event instanceof Refusal) throw new Failure('usage', `--signed: ${path}: ${event.reason}`);
  return event;
}

async function specOf(
  io: Io,
  { spec, specUrl: url, uploadSpec }: PublishFlags,
): Promise<PublishOptions['spec']> {
  if (spec === undefined && url !== undefined) throw new Failure('usage', '--spec-url needs --spec');
  if (uploadSpec && (spec === undefined || isHex64(spec.toLowerCase())))
    throw new Failure('usage', '--upload-spec needs --spec with a file');
  if (spec === undefined) return undefined;
  if (isHex64(spec.toLowerCase())) return { digest: spec, url };
  if (/^https?:/i.test(spec)) {
    throw new Failure('usage', '--spec takes a file or its SHA-256; the link goes in --spec-url');
  }
  const bytes = await readUserFile(spec, MAX_MODULE_BYTES, io.stdin);
  if (!uploadSpec)
    print(
      io.stderr,
      "note: only the specification's SHA-256 is published; --upload-spec stores the file too",
    );
  return { digest: hash('sha256', bytes), url, bytes: uploadSpec ? bytes : undefined };
}

async function optionsOf(io: Io, file: string, flags: PublishFlags): Promise<PublishOptions> {
  const { source, commit, notesFile, report, signed, timeout } = flags;
  if ((source === undefined) !== (commit === undefined)) {
    throw new Failure('usage', '--source and --commit go together');
  }
  if (notesFile !== undefined && flags.notes !== undefined) {
    throw new Failure('usage', 'give --notes or --notes-file, not both');
  }
  if ([file, notesFile, report, signed, flags.spec].filter((path) => path === '-').length > 1) {
    throw new Failure('usage', 'only one input can come from stdin');
  }
  return {
    ...flags,
    module: await readUserFile(file, MAX_MODULE_BYTES, io.stdin),
    relays: flags.relay,
    servers: flags.server,
    notes: notesFile === undefined ? flags.notes : await readText(io, notesFile),
    spec: await specOf(io, flags),
    source: source === undefined || commit === undefined ? undefined : { url: source, commit },
    report:
      report === undefined
        ? undefined
        : decodeText(await readUserFile(report, MAX_REPORT_BYTES, io.stdin), report),
    signedEvent: signed === undefined ? undefined : await readSignedEvent(io, signed),
    timeoutMs: timeout && timeout * 1000,
    ...(await credentialsOf(io, flags.key)),
  };
}

function resultText(result: PublishResult, relays: readonly string[]): string {
  const { status, id, game, abi, digest, urls } = result;
  const facts: Row[] = [
    ['game', game],
    ['abi', abi],
    ['module', digest],
    ['work', `${leadingZeroBits(id)} bits`],
    ...urls.map((url): Row => ['url', printable(url)]),
    ...relays.map((relay): Row => ['relay', relay]),
    ['nevent', 'nevent' in result ? result.nevent : id],
  ];
  return [
    `${status === 'published' ? 'published' : 'already published'} ${id}`,
    ...rows(facts, 8),
    `Check it with: ${RULEKEEP} verify ${id} --relay ${shellWord(relays[0] ?? '')}`,
  ].join('\n');
}

function warn(io: Io, warnings: readonly string[]): void {
  for (const warning of warnings) print(io.stderr, `warning: ${printable(warning, 2000)}`);
}

function dryRunText({ event, alreadyPublished }: DryRun): string {
  const { tags, ...rest } = event;
  const json = (value: unknown): string => printable(JSON.stringify(value), 20_000);
  return [
    alreadyPublished
      ? 'This event is published already, so no new one would be made:'
      : 'This event would be published:',
    ...rows(Object.entries(rest).map(([name, value]) => [name, json(value)])),
    ...rows([['tags', tags.map(json)]]),
    'Nothing was written. Whether a relay takes an event is known only once it is sent.',
  ].join('\n');
}

export async function run(io: Io, file: string, flags: PublishFlags): Promise<number> {
  const options = await optionsOf(io, file, flags);
  if (flags.dryRun) {
    const result = await dryRun(options);
    warn(io, result.warnings);
    print(io.stdout, flags.json ? JSON.stringify(result) : dryRunText(result));
    return 0;
  }
  const progress = createProgress(io.stderr);
  const onMining = (hashes: number, expected: number): void => {
    // Mining has no fixed end, so the bar shows the chance of having finished by now.
    const text = `mining ${Math.log2(expected)} bits: ${hashes.toLocaleString('en')} hashes`;
    progress.update(text, 1 - Math.exp(-hashes / expected));
  };
  const isRemote = typeof flags.key === 'string' && isBunkerAddress(flags.key);
  progress.update(
    `checking and uploading the module${isRemote ? '; approve the requests in your signer' : ''}`,
  );
  const result = await publish({ ...options, onMining }).finally(progress.clear);
  warn(io, result.warnings);
  if (flags.json) print(io.stdout, JSON.stringify(result));
  else if (flags.unsignedFor === undefined) print(io.stdout, resultText(result, [...new Set(flags.relay)]));
  else {
    print(io.stdout, JSON.stringify(result.event));
    const next = 'Sign this event as it is, then run publish again with --signed FILE.';
    print(io.stderr, result.status === 'unsigned' ? next : 'This event is signed and published already.');
  }
  return 0;
}

export function define(command: Command): void {
  const server = (text: string): string => parseServerUrl(text).origin;
  const bits = wholeNumber(DEFAULT_MIN_POW_BITS, MAX_POW_BITS);
  command
    .description(
      'Publish a module as a Rule System: check it, upload it, mine and sign the event, and read it all back. ' +
        'After a failure, the same command finishes the job.',
    )
    .argument('<file>', 'the WebAssembly module')
    .requiredOption('--relay <url>', 'a relay to publish to; repeatable', listOf(serverUrlFlag))
    .option('--server <url>', "a Blossom server; repeatable (default: each relay's origin)", listOf(server))
    .option('--key <key>', `the secret key: ${SECRET_KEY_HELP}`, secretKeyFlag)
    .option('--bits <n>', `the proof of work (default: ${DEFAULT_BITS}, or what a relay asks for)`, bits)
    .option('--dry-run', 'show the event, and make the checks that write nothing')
    .option('--again', 'allow a second Rule System for the same module, with other details')
    .option('--allow-private', 'allow url tags and redirects that lead to a private network')
    .addOption(timeoutOption())
    .option('--json', 'print JSON')
    .optionsGroup('What the event says, for ever:')
    .option('--with-mirrors', 'a url tag for each mirror that the relays name')
    .option('--label <text>', 'one line that names these rules')
    .option('--notes <text>', 'more text, after the label')
    .option('--notes-file <file>', 'the same, from a file')
    .option('--spec <file|sha256>', 'the specification that the module implements')
    .option('--upload-spec', 'store that file beside the module, where mirrors copy it')
    .option('--spec-url <url>', 'where to read the specification')
    .option('--source <url>', "the repository of the module's source")
    .option('--commit <ref>', 'the commit or tag that it was built from')
    .option('--report <file>', 'what "rulekeep inspect --report" wrote; it is stored beside the module')
    .option('--game <name>', 'the game, for a module of another ABI')
    .option('--abi <name>', 'that ABI')
    .optionsGroup('With an outside signer:')
    .option('--unsigned-for <pubkey>', 'print the event, mined for this key and unsigned', publicKeyFlag)
    .option('--signed <file>', 'publish this signed event ("-" reads stdin)');
  addExample(
    command,
    'rulekeep publish game.wasm --relay wss://rules.example.org --key my.key --label "My game 1.0"',
  );
}
