// The bytes of a cluster's blobs, in an S3 bucket.

import { randomUUID } from 'node:crypto';
import { Failure, refuseNewerFormat, unavailable } from '../../../shared/failure.js';
import { isHex64 } from '../../../shared/hex.js';
import type { BlobBytes, ByteRange, StagedBlob } from '../blob-bytes.js';
import type { S3Address } from './s3-address.js';
import { S3Client, unlessAbsent } from './s3-client.js';

export interface S3Options {
  /** Makes nothing, and fails with this reason if the place holds no store. */
  absenceMeans?: string;
  /** The id of a new store. Nodes that start together give the same one, in case both write it. */
  newId?: string;
  /** The most that S3 gives, by default. */
  keysPerPage?: number;
}

const FORMAT_VERSION = 1;
/** Holds the format version and a unique id, by which an index knows its bucket wherever that has moved. */
const MARKER = 'format';
const BLOBS = 'sha256/';
const DAMAGED = 'damaged/';

async function settleMarker(client: S3Client, options: S3Options): Promise<string> {
  const { absenceMeans, newId = randomUUID() } = options;
  let marker = await client.get(MARKER);
  if (marker === undefined) {
    if (absenceMeans !== undefined) throw new Failure('usage', absenceMeans);
    await client.putIfAbsent(MARKER, `${FORMAT_VERSION} ${newId}\n`);
    marker = await client.get(MARKER);
  }
  const [, version, id] = /^(\d+) ?([\w-]*)/.exec(marker ?? '') ?? [];
  refuseNewerFormat(`the blob store ${client.address.description}`, Number(version), FORMAT_VERSION);
  if (!id) throw new Error(`its object "${MARKER}" is not one of rulekeep's`);
  return id;
}

/** One object per blob, at `<prefix>/sha256/<digest>`. It never asks S3 to delete anything. */
export class S3BlobBytes implements BlobBytes {
  private constructor(
    private readonly client: S3Client,
    readonly bucketId: string,
    private readonly keysPerPage: number,
  ) {}

  static async open(address: S3Address, options: S3Options = {}): Promise<S3BlobBytes> {
    const client = new S3Client(address);
    try {
      return new S3BlobBytes(client, await settleMarker(client, options), options.keysPerPage ?? 1000);
    } catch (error) {
      await client.close();
      throw unavailable(`cannot use the blob store ${address.description}`, error);
    }
  }

  place(blob: StagedBlob): Promise<boolean> {
    return this.client.putIfAbsent(BLOBS + blob.sha256, blob);
  }

  async replaceDamaged(blob: StagedBlob): Promise<void> {
    const key = BLOBS + blob.sha256;
    const headers = { 'x-amz-copy-source': `/${this.client.address.bucket}/${this.client.pathOf(key)}` };
    await unlessAbsent(
      this.client.text({ method: 'PUT', key: `${DAMAGED}${blob.sha256}.${randomUUID()}`, headers }),
    );
    await this.client.put(key, blob);
  }

  async sizeOf(sha256: string): Promise<number | undefined> {
    const size = await this.client.sizeOf(BLOBS + sha256);
    if (size === undefined) await this.ping();
    return size;
  }

  async read(sha256: string, range?: ByteRange): Promise<AsyncIterable<Uint8Array> | undefined> {
    const headers = range && { range: `bytes=${range.start}-${range.end}` };
    const response = await unlessAbsent(this.client.stream({ method: 'GET', key: BLOBS + sha256, headers }));
    if (!response) await this.ping();
    if (response && range && response.statusCode !== 206) {
      response.body.on('error', () => {}).destroy();
      throw new Error('S3 ignored a range');
    }
    // The reader learns of an error from its iterator; one that comes before it starts must not end the process.
    return response?.body.on('error', () => {});
  }

  async *digests(): AsyncGenerator<string> {
    for await (const { key } of this.client.list(BLOBS, this.keysPerPage)) {
      if (isHex64(key.slice(BLOBS.length))) yield key.slice(BLOBS.length);
    }
  }

  async ping(): Promise<void> {
    await this.client.text({ method: 'GET', key: MARKER, attempts: 2 });
  }

  close(): Promise<void> {
    return this.client.close();
  }
}
