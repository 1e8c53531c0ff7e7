import { stat } from 'node:fs/promises';
import type { BlobRecord } from '../../blossom/store/blob-index.js';
import { BlobFailure } from '../../blossom/store/failure.js';
import { forEachAtOnce } from '../../shared/at-once.js';
import { unless } from '../../shared/system-errors.js';
import type { Reporter } from '../reporter.js';
import type { Stores } from '../stores.js';
import type { BackupDirectory } from './directory.js';
import { blobPath, DamagedBackup } from './manifest.js';
import { type BackedUpBlob, BLOBS_AT_ONCE, holds } from './reader.js';
import type { BackupRemains } from './remains.js';

function lineOf({ sha256, size, type, uploaded, uploaders }: BackedUpBlob): string {
  return `${JSON.stringify({ sha256, size, type, uploaded, uploaders })}\n`;
}

/** Brings blobs into a backup, leaving the whole copies that are there. */
export class BlobCopier {
  copied: number = 0;
  /** Those that the backup holds and the store has lost. */
  readonly kept: Set<string> = new Set();
  private done: number = 0;

  constructor(
    private readonly stores: Stores,
    private readonly directory: BackupDirectory,
    private readonly earlier: BackupRemains,
    private readonly reporter: Reporter<string>,
  ) {}

  async *lines(): AsyncGenerator<string> {
    const { blobs, account } = this.stores;
    await account.compareBlobs();
    yield* this.lackingInStore();
    const totals = await blobs.totals();
    let group: BlobRecord[] = [];
    for await (const record of blobs.records()) {
      if (this.kept.has(record.sha256) || group.push(record) < 8 * BLOBS_AT_ONCE) continue;
      yield await this.copyAll(group);
      group = [];
      this.reporter.progress('copying blobs', this.done / totals.blobs);
    }
    yield await this.copyAll(group);
  }

  /** Carries over what the earlier backup lists and the store has no record of. */
  private async *lackingInStore(): AsyncGenerator<string> {
    for await (const blob of this.earlier.blobs()) {
      const { sha256 } = blob;
      const path = blobPath(this.directory.path, sha256);
      const isThere = (await unless('ENOENT', stat(path))) !== undefined;
      if (!isThere) this.tellDamage(`blob ${sha256} is missing`);
      if (!isThere || this.kept.has(sha256) || (await this.stores.blobs.stat(sha256))) continue;
      if (await holds(path, sha256)) {
        this.kept.add(sha256);
        yield lineOf(blob);
      } else {
        this.tellDamage(`blob ${sha256} does not match its digest, and the store lacks it`);
      }
    }
  }

  private tellDamage(detail: string): void {
    this.reporter.problem(new DamagedBackup(this.directory.path, detail).message);
  }

  private async copyAll(records: readonly BlobRecord[]): Promise<string> {
    const lines: string[] = [];
    await forEachAtOnce(records.entries(), BLOBS_AT_ONCE, async ([index, record]) => {
      if (await this.copy(record)) {
        lines[index] = lineOf({ ...record, uploaders: await this.stores.blobs.uploadersOf(record.sha256) });
      }
      this.done++;
    });
    return lines.join('');
  }

  /** Says whether the backup holds the blob now. */
  private async copy(record: BlobRecord): Promise<boolean> {
    const { blobs, account } = this.stores;
    const { sha256 } = record;
    const path = blobPath(this.directory.path, sha256);
    if (await holds(path, sha256)) {
      if (!(await blobs.hasBytes(record)) || account.losses.ofBlob(sha256)) this.kept.add(sha256);
      return true;
    }
    if (await unless('ENOENT', stat(path))) this.tellDamage(`blob ${sha256} does not match its digest`);
    try {
      await this.directory.addBlob(sha256, blobs.read(sha256));
      this.copied++;
      return true;
    } catch (error) {
      if (!(error instanceof BlobFailure && error.problem === 'damaged')) throw error;
      account.losses.add([{ what: 'blob', id: sha256 }]);
      return false;
    }
  }
}
