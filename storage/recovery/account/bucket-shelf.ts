// Keeps an account in a cluster's bucket.

import { randomBytes } from 'node:crypto';
import type { S3Address } from '../../../blossom/store/cluster/s3-address.js';
import { S3Client } from '../../../blossom/store/cluster/s3-client.js';
import { ACCOUNT_ENTRY_BYTES } from './entry.js';
import type { Book, Shelf } from './shelf.js';

const FOLDER = 'account/';
const MARK = `${FOLDER}mark`;
/** A process rewrites its newest object of entries until that is this long. */
const SEGMENT_LENGTH = 32 * 1024;
const LINE = new RegExp(`.{${2 * ACCOUNT_ENTRY_BYTES}}`, 'g');

function textOf(bytes: Buffer): string {
  return bytes.toString('hex').replace(LINE, '$&\n');
}

function bytesOf(text: string): Buffer {
  return Buffer.concat(text.split('\n').map((line) => Buffer.from(line, 'hex')));
}

/**
 * A cluster's account. A book is a folder of objects in the order of their names, with one entry on each line.
 * No two processes write to the same one, so no write needs a condition, and nothing is deleted.
 */
export class BucketShelf implements Shelf {
  readonly description: string;
  readonly gatherMs: number = 1000;
  readonly pollMs: number = 10_000;
  private readonly client: S3Client;
  private segment: { key: string; text: string } | undefined;
  private lastMs: number = 0;

  constructor(address: S3Address) {
    this.client = new S3Client(address);
    this.description = `${FOLDER} in ${address.description}`;
  }

  async append(book: Book, bytes: Buffer): Promise<void> {
    // Among losses the order matters, so each write has an object of its own.
    const earlier = book === 'entries' ? this.segment : undefined;
    const { key, text } = earlier && earlier.text.length < SEGMENT_LENGTH ? earlier : this.newSegment(book);
    const segment = { key, text: text + textOf(bytes) };
    await this.client.put(key, segment.text);
    if (book === 'entries') this.segment = segment;
  }

  async *read(book: Book): AsyncGenerator<Buffer> {
    for await (const { key } of this.client.list(`${FOLDER}${book}/`)) {
      yield bytesOf((await this.client.get(key)) ?? '');
    }
  }

  async sizeOf(book: Book): Promise<number | undefined> {
    if (book === 'entries') return undefined;
    let length = 0;
    for await (const { size } of this.client.list(`${FOLDER}${book}/`)) length += size;
    return Math.floor(length / (2 * ACCOUNT_ENTRY_BYTES + 1)) * ACCOUNT_ENTRY_BYTES;
  }

  async readMark(): Promise<Buffer | undefined> {
    const text = await this.client.get(MARK);
    return text === undefined ? undefined : bytesOf(text);
  }

  async writeMark(bytes: Buffer): Promise<void> {
    await this.client.put(MARK, textOf(bytes));
  }

  async clear(): Promise<void> {
    this.segment = undefined;
    for await (const { key, size } of this.client.list(FOLDER)) {
      if (size > 0) await this.client.put(key, '');
    }
  }

  close(): Promise<void> {
    return this.client.close();
  }

  private newSegment(book: Book): { key: string; text: string } {
    this.lastMs = Math.max(Date.now(), this.lastMs + 1);
    const name = `${String(this.lastMs).padStart(15, '0')}-${randomBytes(4).toString('hex')}`;
    return { key: `${FOLDER}${book}/${name}`, text: '' };
  }
}
