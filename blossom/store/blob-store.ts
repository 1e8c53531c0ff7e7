// Takes and gives blobs, over any place for their bytes and any index.

import { createHash, randomUUID } from 'node:crypto';
import { unixSeconds } from '../../shared/clock.js';
import { Failure } from '../../shared/failure.js';
import { isHex64 } from '../../shared/hex.js';
import type { Logger } from '../../shared/logger.js';
import { hasWasmMagic } from '../../shared/module/wasm-profile.js';
import { isIntegerUpTo, MAX_TIME } from '../../shared/nostr/event.js';
import { formatBytes } from '../../shared/printable.js';
import type { BlobBytes, ByteRange } from './blob-bytes.js';
import {
  type BlobIndex,
  type BlobRecord,
  type BlobTotals,
  fitsQuota,
  type ListQuery,
  type Recorded,
} from './blob-index.js';
import { essenceOf, sniffType, WASM_TYPE } from './content-type.js';
import { BlobFailure, guarded, guardedEach } from './failure.js';
import { ModuleValidator } from './module-validator.js';
import type { BlobSource, Staged, Staging } from './staging.js';
import type { UnfinishedBlobs } from './unfinished.js';

export interface BlobStoreParts {
  bytes: BlobBytes;
  index: BlobIndex;
  staging: Staging;
  unfinished: UnfinishedBlobs;
  quota: BlobTotals;
  maxBlobBytes: number;
  logger: Logger;
}

export interface PutOptions {
  /** The digest that the bytes must have. */
  sha256?: string;
  uploaders?: readonly string[];
  /** Unix seconds; now by default. */
  uploaded?: number;
  /** Never stored. If it is `application/wasm`, the bytes must be a valid module. */
  declaredType?: string;
  /** For a copy of a blob whose type a store has already found. Never from a client. */
  knownType?: string;
  /** Lowers the store's size limit for this blob. */
  maxBytes?: number;
  /** Sees the digest before anything is kept, and throws to turn the blob down. */
  screen?: (sha256: string) => void;
}

export interface Stored extends Recorded {
  /** Damaged bytes were replaced, or the missing bytes of a record put back. */
  healed: boolean;
}

export type BlobHealth = 'whole' | 'damaged' | 'absent';

const PAGE_RECORDS = 500;
const RESERVATION_MS = 10 * 60 * 1000;

function checkDigest(sha256: string): string {
  if (!isHex64(sha256)) throw new Failure('usage', 'a digest is 64 lowercase hex characters');
  return sha256;
}

function checkUploaders(uploaders: readonly string[]): void {
  if (!uploaders.every(isHex64)) throw new Failure('usage', 'an uploader is 64 lowercase hex characters');
}

/**
 * Blobs by digest, for ever: there is no delete and no overwrite. Any number of processes may share one store.
 * Its own refusals and faults are thrown as `BlobFailure`; an error of a source passes through as it is.
 */
export class BlobStore {
  private readonly validator = new ModuleValidator();
  private readonly commits = new Set<Promise<unknown>>();
  private closing: Promise<void> | undefined;

  /** Hears of each blob that this process has added or healed, once that is durable. */
  onStored: (stored: Stored) => void = () => {};

  /** Hears what a reader has found of a blob's bytes, before the reader does. A store that is away finds nothing. */
  onRead: (sha256: string, isWhole: boolean) => Promise<void> = async () => {};

  constructor(private readonly parts: BlobStoreParts) {}

  /** Resolves once bytes and record are durable. The right bytes for a damaged or lost blob heal it. */
  async put(source: BlobSource, options: PutOptions = {}): Promise<Stored> {
    const { staging, maxBlobBytes } = this.parts;
    checkUploaders(options.uploaders ?? []);
    if (!isIntegerUpTo(options.uploaded ?? 0, MAX_TIME)) {
      throw new Failure('usage', 'the time of an upload is a whole number of seconds');
    }
    const staged = await staging.stage(source, Math.min(maxBlobBytes, options.maxBytes ?? maxBlobBytes));
    try {
      if (options.sha256 !== undefined && options.sha256 !== staged.sha256) {
        throw new BlobFailure('wrong-digest', `the bytes hash to ${staged.sha256}, not to ${options.sha256}`);
      }
      options.screen?.(staged.sha256);
      if (this.closing) throw new BlobFailure('away', 'the blob store is closed');
      const commit = guarded(this.commit(staged, options));
      this.commits.add(commit);
      return await commit.finally(() => this.commits.delete(commit));
    } finally {
      await staging.discard(staged.path);
    }
  }

