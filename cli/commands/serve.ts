// `rulekeep serve` runs the relay and the blob store until they are stopped.

import { createRequire } from 'node:module';
import { join } from 'node:path';
import type { Command } from 'commander';
import { isBunkerAddress } from '../../client/signing/bunker.js';
import type { RelayIdentity } from '../../relay/information.js';
import { obstaclesToSashite } from '../../relay/sashite.js';
import { parseAddressRange } from '../../server/http/client-address.js';
import type { Limits } from '../../server/limits.js';
import { mirrorExtension } from '../../server/mirror.js';
import type { ServerOptions } from '../../server/options.js';
import { DEFAULT_HOST } from '../../server/options.js';
import type { WorkerSeat } from '../../server/parts.js';
import { type AssembledServer, assembleServer, demandPublicUrl } from '../../server/server.js';
import { codeOf, Failure } from '../../shared/failure.js';
import type { Logger } from '../../shared/logger.js';
import { parsePublicKey } from '../../shared/nostr/identifiers.js';
import { wholeNumber } from '../../shared/whole-number.js';
import { prepareDataDirectory } from '../../storage/data-directory.js';
import {
  credentialsOf,
  newSecretKey,
  publicKeyFlag,
  publisherFlag,
  type SecretKey,
  saveSecretKey,
  secretKeyFlag,
} from '../flags/keys.js';
import { addExample, listOf, oneOf, serverUrlFlag } from '../flags/parsers.js';
import {
  addServeMirrorFlags,
  checkMirrorFlags,
  demandPublishers,
  type ServeMirrorFlags,
  selectionOf,
} from '../flags/selection.js';
import {
  addLimitFlags,
  addListenFlags,
  addRoleFlag,
  addSessionKindsFlag,
  addStoreFlags,
  kindList,
} from '../flags/server.js';
import { type Io, print } from '../io.js';
import { type LogFormat, stderrLogger } from '../output/log-writer.js';
import { localUse, serveBanner } from '../output/serve-banner.js';

/** Plain data, since workers get them in a message. */
export interface ServeFlags extends ServerOptions, RelayIdentity, Limits, ServeMirrorFlags {
  publisher?: string[];
  admin?: string[];
  formerUrl?: string[];
  retireKey?: string[];
  writer?: string[];
  localKey?: boolean;
  acceptClock?: boolean;
  host: string;
  port: number;
  workers: number;
  logFormat: LogFormat;
}

/** How long a start may go on after the signal to stop. */
const START_GRACE_MS = 2000;
/** Each takes places among LMDB's 126 readers. */
const MAX_WORKERS = 32;

/** Returns the key's file, which is made on the first run. */
async function ensureLocalKey(data: string): Promise<string> {
  const path = join(data, 'publisher.key');
  await prepareDataDirectory(data);
  await saveSecretKey(path, newSecretKey()).catch((error: unknown) => {
    if (codeOf(error) !== 'EEXIST') throw error;
  });
  return path;
}

/** A start can hang on a store that never answers. Nothing is acknowledged yet, so it may be cut short. */
async function unlessStuck<T>(
  io: Io,
  starting: Promise<T>,
  stopped: Promise<void>,
  logger: Logger,
): Promise<T> {
  const started = await Promise.race([starting, stopped]);
  if (started !== undefined) return started;
  const timer = setTimeout(() => {
    logger('warn', 'stopped before the start had finished');
    // An exit with a code would wait for a thread that is stuck in the file system.
    io.exit('SIGTERM');
  }, START_GRACE_MS);
  return starting.finally(() => clearTimeout(timer));
}

/** Receipts are signed within a second and must not wait for another machine, so the secret itself is needed. */
async function secretOf(io: Io, key: SecretKey | undefined): Promise<Uint8Array | undefined> {
  if (key === undefined) return undefined;
  if (typeof key === 'string' && isBunkerAddress(key))
    throw new Failure(
      'usage',
      '--server-key takes a secret key (hex, nsec or ncryptsec), not a remote signer: a receipt cannot wait for another machine',
    );
  const { withSigner } = await import('../../client/signing/credentials.js');
  return withSigner(await credentialsOf(io, key), async (signer) => signer?.secretKey);
}

async function start(
  flags: ServeFlags,
  logger: Logger,
  worker: WorkerSeat | undefined,
): Promise<{ server: AssembledServer; keyFile?: string }> {
  const { name, description, contact, icon, pubkey } = flags;
  const { mirror: sources, allowPrivate } = flags;
  const leads = worker?.leads ?? true;
  checkMirrorFlags(flags);
  if (sources) demandPublishers(flags, '--mirror');
  const mirror = sources && mirrorExtension({ sources, selection: selectionOf(flags), allowPrivate });
  if (flags.sessions && flags.role === 'timing')
    throw new Failure('usage', '--sessions copies games into an archive; leave out --role timing');
  const keyFile = flags.localKey ? await ensureLocalKey(flags.data) : undefined;
  // Paths on this machine are no business of other visitors.
  const isOnlyLocal = flags.host === DEFAULT_HOST && !flags.publicUrl && !flags.trustProxy;
  const server = await assembleServer({
    ...flags,
    role: flags.sessions ? 'archive' : flags.role,
    publishers: [...(flags.publisher ?? []), ...(keyFile ? [publicKeyFlag(keyFile)] : [])],
    admins: flags.admin,
    formerUrls: flags.formerUrl,
    retireKeys: flags.retireKey,
    writers: flags.writer,
    identity: { name, description, contact, icon, pubkey },
    limits: flags,
    logger,
    worker,
    extensions: [demandPublicUrl, ...(mirror && leads ? [mirror.extension] : [])],
    mirrorStatus: mirror?.status,
    mirrorOf: sources,
    mirroredPublishers: mirror && selectionOf(flags).publishers,
    localUse: flags.localKey && isOnlyLocal ? localUse(keyFile) : undefined,
  });
  return { server, keyFile };
}

