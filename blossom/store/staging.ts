// Receives a blob into a file, before its digest is known.

import { createHash, hash, randomUUID } from 'node:crypto';
import { readlinkSync } from 'node:fs';
import { open, readdir, rm, stat } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { codeOf } from '../../shared/failure.js';
import { formatBytes } from '../../shared/printable.js';
import { unless } from '../../shared/system-errors.js';
import type { StagedBlob } from './blob-bytes.js';
import { SNIFF_BYTES } from './content-type.js';
import { BlobFailure, guarded } from './failure.js';

export type BlobSource = Uint8Array | Iterable<Uint8Array> | AsyncIterable<Uint8Array>;

export interface Staged extends StagedBlob {
  /** The first bytes, which tell the type. */
  head: Buffer;
}

const ABANDONED_AFTER_MS = 60 * 60 * 1000;

/** Names the set of processes whose ids we can look up: containers may share a volume but not their ids. */
function processSpace(): string {
  let namespace = '';
  try {
    namespace = readlinkSync('/proc/self/ns/pid');
  } catch {
    // Only Linux has namespaces.
  }
  return hash('sha256', `${hostname()} ${namespace}`, 'hex').slice(0, 12);
}

function hasEnded(pid: number): boolean {
  try {
    process.kill(pid, 0);
    return false;
  } catch (error) {
    return codeOf(error) === 'ESRCH';
  }
}

export function tooLarge(maxBytes: number): BlobFailure {
  return new BlobFailure('too-large', `the blob is larger than the limit of ${formatBytes(maxBytes)}`);
}

/** The directory of blobs on their way in, which several processes share. */
export class Staging {
  private readonly space = processSpace();

  constructor(readonly directory: string) {}

  /** Writes the source to a file while hashing it, keeping no chunk. On any failure the file is gone. */
  async stage(source: BlobSource, maxBytes: number): Promise<Staged> {
    const path = join(this.directory, `${this.space}.${process.pid}.${randomUUID()}`);
    const digest = createHash('sha256');
    let head = Buffer.alloc(0);
    let size = 0;
    const file = await guarded(open(path, 'wx'));
    try {
      for await (const chunk of source instanceof Uint8Array ? [source] : source) {
        if (size < SNIFF_BYTES) head = Buffer.concat([head, chunk.subarray(0, SNIFF_BYTES - size)]);
        size += chunk.length;
        if (size > maxBytes) throw tooLarge(maxBytes);
        digest.update(chunk);
        await guarded(file.appendFile(chunk));
      }
      await guarded(file.close());
      return { path, sha256: digest.digest('hex'), size, head };
    } catch (error) {
      await file.close().catch(() => {});
      await this.discard(path);
      throw error;
    }
  }

  /** A file that cannot be removed now is left to `sweep`. */
  async discard(path: string): Promise<void> {
    await rm(path, { force: true }).catch(() => {});
  }

  /** Removes the files of processes known to be dead, and any file that nobody wrote to for an hour. */
  async sweep(): Promise<void> {
    for (const name of await readdir(this.directory)) {
      const path = join(this.directory, name);
      const [space, pid] = name.split('.');
      const stats = await unless('ENOENT', stat(path));
      const isIdle = stats !== undefined && Date.now() - stats.mtimeMs > ABANDONED_AFTER_MS;
      if (isIdle || (space === this.space && hasEnded(Number(pid)))) await this.discard(path);
    }
  }
}