  private async commit(staged: Staged, options: PutOptions): Promise<Stored> {
    const { index, quota, unfinished } = this.parts;
    const { sha256, size } = staged;
    const known = await index.get(sha256);
    const type = known?.type ?? options.knownType ?? (await this.typeOf(staged, options));
    if (essenceOf(options.declaredType) === WASM_TYPE && type !== WASM_TYPE) {
      throw new BlobFailure('not-a-module', `the blob is declared ${WASM_TYPE} but is not a valid module`);
    }
    const id = randomUUID();
    const mustReserve = !known && (Number.isFinite(quota.bytes) || Number.isFinite(quota.blobs));
    if (mustReserve && !(await index.reserve({ id, sha256, size, lifetimeMs: RESERVATION_MS }, quota))) {
      throw this.quotaFailure(await index.totals());
    }
    let healed: boolean | undefined;
    try {
      if (!known) await unfinished.add(sha256);
      healed = await this.placeOrHeal(staged, known !== undefined);
      const record = { sha256, size, type, uploaded: options.uploaded ?? unixSeconds() };
      const recorded = await index.record(record, options.uploaders ?? []);
      await unfinished.delete(sha256);
      if (recorded.created || healed) this.onStored({ ...recorded, healed });
      return { ...recorded, healed };
    } catch (error) {
      if (healed === undefined) await unfinished.delete(sha256);
      // A reservation that cannot be released lapses.
      if (mustReserve) await index.release(id).catch(() => {});
      throw error;
    }
  }

  private async typeOf({ head, path, size }: Staged, { declaredType }: PutOptions): Promise<string> {
    const validity = hasWasmMagic(head) ? await this.validator.validityOf(path, size) : 'invalid';
    if (validity === 'too-costly' && essenceOf(declaredType) === WASM_TYPE) {
      throw new BlobFailure('not-a-module', 'the module could not be validated within the memory bound');
    }
    return validity === 'valid' ? WASM_TYPE : sniffType(head);
  }

  private async placeOrHeal(staged: Staged, isRecorded: boolean): Promise<boolean> {
    const { bytes, logger } = this.parts;
    let health = isRecorded ? await this.audit(staged.sha256) : 'absent';
    if (health === 'whole') return false;
    if (health === 'absent' && !(await bytes.place(staged))) health = await this.audit(staged.sha256);
    if (health === 'damaged') await bytes.replaceDamaged(staged);
    const healed = isRecorded || health === 'damaged';
    if (healed) logger('warn', 'blob healed', { sha256: staged.sha256, was: health });
    return healed;
  }

  private quotaFailure(stored: BlobTotals): BlobFailure {
    const { bytes, blobs } = this.parts.quota;
    const limit = stored.blobs < blobs && Number.isFinite(bytes) ? formatBytes(bytes) : `${blobs} blobs`;
    return new BlobFailure('quota', `the blob does not fit in the store's quota of ${limit}`);
  }

  /** Throws if a new blob of that size cannot fit. It holds nothing: `put` has the last word. */
  async checkRoom(size: number): Promise<void> {
    const stored = await this.totals();
    if (!fitsQuota(stored, [{ sha256: '', size }], this.parts.quota)) throw this.quotaFailure(stored);
  }

  /** The record alone; `audit` looks at the bytes. */
  async stat(sha256: string): Promise<BlobRecord | undefined> {
    return guarded(this.parts.index.get(checkDigest(sha256)));
  }

  /** Whether bytes of the recorded size are there, without reading them. */
  async hasBytes({ sha256, size }: BlobRecord): Promise<boolean> {
    const isThere = (await guarded(this.parts.bytes.sizeOf(checkDigest(sha256)))) === size;
    if (!isThere) await this.onRead(sha256, false);
    return isThere;
  }

