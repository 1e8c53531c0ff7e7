// Opens the event store, the blob store and their account, embedded or shared.

import { existsSync, statSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { BlobLimits } from '../blossom/limits.js';
import type { BlobStore } from '../blossom/store/blob-store.js';
import { openBlobStore } from '../blossom/store/open.js';
import { syncDirectory } from '../disk/durable-files.js';
import type { StorePlace } from '../relay/context.js';
import type { EventLog, LogOptions, Siblings } from '../relay/store/event-log.js';
import type { IndexAudit } from '../relay/store/index-audit.js';
import type { LmdbLog } from '../relay/store/lmdb/log.js';
import { Note, readNote } from '../relay/store/notes.js';
import { allOf } from '../shared/at-once.js';
import type { Clock } from '../shared/clock.js';
import { Failure, unavailable } from '../shared/failure.js';
import { explainOpening } from '../shared/lmdb.js';
import { type Logger, silentLogger } from '../shared/logger.js';
import { printable } from '../shared/printable.js';
import { diskFault } from '../shared/system-errors.js';
import type { OpenedParts } from './cluster-stores.js';
import { isStoreEntry, prepareDataDirectory, refuseUrl, requireRoomForNewStore } from './data-directory.js';
import { beginHandover, makeOursPrivate, ownerServed } from './ownership.js';
import { placeOnDisk } from './place.js';
import { Account } from './recovery/account/account.js';
import { orDamage } from './recovery/account/lookup.js';
import { DiskShelf, recalledSettings } from './recovery/account/shelf.js';
import { BLOB_INDEX_FILE, EVENT_FILE, refuseDamagedFiles } from './recovery/pages/damage.js';
import { KEY_FILE, type KeyPlace, keyFile, keyNote } from './server-key.js';

/** Where a deployment keeps its events and blobs. */
export interface StoreLocation {
  /** The data directory. It is made if it is absent. With both shared stores it holds only uploads on their way. */
  data: string;
  /** `postgres://user:password@host/name`: events are kept there, for any number of nodes. */
  database?: string;
  /** `s3://bucket/prefix`: the bytes of blobs are kept there, and their index in `database`. */
  blobs?: string;
}

export interface StoreOptions extends StoreLocation, LogOptions {
  /** A limit that is left out does not apply. */
  limits?: Partial<BlobLimits>;
  logger?: Logger;
  /** Compared with the database's. */
  clock?: Clock;
  /** Makes nothing, and fails if there is no event store yet. */
  mustExist?: boolean;
  /** Opens a store that a restore has begun to fill. */
  restoring?: boolean;
  /** The caller writes no event and no blob, so a store without an account or an identity gets none. */
  readOnly?: boolean;
  /** For a store that is not meant to last. */
  keepsNoAccount?: boolean;
  siblings?: Siblings;
  /** Another process enters new events in the account. This one only looks now and then for what that has left. */
  leavesAccount?: boolean;
}

export interface Stores {
  log: EventLog;
  blobs: BlobStore;
  audit: IndexAudit;
  account: Account;
  /** Where the key that signs receipts is kept. */
  key: KeyPlace;
  place: StorePlace;
  /** Where each store is, in one printable line without secrets. */
  description: { events: string; blobs: string };
  /**
   * Settles within `PING_MS`. Its `Failure` names the store that is away and nothing else, so anyone may see it.
   * A node that runs only the relay does without the blob store, and so without an account in its bucket.
   */
  ping(only?: 'relay' | 'blossom'): Promise<void>;
  close(): Promise<void>;
}

/** The `restoring` note of a store that a salvage is filling. */
export const SALVAGING = 'salvage';
const PING_MS = 2000;
const ACCOUNT = 'account';
/** Apart from the embedded store's, or a command that is run without `--database` would take all for lost. */
const DATABASE_ACCOUNT = 'database-account';

async function pingWithin(fault: string, answer: Promise<unknown>): Promise<void> {
  const silence = sleep(PING_MS, undefined, { ref: false }).then(() =>
    Promise.reject(new Error(`no answer within ${PING_MS} ms`)),
  );
  try {
    await Promise.race([answer, silence]);
  } catch (cause) {
    throw new Failure('unavailable', fault, { cause });
  }
}

/** Reads go on while the disk is full, and nothing is taken that the account could miss. */
function probe(account: Account): Promise<void> {
  return account.probe().catch((error: unknown) => {
    if (!diskFault(error)) throw error;
  });
}

async function refuseHalfRestored(log: EventLog): Promise<void> {
  // A store with damaged notes must still open for its repair.
  const work = await orDamage(readNote(log, Note.restoring));
  if (typeof work !== 'string') return;
  if (work === SALVAGING)
    throw new Failure(
      'unavailable',
      'a salvage into this store did not finish; remove it, and salvage again',
    );
  const advice = 'run the same "rulekeep restore" again';
  throw new Failure('unavailable', `a restore into this store did not finish; ${advice}`);
}

/** A store that was emptied or put back has forgotten its settings, and its account has not. */
async function withRecalledSettings(options: StoreOptions, file: string): Promise<StoreOptions> {
  if (options.restoring || options.keepsNoAccount) return options;
  const recalled = await recalledSettings(new DiskShelf(join(options.data, ACCOUNT)));
  const isEmptied = !statSync(file, { throwIfNoEntry: false })?.size;
  return {
    ...options,
    role: options.role ?? (isEmptied ? recalled.role : undefined),
    sessionKinds: [...(options.sessionKinds ?? []), ...(recalled.sessionKinds ?? [])],
  };
}

/** The blob index is made after the event file, so that was not always empty. LMDB would take it for a new store. */
function refuseEmptiedWithoutAccount(data: string, file: string): void {
  if (statSync(file, { throwIfNoEntry: false })?.size !== 0) return;
  if (existsSync(join(data, ACCOUNT)) || !existsSync(join(data, BLOB_INDEX_FILE))) return;
  const advice = 'restore a backup into a new directory, or remove the file to serve without its events';
  throw new Failure('failed', `${file} is empty, and no account tells what it held; ${advice}`);
}

async function openEmbedded(options: StoreOptions): Promise<OpenedParts> {
  const { data, blobs, mustExist } = options;
  if (blobs !== undefined)
    throw new Failure('usage', '--blobs needs --database, which holds the index of the blobs');
  const file = join(data, EVENT_FILE);
  const directory = dirname(file);
  if (mustExist && !existsSync(file) && !existsSync(join(data, ACCOUNT, 'mark')))
    throw new Failure('usage', `there is no store in ${data}`);
  await prepareDataDirectory(data);
  refuseEmptiedWithoutAccount(data, file);
  const settings = await withRecalledSettings(options, file);
  await requireRoomForNewStore(data);
  // A failure comes again when the store is opened, which words it.
  await mkdir(directory, { mode: 0o700 }).catch(() => {});
  let log: LmdbLog | undefined;
  try {
    const [lmdb, { lmdbAudit }] = await Promise.all([
      import('../relay/store/lmdb/log.js'),
      import('../relay/store/lmdb/audit/audit.js'),
    ]);
    log = await lmdb.LmdbLog.open(directory, settings);
    await Promise.all([directory, data].map(syncDirectory));
    return { log, audit: lmdbAudit(log), description: { events: printable(resolve(directory)) } };
  } catch (error) {
    await log?.close();
    throw unavailable(`cannot open the event store in ${data}`, explainOpening(error, process.platform));
  }
}

async function openParts(options: StoreOptions): Promise<Stores> {
  const { data, database, limits, logger = silentLogger } = options;
  // A command that needs an existing store reads all of it anyway.
  await refuseDamagedFiles(options, options.mustExist === true);
  const { log, audit, description, blobParts, shelf, place }: OpenedParts =
    database === undefined
      ? await openEmbedded(options)
      : await (await import('./cluster-stores.js')).openClusterStores(database, options.blobs, options);
  try {
    if (!options.restoring) await refuseHalfRestored(log);
    await prepareDataDirectory(data);
    const directory = resolve(data, 'blobs');
    const unused = [database && join(data, 'events'), blobParts && join(data, BLOB_INDEX_FILE)];
    if (unused.some((path) => path && existsSync(path))) {
      logger('warn', 'the store in the data directory is not served; backup and restore move it', { data });
    }
    const blobs = await openBlobStore({
      ...blobParts,
      directory,
      quotaBytes: limits?.blobQuotaBytes,
      maxBlobs: limits?.maxBlobs,
      maxBlobBytes: limits?.maxBlobBytes,
      logger,
    });
    const account = new Account({
      log,
      blobs,
      logger,
      shelf: shelf ?? new DiskShelf(join(data, database === undefined ? ACCOUNT : DATABASE_ACCOUNT)),
      isSecond: options.leavesAccount,
      isOnlyShelf: database === undefined || shelf !== undefined,
    });
    if (!options.restoring && !options.keepsNoAccount) {
      await account.open(!options.readOnly).catch(async (cause: unknown) => {
        await blobs.close();
        throw unavailable(`cannot read the account in ${account.description}`, cause);
      });
    }
    return {
      log,
      blobs,
      audit,
      account,
      key: database === undefined ? keyFile(join(data, KEY_FILE)) : keyNote(log),
      place: place ?? placeOnDisk(data),
      description: { events: description.events, blobs: description.blobs ?? printable(directory) },
      ping: async (only) => {
        const pings = [
          pingWithin('the event store is unavailable', log.head()),
          only !== 'relay' && pingWithin('the blob store is unavailable', blobs.ping()),
          !(only === 'relay' && shelf) && pingWithin('the account cannot be written', probe(account)),
        ];
        // In this order, since the blob index goes away with the database.
        await allOf(pings.filter((ping) => ping !== false));
      },
      close: () => blobs.close(() => account.close()).finally(() => log.close()),
    };
  } catch (error) {
    await Promise.all([log.close(), blobParts?.bytes?.close(), shelf?.close()]);
    throw error;
  }
}

/** Loads only the drivers that the location asks for. The files are their owner's alone, whoever opens them. */
export async function openStores(options: StoreOptions): Promise<Stores> {
  const { data } = options;
  refuseUrl(data);
  const handover = beginHandover(data, isStoreEntry, ownerServed(data, join(data, 'events')));
  try {
    const stores = await openParts(options);
    handover.now();
    return { ...stores, close: () => stores.close().finally(handover.end) };
  } catch (error) {
    handover.end();
    throw error;
  } finally {
    makeOursPrivate(data, isStoreEntry);
  }
}

/** Closes the stores once the work has ended, however it ends. */
export async function closing<T>(stores: Stores, work: (stores: Stores) => Promise<T>): Promise<T> {
  try {
    return await work(stores);
  } finally {
    await stores.close();
  }
}
