import { randomUUID } from 'node:crypto';
import { access, constants, link, mkdir, open, readdir, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { makeDurableDirectory, putInPlace, syncDirectory, syncFile } from '../../../shared/durable-files.js';
import { isHex64 } from '../../../shared/hex.js';
import { unless } from '../../../shared/system-errors.js';
import type { BlobBytes, ByteRange, StagedBlob } from '../blob-bytes.js';

const READ_BYTES = 128 * 1024;

/** One plain file per blob, at `sha256/<first two digits>/<digest>`. Staged files share its file system. */
export class DiskBlobBytes implements BlobBytes {
  private readonly root: string;
  private readonly damaged: string;
  private readonly durableShards = new Set<string>();

  private constructor(directory: string) {
    this.root = join(directory, 'sha256');
    this.damaged = join(directory, 'damaged');
  }

  static async open(directory: string): Promise<DiskBlobBytes> {
    const bytes = new DiskBlobBytes(directory);
    await makeDurableDirectory(bytes.root);
    return bytes;
  }

  private pathOf(sha256: string): string {
    return join(this.root, sha256.slice(0, 2), sha256);
  }

  async place(blob: StagedBlob): Promise<boolean> {
    const path = this.pathOf(blob.sha256);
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
    const path = this.pathOf(blob.sha256);
    await makeDurableDirectory(this.damaged);
    await unless('ENOENT', link(path, join(this.damaged, `${blob.sha256}.${randomUUID()}`)));
    await syncDirectory(this.damaged);
    const replacement = `${blob.path}.repair`;
    await link(blob.path, replacement);
    await putInPlace(replacement, path).finally(() => rm(replacement, { force: true }));
  }

  async sizeOf(sha256: string): Promise<number | undefined> {
    const stats = await unless('ENOENT', stat(this.pathOf(sha256)));
    if (!stats) await access(this.root);
    return stats?.size;
  }

  async read(sha256: string, range?: ByteRange): Promise<AsyncIterable<Uint8Array> | undefined> {
    const handle = await unless('ENOENT', open(this.pathOf(sha256), 'r'));
    // A volume that has gone away is a fault, not an absent blob.
    if (!handle) await access(this.root);
    return handle?.createReadStream({ ...range, highWaterMark: READ_BYTES });
  }

  async *digests(): AsyncGenerator<string> {
    for (const shard of await readdir(this.root)) {
      if (!/^[0-9a-f]{2}$/.test(shard)) continue;
      const names = await readdir(join(this.root, shard));
      yield* names.filter((name) => isHex64(name) && name.startsWith(shard));
    }
  }

  ping(): Promise<void> {
    return access(this.root, constants.R_OK | constants.W_OK);
  }

  async close(): Promise<void> {}
}
