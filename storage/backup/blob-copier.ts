// Writes the blobs of a backup, and their list.

import { stat } from 'node:fs/promises';
import type { BlobRecord } from '../../blossom/store/blob-index.js';
import { blobPath, holdsBlob } from '../../blossom/store/embedded/layout.js';
import { BlobFailure } from '../../blossom/store/failure.js';
import { forEachAtOnce } from '../../shared/at-once.js';
import { unless } from '../../shared/system-errors.js';
import { inSteps } from '../recovery/account/comparison.js';
import type { Reporter } from '../reporter.js';
import type { Stores } from '../stores.js';
import type { BackupDirectory } from './directory.js';
import { DamagedBackup } from './manifest.js';
import { type BackedUpBlob, BLOBS_AT_ONCE } from './reader.js';
import type { BackupRemains } from './remains.js';

function lineOf({ sha256, size, type, uploaded, uploaders }: BackedUpBlob): string {
  return `${JSON.stringify({ sha256, size, type, uploaded, uploaders })}\n`;
}

/** Brings blobs into a backup, leaving the whole copies that are there. */
export class BlobCopier {
  copied: number = 0;
  /** Those that the backup holds and the store has lost. */
  readonly kept: Set<string> = new Set();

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
    let done = 0;
    for await (const step of inSteps(blobs.records())) {
      const lines: string[] = [];
      await forEachAtOnce(step.entries(), BLOBS_AT_ONCE, async ([index, record]) => {
        if (!this.kept.has(record.sha256) && (await this.copy(record)))
          lines[index] = lineOf({ ...record, uploaders: await blobs.uploadersOf(record.sha256) });
        this.reporter.progress('copying blobs', ++done / totals.blobs);
      });
      yield lines.join('');
    }
  }

  /** Carries over what the earlier backup lists and the store has no record of. */
  private async *lackingInStore(): AsyncGenerator<string> {
    for await (const blob of this.earlier.blobs()) {
      const { sha256 } = blob;
      const isThere = await this.hasFile(sha256);
      if (!isThere) this.tellDamage(`blob ${sha256} is missing`);
      if (!isThere || this.kept.has(sha256) || (await this.stores.blobs.stat(sha256))) continue;
      if (await holdsBlob(this.directory.path, sha256)) {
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

  private async hasFile(sha256: string): Promise<boolean> {
    return (await unless('ENOENT', stat(blobPath(this.directory.path, sha256)))) !== undefined;
  }

  /** Says whether the backup holds the blob now. */
  private async copy(record: BlobRecord): Promise<boolean> {
    const { blobs, account } = this.stores;
    const { sha256 } = record;
    if (await holdsBlob(this.directory.path, sha256)) {
      if (!(await blobs.hasBytes(record)) || account.losses.ofBlob(sha256)) this.kept.add(sha256);
      return true;
    }
    if (await this.hasFile(sha256)) this.tellDamage(`blob ${sha256} does not match its digest`);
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
