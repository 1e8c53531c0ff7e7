// Puts a blob store together from its parts.

import { readFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { createFile, makeDurableDirectory } from '../../disk/durable-files.js';
import { Failure, unavailable } from '../../shared/failure.js';
import { explainOpening } from '../../shared/lmdb.js';
import { type Logger, silentLogger } from '../../shared/logger.js';
import { unless } from '../../shared/system-errors.js';
import type { BlobBytes } from './blob-bytes.js';
import type { BlobIndex } from './blob-index.js';
import { BlobStore } from './blob-store.js';
import { DiskBlobBytes } from './embedded/disk-bytes.js';
import { Staging } from './staging.js';
import { UnfinishedBlobs } from './unfinished.js';

export interface BlobStoreOptions {
  /** Holds blobs on their way in, and the bytes and the index unless they are given. */
  directory: string;
  /** The store closes these with itself. */
  bytes?: BlobBytes;
  index?: BlobIndex;
  /** A limit that is left out does not apply. */
  quotaBytes?: number;
  maxBlobs?: number;
  maxBlobBytes?: number;
  logger?: Logger;
}

const FORMAT_VERSION = 1;

async function checkFormat(directory: string): Promise<void> {
  const path = join(directory, 'format');
  const text = await unless('ENOENT', readFile(path, 'utf8'));
  if (text === undefined) return unless('EEXIST', createFile(path, `${FORMAT_VERSION}\n`));
  if (Number(text) === FORMAT_VERSION) return;
  // One flipped bit makes a higher number too.
  const advice = `${path} is damaged; save the store with "rulekeep salvage"`;
  if (!(Number(text) > FORMAT_VERSION)) throw new Failure('failed', advice);
  const formats = `has format ${Number(text)}, and this rulekeep reads up to ${FORMAT_VERSION}`;
  throw new Failure(
    'unavailable',
    `the blob store ${formats}; upgrade rulekeep. If no newer one has used it, ${advice}`,
  );
}

async function openIndex(directory: string): Promise<BlobIndex> {
  const { LmdbBlobIndex } = await import('./embedded/lmdb-index.js');
  return new LmdbBlobIndex(join(directory, 'index.mdb'));
}

/** Opens or makes a store. The work does not grow with the number of blobs. */
export async function openBlobStore(options: BlobStoreOptions): Promise<BlobStore> {
  const directory = resolve(options.directory);
  const staging = new Staging(join(directory, 'incoming'));
  try {
    await makeDurableDirectory(staging.directory);
    if (!options.bytes || !options.index) await checkFormat(directory);
    await staging.sweep();
    return new BlobStore({
      bytes: options.bytes ?? (await DiskBlobBytes.open(directory)),
      index: options.index ?? (await openIndex(directory)),
      staging,
      unfinished: new UnfinishedBlobs(join(directory, 'unfinished')),
      quota: { bytes: options.quotaBytes ?? Infinity, blobs: options.maxBlobs ?? Infinity },
      maxBlobBytes: options.maxBlobBytes ?? Infinity,
      logger: options.logger ?? silentLogger,
    });
  } catch (cause) {
    throw unavailable(`cannot open the blob store in ${directory}`, explainOpening(cause, process.platform));
  }
}
