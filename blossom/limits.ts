// The blob store's bounds that an operator can set, with their defaults and help texts.

import { DAY_SECONDS, GIB, limit, MIB } from '../shared/limit.js';

export const BLOB_LIMITS = {
  maxBlobBytes: limit('size of the largest blob that is accepted', 64 * MIB),
  blobQuotaBytes: limit('size of all blobs together, beyond which new ones are refused', 10 * GIB),
  maxBlobs: limit('number of blobs beyond which new ones are refused', 1_000_000),
  maxUploads: limit('uploads and mirror requests in progress at once', 32),
  blobStallSeconds: limit('time after which an upload or download that makes no progress is cut off', 30, {
    max: DAY_SECONDS,
  }),
  blobCacheBytes: limit('memory for often requested blobs; 0 turns the cache off', 64 * MIB, { min: 0 }),
};

export type BlobLimits = Record<keyof typeof BLOB_LIMITS, number>;
