// The index of blobs, in one LMDB file of the data directory.

import { crc32 } from 'node:zlib';
import { type Key, openAsClass, type RootDatabase } from 'lmdb';
import { isHex64 } from '../../../shared/hex.js';
import { parseJson } from '../../../shared/json.js';
import { commit, DURABLE_OPTIONS, openRoot } from '../../../shared/lmdb.js';
import { isRecord } from '../../../shared/nostr/event.js';
import {
  type BlobIndex,
  type BlobRecord,
  type BlobTotals,
  fitsQuota,
  LAST,
  type ListQuery,
  MAX_UPLOADERS_PER_BLOB,
  type Recorded,
  type Reservation,
  startOfList,
} from '../blob-index.js';

// One table, so that opening writes nothing and works on a full disk. The first item of a key says what it is:
//   ['blob', sha256]                      the record
//   ['uploader', sha256, pubkey]          nothing
//   ['upload', pubkey, uploaded, sha256]  nothing
//   ['reservation', id]                   a Hold
//   ['totals']                            the counters
// Values are JSON. A damaged one reads as absent, so that the account misses it and an upload puts it back.

interface Hold {
  sha256: string;
  size: number;
  lapsesAtMs: number;
}

function sealed(value: object): string {
  return JSON.stringify({ ...value, checksum: crc32(JSON.stringify(value)) });
}

/** Earlier releases wrote no checksum, so the members are checked too. */
function unsealed<T extends object>(text: string | undefined, example: T): T | undefined {
  const parsed = text === undefined ? undefined : parseJson(text);
  if (!isRecord(parsed)) return undefined;
  const { checksum, ...value } = parsed;
  if (checksum !== undefined && checksum !== crc32(JSON.stringify(value))) return undefined;
  const members = Object.entries(example);
  if (members.some(([name, member]) => typeof value[name] !== typeof member)) return undefined;
  return Object.fromEntries(members.map(([name]) => [name, value[name]])) as T;
}

function recordIn(text: string | undefined, sha256: unknown): BlobRecord | undefined {
  const record = unsealed<BlobRecord>(text, { sha256: '', size: 0, type: '', uploaded: 0 });
  return record?.sha256 === sha256 ? record : undefined;
}

export class LmdbBlobIndex implements BlobIndex {
  private readonly db: RootDatabase<string, Key[]>;

  constructor(path: string) {
    this.db = openRoot(openAsClass, { path, noSubdir: true, encoding: 'string', ...DURABLE_OPTIONS });
  }

  /** Another process may have committed since the last read. */
  private read<T>(work: () => T): T {
    this.db.resetReadTxn();
    return work();
  }

  private storedRecord(sha256: string): BlobRecord | undefined {
    return recordIn(this.db.get(['blob', sha256]), sha256);
  }

  private storedTotals(): BlobTotals {
    return unsealed(this.db.get(['totals']), { blobs: 0, bytes: 0 }) ?? this.recount();
  }

  private *recordsAfter(after: string): Generator<BlobRecord> {
    for (const { key, value } of this.db.getRange({
      start: ['blob', after],
      end: ['blob', LAST],
      exclusiveStart: true,
    })) {
      const record = recordIn(value, key[1]);
      if (record) yield record;
    }
  }

  private recount(): BlobTotals {
    const totals = { blobs: 0, bytes: 0 };
    for (const { size } of this.recordsAfter('')) {
      totals.blobs++;
      totals.bytes += size;
    }
    return totals;
  }

  private uploaders(sha256: string): string[] {
    const keys = this.db.getKeys({ start: ['uploader', sha256], end: ['uploader', sha256, LAST] });
    return Array.from(keys, (key) => key[2]).filter(isHex64);
  }

  /** Removes the holds that have ended, and gives the others. */
  private sweepHolds(hasEnded: (hold: Hold) => boolean): Hold[] {
    const live: Hold[] = [];
    for (const { key, value } of [
      ...this.db.getRange({ start: ['reservation'], end: ['reservation', LAST] }),
    ]) {
      const hold = unsealed<Hold>(value, { sha256: '', size: 0, lapsesAtMs: 0 });
      if (!hold || hasEnded(hold)) this.db.removeSync(key);
      else live.push(hold);
    }
    return live;
  }

  async get(sha256: string): Promise<BlobRecord | undefined> {
    return this.read(() => this.storedRecord(sha256));
  }

  reserve({ id, sha256, size, lifetimeMs }: Reservation, quota: BlobTotals): Promise<boolean> {
    return commit(this.db, () => {
      if (this.storedRecord(sha256)) return true;
      const nowMs = Date.now();
      const hold: Hold = { sha256, size, lapsesAtMs: nowMs + lifetimeMs };
      const live = this.sweepHolds((other) => other.lapsesAtMs <= nowMs);
      if (!fitsQuota(this.storedTotals(), [...live, hold], quota)) return false;
      this.db.putSync(['reservation', id], sealed(hold));
      return true;
    });
  }

  async release(reservationId: string): Promise<void> {
    await commit(this.db, () => this.db.removeSync(['reservation', reservationId]));
  }

  record(offered: BlobRecord, uploaders: readonly string[]): Promise<Recorded> {
    return commit(this.db, () => {
      const known = this.storedRecord(offered.sha256);
      const record = known ?? offered;
      const { sha256, size, uploaded } = record;
      if (!known) {
        const { blobs, bytes } = this.db.doesExist(['blob', sha256]) ? this.recount() : this.storedTotals();
        this.db.putSync(['blob', sha256], sealed(record));
        this.db.putSync(['totals'], sealed({ blobs: blobs + 1, bytes: bytes + size }));
      }
      const present = new Set(this.uploaders(sha256));
      for (const pubkey of uploaders) {
        if (present.has(pubkey) || present.size >= MAX_UPLOADERS_PER_BLOB) continue;
        present.add(pubkey);
        this.db.putSync(['uploader', sha256, pubkey], '0');
        this.db.putSync(['upload', pubkey, uploaded, sha256], '0');
      }
      this.sweepHolds((hold) => hold.sha256 === sha256);
      return { record, created: !known };
    });
  }

  async uploadersOf(sha256: string): Promise<string[]> {
    return this.read(() => this.uploaders(sha256));
  }

  async list(pubkey: string, query: ListQuery): Promise<BlobRecord[]> {
    const { limit, since = 0 } = query;
    const range = { start: ['upload', pubkey, ...startOfList(query)], end: ['upload', pubkey, since], limit };
    return this.read(() => {
      const keys = [...this.db.getKeys({ ...range, reverse: true, exclusiveStart: true })];
      return keys.flatMap((key) => this.storedRecord(key[3] as string) ?? []);
    });
  }

  async page(after: string, limit: number): Promise<BlobRecord[]> {
    return this.read(() => {
      const page: BlobRecord[] = [];
      for (const record of this.recordsAfter(after)) if (page.push(record) >= limit) break;
      return page;
    });
  }

  async totals(): Promise<BlobTotals> {
    return this.read(() => this.storedTotals());
  }

  close(): Promise<void> {
    return this.db.close();
  }
}
