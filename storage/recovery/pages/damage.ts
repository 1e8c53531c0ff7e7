// Looks at an LMDB file before LMDB does.

import { access, constants, stat } from 'node:fs/promises';
import { endianness } from 'node:os';
import { join } from 'node:path';
import { Failure } from '../../../shared/failure.js';
import { type Logger, progressTo, silentLogger } from '../../../shared/logger.js';
import { shellWord } from '../../../shared/printable.js';
import { valueAt } from './nodes.js';
import { PageFile, type Tree, wordAt } from './page-file.js';
import { type Leaf, tablesOn, Walk } from './walk.js';

/** So much of each table is read at every opening, which keeps the start short however large the store is. */
const FIRST_ENTRIES = 2000;

/** A store of format 1 or 2 is about to be migrated, which would drop for good what a broken page hides. */
function isEarlierFormat(tables: readonly string[]): boolean {
  return tables.includes('index') || (tables.includes('newest') && !tables.includes('removed'));
}

/** LMDB would write over a page that is in use and listed as free. A run of pages follows its negated length. */
function freeListProblem(walk: Walk, { page, nodes }: Leaf): string | undefined {
  for (const at of nodes) {
    const list = valueAt(walk.file, page, at);
    const end = list.length < 8 ? 0 : 8 * (wordAt(list, 0) + 1);
    if (end <= 0 || end > list.length) return 'the list of free pages is malformed';
    for (let place = 8, run = 1; place < end; place += 8) {
      const first = wordAt(list, place);
      for (let number = first; first > 0 && number < first + run; number++) {
        if (number < 2 || number > walk.snapshot.lastPage || walk.isClaimed(number))
          return `page ${number} is wrongly listed as free`;
      }
      run = first < 0 ? -first : 1;
    }
  }
  return undefined;
}

function problemIn(
  file: PageFile,
  isThorough: boolean,
  onProgress: (fraction: number) => void,
): string | undefined {
  const newest = file.latest();
  if (!newest)
    return file.bytes < 2 * file.pageBytes ? 'it is cut short' : 'one of its first two pages is malformed';
  const walk = new Walk(file, newest);
  // A sound file may lack its last pages, if they are free. Only the whole walk can tell.
  let maxEntries = isThorough || walk.pages <= newest.lastPage ? Number.POSITIVE_INFINITY : FIRST_ENTRIES;
  const trees: Tree[] = [newest.main, newest.freeList];
  let leaves = 0;
  for (const tree of trees) {
    if (tree === trees[1] && maxEntries > FIRST_ENTRIES)
      file.readAhead((fraction) => onProgress(fraction / 2));
    let entries = 0;
    for (const found of walk.leaves(tree)) {
      if ('problem' in found) return found.problem;
      const tables = new Map(tree === newest.main ? tablesOn(found) : []);
      // The free list stays last, when all that is in use is known.
      trees.splice(-1, 0, ...tables.values());
      if (isEarlierFormat([...tables.keys()])) maxEntries = Number.POSITIVE_INFINITY;
      const problem = tree === newest.freeList && freeListProblem(walk, found);
      if (problem) return problem;
      entries += found.nodes.length;
      if (entries >= maxEntries) break;
      onProgress(0.5 + ++leaves / walk.pages / 2);
    }
  }
  return undefined;
}

/**
 * What is wrong with the file's pages, if anything. It says nothing of the values on them, nor of a file that is
 * absent or empty, which LMDB takes for a new one.
 */
export async function findDamage(
  path: string,
  isThorough: boolean,
  logger: Logger = silentLogger,
): Promise<string | undefined> {
  const isKnownLayout = process.arch.endsWith('64') && endianness() === 'LE';
  // Opening the store reports a file that cannot be reached.
  const stats = await access(path, constants.R_OK).then(
    () => stat(path),
    () => undefined,
  );
  if (!isKnownLayout || !stats?.isFile() || stats.size === 0) return undefined;
  const file = new PageFile(path);
  try {
    const state = (): string => JSON.stringify([file.bytes, file.snapshots()]);
    const before = state();
    const onProgress = progressTo(logger, 'checking the pages of the store');
    const problem = problemIn(file, isThorough, onProgress);
    if (problem === undefined || state() === before) return problem;
    // Another process is writing, and may have reused pages under the walk. It spares those that a reader holds.
    const { whileReading } = await import('../../../relay/store/lmdb/reader-hold.js');
    return await whileReading(path, () => problemIn(file, isThorough, onProgress));
  } finally {
    file.close();
  }
}

export const EVENT_FILE: string = join('events', 'data.mdb');
export const BLOB_INDEX_FILE: string = join('blobs', 'index.mdb');

function salvageAdvice(data: string): string {
  return `save what it holds with "rulekeep salvage ${shellWord(data)} --data NEW_DIR"`;
}

/** Throws before LMDB can die of a bad page, pass over what it hides, or write into a broken tree. */
export async function refuseDamagedFiles(
  { data, database, blobs, logger }: { data: string; database?: string; blobs?: string; logger?: Logger },
  isThorough: boolean,
): Promise<void> {
  const files = database === undefined ? [EVENT_FILE, BLOB_INDEX_FILE] : blobs ? [] : [BLOB_INDEX_FILE];
  for (const path of files.map((file) => join(data, file))) {
    const problem = await findDamage(path, isThorough, logger);
    if (problem === undefined) continue;
    const advice =
      database === undefined ? salvageAdvice(data) : 'move it away and run "rulekeep check --repair"';
    throw new Failure('failed', `${path} is damaged: ${problem}; ${advice}`);
  }
}
