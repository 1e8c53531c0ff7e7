// Takes the blobs of a damaged store. Their files prove themselves; the index only adds times and uploaders.

import type { BlobStore } from '../../../blossom/store/blob-store.js';
import { blobBytesIn, readableDigestsIn } from '../../../blossom/store/embedded/layout.js';
import { BlobFailure } from '../../../blossom/store/failure.js';
import { forEachAtOnce } from '../../../shared/at-once.js';
import { BLOBS_AT_ONCE } from '../../backup/reader.js';
import type { Reporter } from '../../reporter.js';
import type { PageFile } from '../pages/page-file.js';

// No record or uploader is ever removed, so a copy on a freed page is as good as any. A digest is written twice in
// a record, and a flipped bit in one of them names no blob that never was.
const RECORD: RegExp =
  /blob\0([0-9a-f]{64})\{"sha256":"\1","size":\d+,"type":"[^"]*","uploaded":(\d{1,12})[,}]/g;
const UPLOADER: RegExp = /uploader\0([0-9a-f]{64})\0([0-9a-f]{64})/g;

function* matchesIn(index: PageFile, pattern: RegExp): Generator<string[]> {
  for (const [, page] of index.pages()) yield* page.toString('latin1').matchAll(pattern);
}

/** Gives the digests of the blobs whose bytes are damaged or gone. */
export async function salvageBlobs(
  directory: string,
  index: PageFile,
  blobs: BlobStore,
  reporter: Pick<Reporter<unknown>, 'progress'>,
): Promise<Set<string>> {
  const lost = new Set<string>();
  async function copy(sha256: string, uploaded?: number): Promise<void> {
    if (lost.has(sha256) || (await blobs.stat(sha256))) return;
    reporter.progress(`copying blob ${sha256}`);
    await blobs.put(blobBytesIn(directory, sha256), { sha256, uploaded }).catch((error: unknown) => {
      // The store's own faults are `BlobFailure`s; any other is the old file's.
      if (error instanceof BlobFailure && error.problem !== 'wrong-digest') throw error;
      lost.add(sha256);
    });
  }
  await forEachAtOnce(matchesIn(index, RECORD), BLOBS_AT_ONCE, ([, sha256 = '', uploaded]) =>
    copy(sha256, Number(uploaded)),
  );
  await forEachAtOnce(readableDigestsIn(directory), BLOBS_AT_ONCE, (sha256) => copy(sha256));
  await forEachAtOnce(
    matchesIn(index, UPLOADER),
    16 * BLOBS_AT_ONCE,
    async ([, sha256 = '', pubkey = '']) => {
      await blobs.addUploaders(sha256, [pubkey]);
    },
  );
  return lost;
}
