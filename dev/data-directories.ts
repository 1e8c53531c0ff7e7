// Copies the development stores, and keeps `dev` out of a real server's directory.

import { mkdir, readdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { openBlobStore } from '../blossom/store/open.js';
import { LmdbLog } from '../relay/store/lmdb/log.js';
import { Failure } from '../shared/failure.js';
import { prepareDataDirectory } from '../storage/data-directory.js';
import type { Stores } from '../storage/stores.js';

const MARK = 'made-by-rulekeep-dev';

/** Writes a data directory that holds what the stores hold now. They go on taking writes. */
export async function copyStores({ log, blobs }: Stores, directory: string): Promise<void> {
  if (!(log instanceof LmdbLog)) throw new Error('only the embedded store can be copied');
  const events = join(directory, 'events');
  await mkdir(events, { recursive: true });
  // Events first, so that every module they name is among the blobs.
  await log.tables.root.backup(events, true);
  const copy = await openBlobStore({ directory: join(directory, 'blobs') });
  try {
    for await (const { sha256, type, uploaded } of blobs.records()) {
      await copy.put(blobs.read(sha256), {
        uploaders: await blobs.uploadersOf(sha256),
        uploaded,
        knownType: type,
      });
    }
  } finally {
    await copy.close();
  }
}

/** Test keys and a clock that anyone may set must never reach a real store, as by a stray RULEKEEP_DATA. */
export async function claimDataDirectory(directory: string): Promise<void> {
  await prepareDataDirectory(directory);
  const names = await readdir(directory);
  if (names.includes(MARK)) return;
  if (names.length > 0) {
    throw new Failure(
      'usage',
      `${directory} is not empty and was not made by "rulekeep dev"; give --data a new directory`,
    );
  }
  await writeFile(
    join(directory, MARK),
    'Made by "rulekeep dev". Its times and keys are not to be trusted.\n',
  );
}
