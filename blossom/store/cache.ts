// Keeps the blobs that are in demand in memory.

import type { IncomingMessage } from 'node:http';
import { LRUCache } from 'lru-cache';
import type { BlobRecord } from './blob-index.js';
import type { BlobStore } from './blob-store.js';
import { BlobFailure } from './failure.js';

export interface CachedBlob {
  record: BlobRecord;
  bytes: Buffer;
  /** The requests that are still being answered from these bytes. */
  readers: number;
}

/** One blob takes at most this share, so that a large one does not push all the others out. */
const MAX_SHARE = 1 / 8;
const ENTRY_OVERHEAD_BYTES = 1024;

/**
 * Verified bytes of recently requested blobs. A slow reader keeps its blob in memory after eviction, so nothing
 * is loaded while readers and loads hold `maxBytes`: the total stays within twice that.
 */
export class BlobCache {
  private readonly blobs: LRUCache<string, CachedBlob>;
  private readonly loads = new Map<string, Promise<CachedBlob>>();
  private heldBytes = 0;

  constructor(
    private readonly store: BlobStore,
    private readonly maxBytes: number,
  ) {
    this.blobs = new LRUCache({
      maxSize: Math.max(maxBytes, 1),
      sizeCalculation: (blob) => blob.bytes.length + ENTRY_OVERHEAD_BYTES,
    });
  }

  get(sha256: string): CachedBlob | undefined {
    return this.blobs.get(sha256);
  }

  /** Reads the blob once for all who ask meanwhile. Undefined if there is no room: stream it instead. */
  load(record: BlobRecord): Promise<CachedBlob> | undefined {
    const { sha256, size } = record;
    const running = this.loads.get(sha256);
    if (running) return running;
    if (size >= this.maxBytes * MAX_SHARE || this.heldBytes + size > this.maxBytes) return undefined;
    this.heldBytes += size;
    const load = this.read(record).finally(() => {
      this.heldBytes -= size;
      this.loads.delete(sha256);
    });
    this.loads.set(sha256, load);
    return load;
  }

  private async read(record: BlobRecord): Promise<CachedBlob> {
    const bytes = Buffer.alloc(record.size);
    let offset = 0;
    for await (const chunk of this.store.read(record.sha256)) {
      // A file that has grown fails its digest at the end.
      if (offset + chunk.length <= bytes.length) bytes.set(chunk, offset);
      offset += chunk.length;
    }
    if (offset !== record.size) {
      throw new BlobFailure('damaged', `the record of blob ${record.sha256} has the wrong size`);
    }
    const blob = { record, bytes, readers: 0 };
    this.blobs.set(record.sha256, blob);
    return blob;
  }

  /** Counts the blob as held until the request is over. */
  lend(blob: CachedBlob, request: IncomingMessage): void {
    if (request.destroyed) return;
    if (blob.readers++ === 0) this.heldBytes += blob.bytes.length;
    request.once('close', () => {
      if (--blob.readers === 0) this.heldBytes -= blob.bytes.length;
    });
  }
}
