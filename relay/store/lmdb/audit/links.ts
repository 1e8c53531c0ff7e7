// The audit's first and last steps: damaged entries leave the chains, and once those are complete again, they are linked.
// In between, and after a crash, every read that comes by a flaw goes on failing.

import { setImmediate as nextTurn } from 'node:timers/promises';
import { commit } from '../../../../shared/lmdb.js';
import type { IndexFault } from '../../index-audit.js';
import { Note } from '../../notes.js';
import type { Chain, Flaw } from '../chain.js';
import { decodeRecord, encodeNote } from '../record.js';
import { FIRST_KEY } from '../table.js';
import { type LmdbTables, noteKey, readHead } from '../tables.js';

/** These notes say what matters by being there at all. */
const MEANINGFUL_KEYS: readonly string[] = [Note.deleted, Note.moderationList, Note.restoring].map(noteKey);

/** The chosen flaws. A fix looks again under the write lock, since a writer may have come between. */
async function* flawsOf(
  { root }: LmdbTables,
  chain: Chain,
  isChosen: (flaw: Flaw) => boolean,
  fix: ((flaw: Flaw) => void) | false,
): AsyncGenerator<Flaw> {
  for (let start: string | undefined = FIRST_KEY; start !== undefined; ) {
    await nextTurn();
    root.resetReadTxn();
    const from: string = start;
    let page = chain.flawsFrom(from);
    if (fix && page.flaws.some(isChosen)) {
      page = await commit(root, () => {
        const found = chain.flawsFrom(from);
        for (const flaw of found.flaws.filter(isChosen)) fix(flaw);
        return found;
      });
    }
    yield* page.flaws.filter(isChosen);
    start = page.next;
  }
}

/** A note cannot be rebuilt from the events. But its record is whole by itself, and holds its key. */
function remainsOf(tables: LmdbTables, { key, bytes }: Flaw): [key: string, record: Buffer] | undefined {
  const record = decodeRecord(bytes);
  if (record?.type === 'note') return [noteKey(record.key), bytes.subarray(0, record.length)];
  if (!MEANINGFUL_KEYS.some((start) => key.startsWith(start))) return undefined;
  return [key, encodeNote(readHead(tables), Buffer.from(key, 'hex').toString(), '')];
}

export async function* damagedEntries(
  tables: LmdbTables,
  chain: Chain,
  repairs: boolean,
): AsyncGenerator<IndexFault> {
  const isNotes = chain === tables.notes;
  const drop = (flaw: Flaw): void => {
    chain.drop(flaw);
    const remains = isNotes && remainsOf(tables, flaw);
    if (remains && !chain.find(remains[0]).value) chain.mend(...remains);
  };
  for await (const flaw of flawsOf(tables, chain, ({ value }) => !value, repairs && drop)) {
    const entry = isNotes
      ? `the note ${JSON.stringify(Buffer.from(flaw.key, 'hex').toString())}`
      : `an entry of the table "${chain.name}"`;
    const isLost = isNotes && !remainsOf(tables, flaw);
    yield { problem: 'stray', detail: `${entry} is damaged${isLost ? ', and cannot be rebuilt' : ''}` };
  }
}

/** Among the notes, a sound entry whose link leads nowhere shows that one is lost. */
export async function* brokenLinks(
  tables: LmdbTables,
  chain: Chain,
  repairs: boolean,
): AsyncGenerator<IndexFault> {
  const isWhole = ({ value }: Flaw): boolean => value !== undefined;
  let [count, hasLostNotes] = [0, false];
  for await (const { isSound } of flawsOf(
    tables,
    chain,
    isWhole,
    repairs && ((flaw) => chain.relink(flaw)),
  )) {
    count++;
    hasLostNotes ||= isSound && chain === tables.notes;
  }
  if (count === 0) return;
  const detail = `the table "${chain.name}" ${hasLostNotes ? 'lacks entries that cannot be rebuilt' : 'has broken links'}`;
  yield { problem: 'missing', detail };
}
