// Writes files so that a crash or a power cut leaves each whole or absent. Every call resolves once its work is on disk.

import { randomUUID } from 'node:crypto';
import { link, mkdir, open, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { codeOf } from '../shared/failure.js';
import { unless } from '../shared/system-errors.js';

async function sync(path: string, flags: string): Promise<void> {
  const handle = await open(path, flags);
  await handle.sync().finally(() => handle.close());
}

export function syncFile(path: string): Promise<void> {
  return sync(path, 'r+');
}

/** Flushes the names in a directory. Windows has no call for that, and nor have some shared folders. */
export async function syncDirectory(path: string): Promise<void> {
  if (process.platform !== 'win32') await unless('EINVAL', sync(path, 'r'));
}

/** Makes the directory and its parents. */
export async function makeDurableDirectory(path: string): Promise<void> {
  const firstMade = await mkdir(path, { recursive: true });
  if (firstMade === undefined) return;
  for (let made = path; made.length >= firstMade.length; made = dirname(made))
    await syncDirectory(dirname(made));
}

/** Renames a finished draft. Windows refuses if either file is mapped into memory. */
export async function putInPlace(draft: string, path: string): Promise<void> {
  await syncFile(draft);
  await rename(draft, path);
  await syncDirectory(dirname(path));
}

async function withDraft(path: string, work: (draft: string) => Promise<void>): Promise<void> {
  const draft = join(dirname(path), `.${randomUUID()}.tmp`);
  await work(draft).finally(() => rm(draft, { force: true }).catch(() => {}));
}

/** A reader sees the file that was there, or the whole new one. */
export function replaceFile(
  path: string,
  data: string | Uint8Array | AsyncIterable<string | Uint8Array>,
  mode?: number,
): Promise<void> {
  return withDraft(path, async (draft) => {
    await writeFile(draft, data, { mode });
    await putInPlace(draft, path);
  });
}

/** Of any number of processes that race here, one makes the file, and the others fail with EEXIST. */
export async function createFile(path: string, text: string, mode?: number): Promise<void> {
  const write = (to: string): Promise<void> => writeFile(to, text, { mode, flag: 'wx', flush: true });
  await withDraft(path, async (draft) => {
    await write(draft);
    // A disk without hard links, such as a memory stick, is written in place.
    await link(draft, path).catch((error) =>
      codeOf(error) === 'EEXIST' ? Promise.reject(error) : write(path),
    );
  });
  await syncDirectory(dirname(path));
}
