// Reads a backup that must be whole.

import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { join } from 'node:path';
import * as v from 'valibot';
import { holdsBlob } from '../../blossom/store/embedded/layout.js';
import { SignaturePool } from '../../relay/signatures/pool.js';
import { forEachAtOnce } from '../../shared/at-once.js';
import { codeOf } from '../../shared/failure.js';
import { parseJson } from '../../shared/json.js';
import { MAX_TIME, type NostrEvent } from '../../shared/nostr/event.js';
import { count, hex64, integerIn } from '../../shared/schemas.js';
import { inBatches } from '../batches.js';
import { authenticate, nameOfRecord } from '../log-walk.js';
import type { Reporter } from '../reporter.js';
import { DamagedBackup, LIST_NAMES, type ListName, type Manifest } from './manifest.js';

export const BLOBS_AT_ONCE = 4;
/** Above the largest event that a server can be set to take. */
const MAX_LINE_LENGTH = 128 * 1024 * 1024;

const asciiUpTo = (length: number): v.GenericSchema<string> =>
  v.pipe(v.string(), v.regex(/^[\x20-\x7e]+$/), v.maxLength(length));

const NOTE = v.strictTuple([asciiUpTo(512), v.string()]);
export const BLOB = v.object({
  sha256: hex64,
  size: count,
  type: asciiUpTo(255),
  uploaded: integerIn(0, MAX_TIME),
  uploaders: v.array(hex64),
});

export type BackedUpBlob = v.InferOutput<typeof BLOB>;

/** The ended lines of a list. `onChunk` sees all of its bytes. */
export async function* linesIn(
  directory: string,
  file: string,
  onChunk?: (chunk: Buffer) => void,
): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let rest = '';
  try {
    for await (const chunk of createReadStream(join(directory, file))) {
      onChunk?.(chunk);
      const found = decoder.decode(chunk, { stream: true }).split('\n');
      found[0] = rest + found[0];
      rest = found.pop() ?? '';
      if (rest.length > MAX_LINE_LENGTH) throw new DamagedBackup(directory, `${file} has a line without end`);
      yield* found;
    }
  } catch (error) {
    throw codeOf(error) === 'ENOENT' ? new DamagedBackup(directory, `${file} is missing`) : error;
  }
}

/** Reads a backup in flat memory. Whatever differs from its manifest throws `DamagedBackup`. */
export class BackupReader {
  constructor(
    readonly directory: string,
    readonly manifest: Manifest,
    private readonly reporter: Pick<Reporter<unknown>, 'progress'>,
  ) {}

  notes(): AsyncGenerator<[key: string, value: string]> {
    return this.entries('notes', NOTE);
  }

  blobs(): AsyncGenerator<BackedUpBlob> {
    return this.entries('blobs', BLOB);
  }

  /** Hands over the authentic events in order. No more may be damaged than the manifest says. */
  async soundEvents(doing: string, take: (events: NostrEvent[]) => Promise<void> | void): Promise<void> {
    const signatures = SignaturePool.forBulk();
    let [done, damaged] = [0, 0];
    const work = async (lines: string[]): Promise<() => Promise<void>> => {
      const read = await Promise.all(lines.map((line) => authenticate(line, signatures.check)));
      for (const [index, fault] of read.entries()) {
        if (typeof fault === 'string' && ++damaged > this.manifest.damaged.events)
          throw this.damage(`${nameOfRecord(lines[index] ?? '')} is damaged: ${fault}`);
      }
      return async () => {
        await take(read.filter((event) => typeof event !== 'string'));
        done += lines.length;
        this.reporter.progress(`${doing} events`, done / this.manifest.events.lines);
      };
    };
    await inBatches(this.lines('events'), (line) => line.length, work).finally(() => signatures.close());
  }

  async verifyList(name: ListName): Promise<void> {
    const lists = { events: this.lines('events'), notes: this.notes(), blobs: this.blobs() };
    for await (const _ of lists[name]);
  }

  /** Checks every file against its digest, and gives the size of the blobs. */
  async verifyFiles(): Promise<number> {
    this.reporter.progress('verifying the lists');
    for (const name of LIST_NAMES) await this.verifyList(name);
    let [done, bytes] = [0, 0];
    await forEachAtOnce(this.blobs(), BLOBS_AT_ONCE, async ({ sha256, size }) => {
      if (!(await holdsBlob(this.directory, sha256))) {
        throw this.damage(`blob ${sha256} is missing or does not match its digest`);
      }
      bytes += size;
      this.reporter.progress('verifying blobs', ++done / this.manifest.blobs.lines);
    });
    return bytes;
  }

  private damage(detail: string): DamagedBackup {
    return new DamagedBackup(this.directory, detail);
  }

  private async *entries<T>(name: ListName, schema: v.GenericSchema<T>): AsyncGenerator<T> {
    let number = 0;
    for await (const line of this.lines(name)) {
      const value = parseJson(line);
      number++;
      if (!v.is(schema, value))
        throw this.damage(`line ${number} of ${this.manifest[name].file} is malformed`);
      yield value;
    }
  }

  /** The digest is known only at the end, so act on the lines only after `verifyFiles`. */
  private async *lines(name: ListName): AsyncGenerator<string> {
    const { file, sha256, lines } = this.manifest[name];
    const digest = createHash('sha256');
    let lineCount = 0;
    for await (const line of linesIn(this.directory, file, (chunk) => digest.update(chunk))) {
      lineCount++;
      yield line;
    }
    if (digest.digest('hex') !== sha256 || lineCount !== lines)
      throw this.damage(`${file} does not match its digest`);
  }
}
