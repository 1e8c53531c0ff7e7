// Keeps the pages of an LMDB file still while they are read without LMDB.

import { basename, dirname } from 'node:path';
import { openAsClass, type RootDatabase } from 'lmdb';
import { openRoot } from '../../../shared/lmdb.js';

/** Runs `work` while no writer, in any process, reuses a page of the LMDB file. */
export async function whileReading<T>(file: string, work: () => T): Promise<T> {
  const noSubdir = basename(file) !== 'data.mdb';
  const root: RootDatabase = openRoot(openAsClass, {
    path: noSubdir ? file : dirname(file),
    noSubdir,
    readOnly: true,
  });
  try {
    const reader = root.useReadTransaction();
    try {
      return work();
    } finally {
      reader.done();
    }
  } finally {
    await root.close();
  }
}
