// Remembers which uploads have begun to be stored and have not ended.

import { mkdir, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { unless } from '../../shared/system-errors.js';

/**
 * An empty file for each blob that is between its bytes and its record. It tells what a crash or a full disk has
 * left from a record that was lost. It is not synced: without it, `check` errs towards reporting.
 */
export class UnfinishedBlobs {
  constructor(private readonly directory: string) {}

  async add(sha256: string): Promise<void> {
    const mark = (): Promise<true> => writeFile(join(this.directory, sha256), '').then(() => true);
    if (await unless('ENOENT', mark())) return;
    await mkdir(this.directory, { recursive: true });
    await mark();
  }

  /** A mark that stays behind does no harm. */
  async delete(sha256: string): Promise<void> {
    await rm(join(this.directory, sha256), { force: true }).catch(() => {});
  }

  async has(sha256: string): Promise<boolean> {
    return (await unless('ENOENT', stat(join(this.directory, sha256)))) !== undefined;
  }
}
