import { constants, existsSync } from 'node:fs';
import { access, mkdir } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import type { Command } from 'commander';
import type { BlobStore } from '../blossom/blob-store.js';
import type { BlobLimits } from '../blossom/limits.js';
import { openBlobStore } from '../blossom/open-blob-store.js';
import type { EventLog, LogOptions } from '../relay/store/event-log.js';
import { LmdbLog } from '../relay/store/lmdb-log.js';
import { codeOf, Failure, messageOf } from '../shared/failure.js';
import type { Logger } from '../shared/logger.js';
import { printable } from '../shared/printable.js';

/** Where a deployment keeps its events and blobs. */
export interface StoreLocation {
  /** The data directory. It is made if it is absent. */
  data: string;
}

export interface StoreOptions extends StoreLocation, LogOptions {
  /** A limit that is left out does not apply. */
  limits?: Partial<BlobLimits>;
  logger?: Logger;
  /** Makes nothing, and fails if there is no event store yet. */
  mustExist?: boolean;
  /** Opens a store that a restore has begun to fill. */
  restoring?: boolean;
}

export interface Stores {
  log: EventLog;
  blobs: BlobStore;
  /** Where each store is, in one printable line without secrets. */
  description: { events: string; blobs: string };
  /** Settles within `PING_MS`. Its `Failure` names the store that is away and nothing else, so anyone may see it. */
  ping(): Promise<void>;
  close(): Promise<void>;
}

const PING_MS = 2000;

/** The flags that make a `StoreLocation`. */
export function addStoreFlags(command: Command): Command {
  return command.option('--data <dir>', 'the data directory', 'data');
}

const DIRECTORY_FAULTS: Readonly<Record<string, string>> = {
  EACCES: 'permission denied',
  EPERM: 'permission denied',
  EROFS: 'the file system is read-only',
  EEXIST: 'it is a file',
  ENOTDIR: 'a part of its path is a file',
  ENOSPC: 'the disk is full',
};

export async function prepareDataDirectory(directory: string): Promise<void> {
  try {
    await mkdir(directory, { recursive: true });
    await access(directory, constants.W_OK);
  } catch (error) {
    const cause = DIRECTORY_FAULTS[codeOf(error) ?? ''] ?? messageOf(error);
    throw new Failure('usage', `cannot write to the data directory ${directory}: ${cause}`);
  }
}

async function pingWithin(name: string, answer: Promise<unknown>): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  const silence = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(new Error(`no answer within ${PING_MS} ms`)), PING_MS);
  });
  try {
    await Promise.race([answer, silence]);
  } catch (cause) {
    throw new Failure('unavailable', `the ${name} store is unavailable`, { cause });
  } finally {
    clearTimeout(timer);
  }
}

async function refuseHalfRestored(log: EventLog): Promise<void> {
  for await (const _ of log.notes('restoring')) {
    const advice = 'run the same "rulekeep restore" again';
    throw new Failure('unavailable', `a restore into this store did not finish; ${advice}`);
  }
}

export async function openStores(options: StoreOptions): Promise<Stores> {
  const { data, limits, logger } = options;
  if (options.mustExist && !existsSync(join(data, 'events', 'data.mdb'))) {
    throw new Failure('usage', `there is no store in ${data}`);
  }
  await prepareDataDirectory(data);
  const log = await LmdbLog.open(join(data, 'events'), options).catch((error: unknown) => {
    if (error instanceof Failure) throw error;
    throw new Failure('unavailable', `cannot open the event store in ${data}: ${messageOf(error)}`);
  });
  try {
    if (!options.restoring) await refuseHalfRestored(log);
    const blobs = await openBlobStore({
      directory: join(data, 'blobs'),
      quotaBytes: limits?.blobQuotaBytes,
      maxBlobs: limits?.maxBlobs,
      maxBlobBytes: limits?.maxBlobBytes,
      logger,
    });
    const place = (name: string): string => printable(resolve(data, name));
    return {
      log,
      blobs,
      description: { events: place('events'), blobs: place('blobs') },
      ping: async () => {
        await Promise.all([pingWithin('event', log.head()), pingWithin('blob', blobs.ping())]);
      },
      close: async () => void (await Promise.all([log.close(), blobs.close()])),
    };
  } catch (error) {
    await log.close();
    throw error;
  }
}
