// Writes the files of a backup.

import { randomBytes } from 'node:crypto';
import { mkdir, readdir, rm, stat } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { BLOB_DIRECTORY, blobPath } from '../../blossom/store/embedded/layout.js';
import { type BlobSource, Staging } from '../../blossom/store/staging.js';
import { makeDurableDirectory, putInPlace, syncDirectory } from '../../disk/durable-files.js';
import { Failure, messageOf } from '../../shared/failure.js';
import { fileFault, unless } from '../../shared/system-errors.js';
import { makePrivate } from '../ownership.js';
import { KEY_FILE } from '../server-key.js';
import {
  DamagedBackup,
  findManifest,
  isList,
  LIST_NAMES,
  type List,
  type ListName,
  MANIFEST_NAME,
  type Manifest,
  manifestText,
} from './manifest.js';

const DRAFTS = 'incoming';
const CHUNK_LENGTH = 256 * 1024;
/** Another run may be about to commit the lists that it has placed. */
const ABANDONED_AFTER_MS = 24 * 60 * 60 * 1000;

export function isBackupEntry(name: string): boolean {
  return [MANIFEST_NAME, BLOB_DIRECTORY, DRAFTS, KEY_FILE].includes(name) || isList(name);
}

function listFiles(manifest: Manifest | undefined): string[] {
  return manifest ? LIST_NAMES.map((name) => manifest[name].file) : [];
}

/**
 * A backup being written. Files are added under new names, and renaming the manifest into place is the one step
 * that commits them: a run that is killed at any point leaves the earlier backup as it was.
 */
export class BackupDirectory {
  private readonly staging: Staging;
  private readonly run: string = randomBytes(8).toString('hex');

  private constructor(readonly path: string) {
    this.staging = new Staging(join(path, DRAFTS));
  }

  static async open(path: string): Promise<BackupDirectory> {
    let names: string[];
    try {
      await makeDurableDirectory(dirname(resolve(path)));
      await unless(
        'EEXIST',
        mkdir(path, { mode: 0o700 }).then(() => syncDirectory(dirname(resolve(path)))),
      );
      names = await readdir(path);
    } catch (error) {
      const cause = fileFault(error, { ENOTDIR: 'it is not a directory' });
      throw new Failure('usage', `cannot write a backup to ${path}: ${cause}`);
    }
    // File systems and desktops add names of their own. A key without a backup may be a store's only copy.
    const isForeign = (name: string): boolean =>
      name === KEY_FILE || !(isBackupEntry(name) || name === 'lost+found' || name.startsWith('.'));
    if (!names.includes(MANIFEST_NAME) && names.some(isForeign)) {
      throw new Failure('usage', `${path} holds other files than a backup; name a new or an empty directory`);
    }
    return new BackupDirectory(path);
  }

  /** The backup that is there now. One whose manifest is damaged names no lists. */
  private async committed(): Promise<Manifest | undefined> {
    return findManifest(this.path).catch((error: unknown) => {
      if (error instanceof DamagedBackup) return undefined;
      throw error;
    });
  }

  async begin(): Promise<void> {
    await mkdir(this.staging.directory, { recursive: true });
    // It will hold direct messages. The directory may be another user's, so each file is closed too.
    for (const path of [this.path, this.staging.directory]) makePrivate(path);
    await this.staging.sweep();
  }

  /** `texts` are whole lines. */
  async addList(name: ListName, texts: AsyncIterable<string>): Promise<List> {
    let lines = 0;
    async function* chunks(): AsyncGenerator<Uint8Array> {
      let chunk = '';
      for await (const text of texts) {
        for (let at = text.indexOf('\n'); at !== -1; at = text.indexOf('\n', at + 1)) lines++;
        chunk += text;
        if (chunk.length < CHUNK_LENGTH) continue;
        yield Buffer.from(chunk);
        chunk = '';
      }
      yield Buffer.from(chunk);
    }
    const file = `${name}-${this.run}.jsonl`;
    const sha256 = await this.place(join(this.path, file), chunks());
    return { file, sha256, lines };
  }

  async addBlob(sha256: string, source: BlobSource): Promise<void> {
    const path = resolve(blobPath(this.path, sha256));
    await makeDurableDirectory(dirname(path));
    await this.place(path, source);
  }

  async commit(manifest: Manifest): Promise<void> {
    const replaced = listFiles(await this.committed());
    await this.place(join(this.path, MANIFEST_NAME), Buffer.from(manifestText(manifest)));
    for (const file of replaced) await rm(join(this.path, file), { force: true });
  }

  /** Removes the lists of this run unless they were committed, and those that killed runs left. */
  async tidy(): Promise<void> {
    const needed = listFiles(await this.committed());
    for (const name of await readdir(this.path)) {
      if (!isList(name) || needed.includes(name)) continue;
      const stats = await unless('ENOENT', stat(join(this.path, name)));
      const isAbandoned = needed.length > 0 && stats && Date.now() - stats.mtimeMs > ABANDONED_AFTER_MS;
      if (isAbandoned || name.includes(this.run)) await rm(join(this.path, name), { force: true });
    }
  }

  // Renamed, not linked: the disks that backups go to often have no hard links.
  private async place(path: string, source: BlobSource): Promise<string> {
    let sourceFault: unknown;
    async function* watched(): AsyncGenerator<Uint8Array> {
      try {
        yield* source instanceof Uint8Array ? [source] : source;
      } catch (error) {
        sourceFault = error;
        throw error;
      }
    }
    let draft: string | undefined;
    try {
      const staged = await this.staging.stage(watched(), Number.POSITIVE_INFINITY);
      draft = staged.path;
      makePrivate(draft);
      await putInPlace(draft, path);
      return staged.sha256;
    } catch (error) {
      if (draft !== undefined) await this.staging.discard(draft);
      if (error === sourceFault) throw error;
      const cause = messageOf((error as Error).cause ?? error);
      throw new Failure('unavailable', `cannot write the backup in ${this.path}: ${cause}`);
    }
  }
}
