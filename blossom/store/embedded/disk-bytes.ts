// The bytes of blobs, as files in the data directory.

import { randomUUID } from 'node:crypto';
import { access, constants, type FileHandle, link, mkdir, open, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { makeDurableDirectory, putInPlace, syncDirectory, syncFile } from '../../../disk/durable-files.js';
import { Semaphore } from '../../../shared/semaphore.js';
import { unless } from '../../../shared/system-errors.js';
import type { BlobBytes, ByteRange, StagedBlob } from '../blob-bytes.js';
import { BLOB_DIRECTORY, blobPath, digestsIn } from './layout.js';

const READ_BYTES = 128 * 1024;
/** Node has four threads for files, and every commit and upload needs one of them. */
const READS_AT_ONCE = 2;
const WHOLE: ByteRange = { start: 0, end: Number.POSITIVE_INFINITY };

/** Staged files must share its file system. */
export class DiskBlobBytes implements BlobBytes {
  private readonly root: string;
  private readonly damaged: string;
  private readonly durableShards = new Set<string>();
  private readonly reads: Semaphore = new Semaphore<[]>(READS_AT_ONCE, []);

  private constructor(private readonly directory: string) {
    this.root = join(directory, BLOB_DIRECTORY);
    this.damaged = join(directory, 'damaged');
  }

  static async open(directory: string): Promise<DiskBlobBytes> {
    const bytes = new DiskBlobBytes(directory);
    await makeDurableDirectory(bytes.root);
    return bytes;
  }

  async place(blob: StagedBlob): Promise<boolean> {
    const path = blobPath(this.directory, blob.sha256);
    const shard = dirname(path);
    const [isNewShard] = await Promise.all([
      unless(
        'EEXIST',
        mkdir(shard).then(() => true),
      ),
      syncFile(blob.path),
    ]);
    const linked = await unless(
      'EEXIST',
      link(blob.path, path).then(() => true),
    );
    // Also when the names were there: whoever made them may have died before flushing.
    const mustSyncRoot = isNewShard || !this.durableShards.has(shard);
    await Promise.all([syncDirectory(shard), mustSyncRoot && syncDirectory(this.root)]);
    this.durableShards.add(shard);
    return linked ?? false;
  }

  async replaceDamaged(blob: StagedBlob): Promise<void> {
    const path = blobPath(this.directory, blob.sha256);
    await makeDurableDirectory(this.damaged);
    await unless('ENOENT', link(path, join(this.damaged, `${blob.sha256}.${randomUUID()}`)));
    await syncDirectory(this.damaged);
    const replacement = `${blob.path}.repair`;
    await link(blob.path, replacement);
    await putInPlace(replacement, path).finally(() => rm(replacement, { force: true }));
  }

  async sizeOf(sha256: string): Promise<number | undefined> {
    const stats = await unless('ENOENT', stat(blobPath(this.directory, sha256)));
    if (!stats) await access(this.root);
    return stats?.size;
  }

  async read(sha256: string, range?: ByteRange): Promise<AsyncIterable<Uint8Array> | undefined> {
    const handle = await unless('ENOENT', open(blobPath(this.directory, sha256), 'r'));
    // A volume that has gone away is a fault, not an absent blob.
    if (!handle) await access(this.root);
    return handle && this.chunksOf(handle, range);
  }

  digests(): AsyncGenerator<string> {
    return digestsIn(this.directory);
  }

  ping(): Promise<void> {
    return access(this.root, constants.R_OK | constants.W_OK);
  }

  async close(): Promise<void> {}

  private async *chunksOf(handle: FileHandle, { start, end }: ByteRange = WHOLE): AsyncGenerator<Uint8Array> {
    try {
      for (let position = start; position <= end; ) {
        const length = Math.min(READ_BYTES, end + 1 - position);
        const { buffer, bytesRead } = await this.reads.run(() =>
          handle.read(Buffer.allocUnsafe(length), 0, length, position),
        );
        if (bytesRead === 0) return;
        position += bytesRead;
        yield buffer.subarray(0, bytesRead);
      }
    } finally {
      await handle.close();
    }
  }
}
