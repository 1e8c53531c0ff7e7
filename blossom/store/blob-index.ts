// What is recorded of blobs, and the rules that both indexes share.

export interface BlobRecord {
  sha256: string;
  size: number;
  type: string;
  /** Unix seconds of the first upload. */
  uploaded: number;
}

export interface BlobTotals {
  blobs: number;
  bytes: number;
}

/** Room held for a blob between the quota check and its record. */
export interface Reservation {
  id: string;
  sha256: string;
  size: number;
  /** How long it holds if its process dies, by the clock of the index. */
  lifetimeMs: number;
}

export interface ListQuery {
  limit: number;
  /** The last record seen; the page starts behind it. */
  after?: Pick<BlobRecord, 'sha256' | 'uploaded'>;
  /** Inclusive bounds on `uploaded`. */
  since?: number;
  until?: number;
}

export interface Recorded {
  record: BlobRecord;
  /** False if the blob had a record already. */
  created: boolean;
}

/** Keys are free, so without a bound one blob could grow the index for ever. */
export const MAX_UPLOADERS_PER_BLOB = 1000;

/** What is known about blobs. Each write is atomic and durable, and every process sees it at once. */
export interface BlobIndex {
  get(sha256: string): Promise<BlobRecord | undefined>;
  /** Holds room if `fitsQuota` says so, judged under the same lock as `record`. A recorded blob always fits. */
  reserve(reservation: Reservation, quota: BlobTotals): Promise<boolean>;
  release(reservationId: string): Promise<void>;
  /**
   * Adds the record unless there is one, adds the uploaders up to `MAX_UPLOADERS_PER_BLOB`, and ends every
   * reservation for that digest. The first record stands for ever.
   */
  record(record: BlobRecord, uploaders: readonly string[]): Promise<Recorded>;
  /** In ascending order. */
  uploadersOf(sha256: string): Promise<string[]>;
  /** One key's blobs: newest first, and on a tie the highest digest. */
  list(pubkey: string, query: ListQuery): Promise<BlobRecord[]>;
  /** The records whose digest sorts behind `after`, in ascending order. */
  page(after: string, limit: number): Promise<BlobRecord[]>;
  /** From counters, never from a scan. */
  totals(): Promise<BlobTotals>;
  close(): Promise<void>;
}

/** Sorts behind every hex digest and id. */
export const LAST = '~';

/** The time and the digest below which a page of a list begins. */
export function startOfList({ after, until = Number.MAX_SAFE_INTEGER }: ListQuery): [number, string] {
  return after && after.uploaded <= until ? [after.uploaded, after.sha256] : [until, LAST];
}

/** `reserved` holds the live reservations and the new one. Several for one digest count once. */
export function fitsQuota(
  stored: BlobTotals,
  reserved: readonly Pick<Reservation, 'sha256' | 'size'>[],
  quota: BlobTotals,
): boolean {
  const sizes = [...new Map(reserved.map(({ sha256, size }) => [sha256, size])).values()];
  const bytes = sizes.reduce((sum, size) => sum + size, stored.bytes);
  return bytes <= quota.bytes && stored.blobs + sizes.length <= quota.blobs;
}
