// One plain file for each blob, at `sha256/<first two digits>/<digest>`: in a store's `blobs/`, and in a backup.

import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { isHex64 } from '../../../shared/hex.js';
import { unless } from '../../../shared/system-errors.js';

export const BLOB_DIRECTORY = 'sha256';
export const BLOB_SHARD: RegExp = /^[0-9a-f]{2}$/;

export function blobPath(directory: string, sha256: string): string {
  return join(directory, BLOB_DIRECTORY, sha256.slice(0, 2), sha256);
}

/** The file is opened only once its bytes are wanted. */
export async function* blobBytesIn(directory: string, sha256: string): AsyncGenerator<Uint8Array> {
  yield* createReadStream(blobPath(directory, sha256));
}

export async function* digestsIn(directory: string, onFault?: () => string[]): AsyncGenerator<string> {
  const namesIn = (shard: string): Promise<string[]> =>
    readdir(join(directory, BLOB_DIRECTORY, shard)).catch(onFault);
  for (const shard of await namesIn('')) {
    if (BLOB_SHARD.test(shard))
      yield* (await namesIn(shard)).filter((name) => isHex64(name) && name.startsWith(shard));
  }
}

/** For a directory that may be damaged: a folder that cannot be read is passed over. */
export function readableDigestsIn(directory: string): AsyncGenerator<string> {
  return digestsIn(directory, () => []);
}

/** Whether the blob's file is there and hashes to its name. */
export async function holdsBlob(directory: string, sha256: string): Promise<boolean> {
  const digest = createHash('sha256');
  const read = async (): Promise<string> => {
    for await (const chunk of blobBytesIn(directory, sha256)) digest.update(chunk);
    return digest.digest('hex');
  };
  return (await unless('ENOENT', read())) === sha256;
}