function announce(
  io: Io,
  flags: ServeFlags,
  logger: Logger,
  server: AssembledServer,
  keyFile?: string,
): void {
  const { relayUrl, backend } = server;
  const facts = { relay: relayUrl, ...backend.stores.description, signatures: backend.signatures.engine };
  if (flags.logFormat === 'text') print(io.stdout, serveBanner(backend, keyFile));
  else logger('info', 'listening', facts);
  if (flags.only !== 'blossom' && backend.stores.log.role === 'timing')
    for (const obstacle of obstaclesToSashite(backend.limits)) logger('warn', obstacle);
}

/** Serves in this process. */
export async function serveUntil(
  stopped: Promise<void>,
  io: Io,
  flags: ServeFlags,
  logger: Logger,
  worker?: WorkerSeat,
): Promise<void> {
  const { server, keyFile } = await unlessStuck(io, start(flags, logger, worker), stopped, logger);
  if (worker) void worker.link.ready().then(() => announce(io, flags, logger, server, keyFile));
  else announce(io, flags, logger, server, keyFile);
  await stopped;
  await server.close();
}

export async function run(io: Io, flags: ServeFlags): Promise<number> {
  const settings = { ...flags, serverKey: await secretOf(io, flags.serverKey) };
  const stopped = io.stopSignal();
  const logger = stderrLogger(io, flags.logFormat);
  if (flags.workers === 1) await serveUntil(stopped, io, settings, logger);
  else {
    const { Primary } = await import('../../server/workers/primary.js');
    const script = createRequire(import.meta.url).resolve('#dist/cli/serve-worker.js');
    const code = await new Primary({ script, settings, logger }).run(stopped);
    if (code !== 0) return code;
  }
  if (flags.logFormat === 'json') logger('info', 'stopped');
  return 0;
}

function proxyFlag(text: string): string {
  parseAddressRange(text);
  return text;
}

function iconFlag(text: string): string {
  if (/^(https?|data):/i.test(text) && URL.canParse(text)) return text;
  throw new Failure('usage', 'give the full URL of a picture, such as https://example.org/icon.png');
}

export function define(command: Command): void {
  command.description('Run the Nostr relay and the Blossom blob store on one port.');
  addListenFlags(addStoreFlags(command))
    .option('--public-url <url>', 'the address that clients use, when behind a proxy', serverUrlFlag)
    .option(
      '--former-url <url>',
      'an address at which this store has timed games; repeatable',
      listOf(serverUrlFlag),
    )
    .option('--publisher <key>', 'a key that may upload, or "any"; repeatable', listOf(publisherFlag))
    .option('--local-key', 'keep a key in the data directory, and let it upload')
    .option(
      '--writer <key>',
      'let only listed keys write events, and list this one; repeatable',
      listOf(publicKeyFlag),
    )
    .option(
      '--admin <key>',
      'a key that may moderate with "rulekeep admin" (NIP-86); repeatable',
      listOf(publicKeyFlag),
    )
    .option(
      '--server-key <key>',
      "sign receipts with this secret key, and keep it in place of the store's own",
      secretKeyFlag,
    )
    .option(
      '--retire-key <npub>',
      'a leaked key of this server, which readers must stop counting; repeatable',
      // Not a file: the store's own would name its new key at the next start.
      listOf(parsePublicKey),
    )
    .option('--allow-private', 'let mirroring fetch from private and loopback addresses')
    .option('--kinds <list>', 'take only these kinds, such as 0,3417-3427,10063', kindList)
    .option('--only <half>', 'run only the "relay" or only "blossom"', oneOf('relay', 'blossom'))
    .option('--club <key>', "show this club's pool and ratings, and keep its events for ever", publicKeyFlag)
    .option('--no-play', 'turn off the page on which people play')
    .option(
      '--trust-proxy <range>',
      'believe X-Forwarded-For from this address or range; repeatable',
      listOf(proxyFlag),
    )
    .option(
      '--signatures <engine>',
      '"wasm" passes over the system\'s libsecp256k1',
      oneOf('auto', 'wasm'),
      'auto',
    )
    .option(
      '--workers <n>',
      'how many processes serve; more than one for each core does not help',
      wholeNumber(1, MAX_WORKERS),
      1,
    )
    .option('--accept-clock', 'take game events although the clock has gone back; give it for one start')
    .option('--log-format <format>', 'text or json', oneOf('text', 'json'), 'text');
  addRoleFlag(addSessionKindsFlag(command));
  addServeMirrorFlags(command.optionsGroup('Following other relays:'))
    .optionsGroup('What the relay says of itself:')
    .option('--name <text>', 'its name')
    .option('--description <text>', 'what it is for')
    .option(
      '--mirrored-at <url>',
      'a mirror of this server, where readers look too; repeatable',
      listOf(serverUrlFlag),
    )
    .option('--contact <uri>', 'how to reach its operator')
    .option('--icon <url>', 'its picture', iconFlag)
    .option('--pubkey <key>', "its operator's public key", publicKeyFlag);
  addLimitFlags(command);
  addExample(
    command,
    'rulekeep serve --data /var/lib/rulekeep --public-url wss://rules.example.org --publisher my.key',
  );
}
