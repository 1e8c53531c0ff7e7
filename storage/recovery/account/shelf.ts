// Where an account is kept, apart from the files that it describes.

import { constants } from 'node:fs';
import { access, open, readFile, rename, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { makeDurableDirectory, syncDirectory } from '../../../disk/durable-files.js';
import type { LogOptions } from '../../../relay/store/event-log.js';
import { printable } from '../../../shared/printable.js';
import { unless } from '../../../shared/system-errors.js';
import { ACCOUNT_ENTRY_BYTES, decodeEntry, type Entry, type Mark } from './entry.js';

/** `entries` lists what the store has taken. `losses` is short: what went missing, and the store's settings. */
export type Book = 'entries' | 'losses';

/** Two books that only grow, and one mark. Several processes may write at once. */
export interface Shelf {
  readonly description: string;
  /** How long news is gathered before it is written, and how often the others' losses are looked for. */
  readonly gatherMs: number;
  readonly pollMs: number;
  /** Resolves once the bytes are durable. */
  append(book: Book, bytes: Buffer): Promise<void>;
  read(book: Book): AsyncIterable<Buffer>;
  /** Undefined where that cannot be told in constant time. */
  sizeOf(book: Book): Promise<number | undefined>;
  readMark(): Promise<Buffer | undefined>;
  /** Unless it must be durable, a power cut may bring an earlier mark back. */
  writeMark(bytes: Buffer, isDurable: boolean): Promise<void>;
  /** Throws if a write would be refused, where that can be told without one. */
  probe?(): Promise<void>;
  /** Begins anew, for a store that goes back in time on purpose. */
  clear(): Promise<void>;
  close(): Promise<void>;
}

const FILES: readonly string[] = ['mark', 'entries', 'losses'];

/** A file is opened anew for each call, so that one which was removed or put back is noticed. */
export class DiskShelf implements Shelf {
  readonly description: string;
  readonly gatherMs: number = 25;
  readonly pollMs: number = 1000;
  private readonly directory: string;

  constructor(directory: string) {
    this.directory = resolve(directory);
    this.description = printable(this.directory);
  }

  append(book: Book, bytes: Buffer): Promise<void> {
    return this.write(book, constants.O_APPEND, bytes, true);
  }

  async *read(book: Book): AsyncGenerator<Buffer> {
    const file = await unless('ENOENT', open(join(this.directory, book), 'r'));
    if (file) yield* file.createReadStream();
  }

  async sizeOf(book: Book): Promise<number> {
    return (await unless('ENOENT', stat(join(this.directory, book))))?.size ?? 0;
  }

  readMark(): Promise<Buffer | undefined> {
    return unless('ENOENT', readFile(join(this.directory, 'mark')));
  }

  /** In place: a disk writes one sector whole or not at all. */
  writeMark(bytes: Buffer, isDurable: boolean): Promise<void> {
    return this.write('mark', 0, bytes, isDurable);
  }

  async probe(): Promise<void> {
    for (const name of ['.', ...FILES])
      await unless('ENOENT', access(join(this.directory, name), constants.W_OK));
  }

  async clear(): Promise<void> {
    const sizes = await Promise.all([this.sizeOf('entries'), this.sizeOf('losses')]);
    if (sizes.every((size) => size === 0) && !(await this.readMark())) return;
    for (const name of FILES) {
      await unless(
        'ENOENT',
        rename(join(this.directory, name), join(this.directory, `${name}.before-restore`)),
      );
    }
    await syncDirectory(this.directory);
  }

  async close(): Promise<void> {}

  private async write(name: string, flags: number, bytes: Buffer, isDurable: boolean): Promise<void> {
    const path = join(this.directory, name);
    const known = await unless('ENOENT', open(path, flags | constants.O_WRONLY));
    if (!known) await makeDurableDirectory(this.directory);
    const file = known ?? (await open(path, flags | constants.O_WRONLY | constants.O_CREAT));
    try {
      // One call, so that the entries of two processes never interleave.
      const { bytesWritten } = await file.write(bytes);
      if (bytesWritten < bytes.length) throw Object.assign(new Error('the disk is full'), { code: 'ENOSPC' });
      if (isDurable || !known) await file.datasync();
    } finally {
      await file.close();
    }
    if (!known) await syncDirectory(this.directory);
  }
}

/** The sound entries of a book, in order. After damage or a write that was cut short it finds the next one. */
export async function* readEntries(shelf: Shelf, book: Book): AsyncGenerator<Entry> {
  let rest: Buffer = Buffer.alloc(0);
  for await (const chunk of shelf.read(book)) {
    const bytes = Buffer.concat([rest, chunk]);
    let at = 0;
    while (at + ACCOUNT_ENTRY_BYTES <= bytes.length) {
      const entry = decodeEntry(bytes, at);
      at += entry ? ACCOUNT_ENTRY_BYTES : 1;
      if (entry) yield entry;
    }
    rest = bytes.subarray(at);
  }
}

export async function readMark(shelf: Shelf): Promise<Mark | undefined> {
  const bytes = await shelf.readMark();
  const entry = bytes && decodeEntry(bytes);
  return entry?.what === 'mark' ? entry : undefined;
}

/** The role and the session kinds that the store had, if the account knows them. */
export async function recalledSettings(shelf: Shelf): Promise<LogOptions> {
  const sessionKinds = new Set<number>();
  let role: LogOptions['role'];
  for await (const entry of readEntries(shelf, 'losses')) {
    if (entry.what !== 'setting') continue;
    sessionKinds.add(entry.kind);
    role = entry.isArchive ? 'archive' : 'timing';
  }
  return { role, sessionKinds: [...sessionKinds] };
}
