export interface BlobLimits {
  maxBlobBytes: number;
  blobQuotaBytes: number;
  maxBlobs: number;
  maxUploads: number;
  blobStallSeconds: number;
  blobCacheBytes: number;
}

const MIB = 1024 * 1024;

export const DEFAULT_BLOB_LIMITS: Readonly<BlobLimits> = {
  maxBlobBytes: 64 * MIB,
  blobQuotaBytes: 10 * 1024 * MIB,
  maxBlobs: 1_000_000,
  maxUploads: 32,
  blobStallSeconds: 30,
  blobCacheBytes: 64 * MIB,
};

export const BLOB_LIMIT_HELP: Readonly<Record<keyof BlobLimits, string>> = {
  maxBlobBytes: 'size of the largest blob that is accepted',
  blobQuotaBytes: 'size of all blobs together, beyond which new ones are refused',
  maxBlobs: 'number of blobs beyond which new ones are refused',
  maxUploads: 'uploads and mirror requests in progress at once',
  blobStallSeconds: 'time after which an upload or download that makes no progress is cut off',
  blobCacheBytes: 'memory for often requested blobs; 0 turns the cache off',
};
