// What the system's errors mean, in one wording.

import { codeOf, messageOf } from './failure.js';

const FILE_FAULTS: Readonly<Record<string, string>> = {
  ENOENT: 'there is no such file',
  EACCES: 'permission denied',
  EPERM: 'permission denied',
  EISDIR: 'it is a directory',
  ENOTDIR: 'a part of its path is a file',
  EROFS: 'the file system is read-only',
  ENOSPC: 'the disk is full',
};

/** The end of "cannot read FILE: …". `special` words the codes that mean something else to this caller. */
export function fileFault(error: unknown, special: Readonly<Record<string, string>> = {}): string {
  const code = codeOf(error) ?? '';
  return special[code] ?? FILE_FAULTS[code] ?? messageOf(error);
}

/** LMDB gives numbers: EFBIG, ENOSPC, and EDQUOT on BSD and on Linux. */
const NO_ROOM: readonly unknown[] = ['EFBIG', 'ENOSPC', 'EDQUOT', 27, 28, 69, 122];
/** EIO, which is also how LMDB reports a write that a full disk cut short. */
const LMDB_SHORT_WRITE = 5;

/** The state of the disk, as in "the disk is …", if that is what the error is about. */
export function diskFault(error: unknown): 'full' | 'full or failing' | undefined {
  const code = (error as { code?: unknown } | null | undefined)?.code;
  if (code !== LMDB_SHORT_WRITE && !NO_ROOM.includes(code)) return undefined;
  return typeof code === 'number' ? 'full or failing' : 'full';
}

/** LMDB's PAGE_NOTFOUND, CORRUPTED, INVALID, CURSOR_FULL, INCOMPATIBLE, BAD_TXN and PROBLEM. */
const CORRUPT: readonly number[] = [-30797, -30796, -30793, -30787, -30784, -30782, -30779];

/** Whether LMDB has met something in its file that cannot be. */
export function isCorruption(error: unknown): boolean {
  const code = (error as { code?: unknown } | null | undefined)?.code;
  return typeof code === 'number' && CORRUPT.includes(code);
}

/** V8 reserves about 10 GiB of addresses for each WebAssembly memory, though it uses few of them. */
export function addressSpaceFault(error: unknown): string | undefined {
  if (!(error instanceof RangeError && /^WebAssembly.*(allocate|out of memory)/i.test(error.message)))
    return undefined;
  return 'WebAssembly could not reserve its memory; if "ulimit -v" or LimitAS limits the address space, lift that limit';
}

/** Gives undefined if the work fails with that system error. */
export async function unless<T>(code: string, work: Promise<T>): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    if (codeOf(error) === code) return undefined;
    throw error;
  }
}