  private async open(sha256: string, range?: ByteRange): Promise<AsyncIterable<Uint8Array>> {
    const chunks = await guarded(this.parts.bytes.read(checkDigest(sha256), range));
    if (chunks) return guardedEach(chunks);
    await this.onRead(sha256, false);
    throw new BlobFailure('damaged', `the bytes of blob ${sha256} are missing`);
  }

  /** The whole blob. The last chunk comes only once the digest has matched; otherwise this throws `damaged`. */
  async *read(sha256: string): AsyncGenerator<Uint8Array> {
    const digest = createHash('sha256');
    let held: Uint8Array | undefined;
    for await (const chunk of await this.open(sha256)) {
      digest.update(chunk);
      if (held) yield held;
      held = chunk;
    }
    const isWhole = digest.digest('hex') === sha256;
    await this.onRead(sha256, isWhole);
    if (!isWhole)
      throw new BlobFailure('damaged', `the bytes of blob ${sha256} no longer match their digest`);
    if (held) yield held;
  }

  /** A part of a blob, which no digest covers. */
  async *readRange(sha256: string, range: ByteRange): AsyncGenerator<Uint8Array> {
    yield* await this.open(sha256, range);
  }

  /** Re-hashes the bytes under that name, recorded or not. `pace` is awaited after each chunk. */
  async audit(sha256: string, pace?: (bytes: number) => Promise<void>): Promise<BlobHealth> {
    const chunks = await guarded(this.parts.bytes.read(checkDigest(sha256)));
    if (!chunks) return 'absent';
    const digest = createHash('sha256');
    for await (const chunk of guardedEach(chunks)) {
      digest.update(chunk);
      await pace?.(chunk.length);
    }
    return digest.digest('hex') === sha256 ? 'whole' : 'damaged';
  }

  /** Lists a held blob under more keys. Undefined if it has no record. */
  async addUploaders(sha256: string, uploaders: readonly string[]): Promise<BlobRecord | undefined> {
    checkUploaders(uploaders);
    const known = await this.stat(sha256);
    return known && (await guarded(this.parts.index.record(known, uploaders))).record;
  }

  async uploadersOf(sha256: string): Promise<string[]> {
    return guarded(this.parts.index.uploadersOf(checkDigest(sha256)));
  }

  /** One page of a key's blobs, newest first. */
  list(pubkey: string, query: ListQuery): Promise<BlobRecord[]> {
    return guarded(this.parts.index.list(pubkey, query));
  }

  /** Every record whose digest sorts behind `after`, in that order. Nothing is held open between pages. */
  async *records(after: string = ''): AsyncGenerator<BlobRecord> {
    for (let cursor: string | undefined = after; cursor !== undefined; ) {
      const page: BlobRecord[] = await guarded(this.parts.index.page(cursor, PAGE_RECORDS));
      yield* page;
      cursor = page.at(-1)?.sha256;
    }
  }

  /**
   * The digests of bytes that may have lost their record; `put(read(sha256))` gives them one. What an unfinished
   * `put` on this machine has left was never acknowledged, and is passed over.
   */
  async *unrecorded(): AsyncGenerator<string> {
    for await (const sha256 of guardedEach(this.parts.bytes.digests())) {
      if (!(await this.stat(sha256)) && !(await guarded(this.parts.unfinished.has(sha256)))) yield sha256;
    }
  }

  totals(): Promise<BlobTotals> {
    return guarded(this.parts.index.totals());
  }

  /** Removes what dead processes left of their uploads. */
  sweepStaging(): Promise<void> {
    return guarded(this.parts.staging.sweep());
  }

  /** Throws unless both the bytes and the index can be reached. */
  async ping(): Promise<void> {
    await guarded(Promise.all([this.parts.bytes.ping(), this.parts.index.totals()]));
  }

  /** Finishes the blobs that have fully arrived, lets `last` use the store, then closes both parts. */
  close(last?: () => Promise<void>): Promise<void> {
    this.closing ??= Promise.allSettled(this.commits).then(async () => {
      await last?.();
      await Promise.all([this.validator.close(), this.parts.bytes.close(), this.parts.index.close()]);
    });
    return this.closing;
  }
}
