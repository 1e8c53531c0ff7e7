// Opens a cluster's database and bucket.

import { BLOB_SCHEMA, PostgresBlobIndex } from '../blossom/store/cluster/postgres-index.js';
import { parseS3Address, type S3Address } from '../blossom/store/cluster/s3-address.js';
import type { BlobStoreOptions } from '../blossom/store/open.js';
import type { StorePlace } from '../relay/context.js';
import type { EventLog } from '../relay/store/event-log.js';
import type { IndexAudit } from '../relay/store/index-audit.js';
import { postgresAudit } from '../relay/store/postgres/audit.js';
import { PostgresDatabase } from '../relay/store/postgres/database.js';
import { PostgresLog, type PostgresLogOptions } from '../relay/store/postgres/log.js';
import type { Clock } from '../shared/clock.js';
import { Failure } from '../shared/failure.js';
import type { Logger } from '../shared/logger.js';
import { placeInDatabase } from './place.js';
import type { Shelf } from './recovery/account/shelf.js';

/** An event store, and the parts of the blob store that come with it. */
export interface OpenedParts {
  log: EventLog;
  audit: IndexAudit;
  description: { events: string; blobs?: string };
  /** Absent when blobs stay in the data directory. */
  blobParts?: Pick<BlobStoreOptions, 'bytes' | 'index'>;
  /** Absent when the account stays in the data directory. */
  shelf?: Shelf;
  /** Absent when the events do. */
  place?: StorePlace;
}

/** A node with another bucket than the rest would record blobs that they cannot read. */
async function openBucket(
  database: PostgresDatabase,
  address: S3Address | undefined,
  mustExist: boolean | undefined,
): Promise<OpenedParts['blobParts']> {
  await database.migrate(BLOB_SCHEMA);
  const index = new PostgresBlobIndex(database.bulk);
  const isBound = (await index.bucketId()) !== undefined;
  if (!address) {
    if (isBound) throw new Failure('usage', `${database.description} keeps its blobs in S3; add --blobs`);
    return undefined;
  }
  const mismatch = `${database.description} does not keep its blobs in ${address.description}`;
  if (mustExist && !isBound) throw new Failure('usage', mismatch);
  const { S3BlobBytes } = await import('../blossom/store/cluster/s3-bytes.js');
  const bytes = await S3BlobBytes.open(address, {
    absenceMeans: isBound ? mismatch : undefined,
    newId: await index.idForNewBucket(),
  });
  try {
    if (await index.bindBucket(bytes.bucketId)) return { bytes, index };
    throw new Failure('usage', mismatch);
  } catch (error) {
    await bytes.close();
    throw error;
  }
}

/** The blob index borrows the log's connections, so the log is closed last. */
export async function openClusterStores(
  databaseUrl: string,
  blobsUrl: string | undefined,
  options: PostgresLogOptions & { clock?: Clock; logger?: Logger },
): Promise<OpenedParts> {
  const address = blobsUrl === undefined ? undefined : parseS3Address(blobsUrl.trim(), process.env);
  const database = await PostgresDatabase.open(databaseUrl.trim(), options.clock, options.logger);
  const log = await PostgresLog.open(database, options);
  try {
    return {
      log,
      audit: postgresAudit(log),
      place: placeInDatabase(database.prompt),
      description: { events: database.description, blobs: address?.description },
      blobParts: await openBucket(database, address, options.mustExist),
      shelf: address && new (await import('./recovery/account/bucket-shelf.js')).BucketShelf(address),
    };
  } catch (error) {
    await log.close();
    throw database.failureFrom(error);
  }
}
