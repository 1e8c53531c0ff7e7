import { constants } from 'node:fs';
import { access, mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { Command } from 'commander';
import type { BlobStore } from '../blossom/blob-store.js';
import type { BlobLimits } from '../blossom/limits.js';
import { openBlobStore } from '../blossom/open-blob-store.js';
import type { EventLog, LogOptions } from '../relay/store/event-log.js';
import { LmdbLog } from '../relay/store/lmdb-log.js';
import { codeOf, Failure, messageOf } from '../shared/failure.js';
import type { Logger } from '../shared/logger.js';

/** Where a deployment keeps its events and blobs. */
export interface StoreLocation {
  /** The data directory. It is made if it is absent. */
  data: string;
}

export interface StoreOptions extends StoreLocation, LogOptions {
  /** A limit that is left out does not apply. */
  limits?: Partial<BlobLimits>;
  logger?: Logger;
}

export interface Stores {
  log: EventLog;
  blobs: BlobStore;
  close(): Promise<void>;
}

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

export async function openStores(options: StoreOptions): Promise<Stores> {
  const { data, limits, logger } = options;
  await prepareDataDirectory(data);
  const log = await LmdbLog.open(join(data, 'events'), options).catch((error: unknown) => {
    if (error instanceof Failure) throw error;
    throw new Failure('unavailable', `cannot open the event store in ${data}: ${messageOf(error)}`);
  });
  try {
    const blobs = await openBlobStore({
      directory: join(data, 'blobs'),
      quotaBytes: limits?.blobQuotaBytes,
      maxBlobs: limits?.maxBlobs,
      maxBlobBytes: limits?.maxBlobBytes,
      logger,
    });
    return { log, blobs, close: async () => void (await Promise.all([log.close(), blobs.close()])) };
  } catch (error) {
    await log.close();
    throw error;
  }
}
