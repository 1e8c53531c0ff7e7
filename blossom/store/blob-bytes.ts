// What a disk or a bucket must do to hold the bytes of blobs.

/** Both ends are included, as in HTTP. */
export interface ByteRange {
  start: number;
  end: number;
}

/** A complete local file whose digest has been computed. It stays the caller's, who removes it. */
export interface StagedBlob {
  path: string;
  sha256: string;
  size: number;
}

/**
 * Where the bytes of blobs live, by digest. Several processes may use one place at once.
 * A fault throws; `undefined` only ever means that the name is not there.
 */
export interface BlobBytes {
  /** Stores the file whole or not at all, durably. False if the name was taken: those bytes then stay. */
  place(blob: StagedBlob): Promise<boolean>;
  /** For repair only: sets the present bytes aside, then replaces them in one durable step. */
  replaceDamaged(blob: StagedBlob): Promise<void>;
  sizeOf(sha256: string): Promise<number | undefined>;
  /** The caller iterates to the end or breaks off after the first chunk, which frees the reader. */
  read(sha256: string, range?: ByteRange): Promise<AsyncIterable<Uint8Array> | undefined>;
  /** Every digest held, in any order, without those set aside. */
  digests(): AsyncIterable<string>;
  ping(): Promise<void>;
  close(): Promise<void>;
}
