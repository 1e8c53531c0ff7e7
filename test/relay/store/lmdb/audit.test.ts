import { describe, expect, it, onTestFinished } from 'vitest';
import { NO_QUOTA } from '../../../../relay/store/event-log.js';
import { lmdbAudit } from '../../../../relay/store/lmdb/audit/audit.js';
import { type Chain, FIRST_OWN_KEY } from '../../../../relay/store/lmdb/chain.js';
import { ENTRY_BYTES } from '../../../../relay/store/lmdb/entries.js';
import { LmdbLog } from '../../../../relay/store/lmdb/log.js';
import { readRun } from '../../../../relay/store/lmdb/postings.js';
import { readCounters, writeCounters } from '../../../../relay/store/lmdb/tables.js';
import { storedEvents } from '../../../../relay/store/queries.js';
import { collect } from '../../../blossom/support.js';
import { sha256 } from '../../../support/events.js';
import { scratchDirectory } from '../../../support/scratch.js';
import { entry, flipBit, move } from './support.js';

const tagsOf = (n: number) => [
  ['d', `post ${n}`],
  ['t', 'x'.repeat(n % 40)],
  ['e', sha256(String(n))],
  ['e', sha256(String(n))],
  ...(n % 5 ? [] : [['expiration', '9999999999']]),
];

async function filledLog(directory = scratchDirectory()) {
  const log = await LmdbLog.open(directory);
  onTestFinished(() => log.close());
  const entries = Array.from({ length: 300 }, (_, n) => entry(n + 1, [1, 30_023, 4100][n % 3], tagsOf(n)));
  await log.append(entries, NO_QUOTA);
  return { log, entries, tables: log.tables, audit: lmdbAudit(log) };
}

type Tables = LmdbLog['tables'];
function listOf(tables: Tables, term: string) {
  let list = '';
  for (let isLast = false; !isLast; ) {
    const run = readRun(tables, term, list && `${list.slice(-ENTRY_BYTES)}\0`, 1000);
    list += run.entries;
    isLast = run.isLast;
  }
  return list;
}
const entriesOf = (chain: Chain) => [...chain.range(FIRST_OWN_KEY, 'ff'.repeat(40))];
const dump = ({ tables }: LmdbLog) => ({
  ids: entriesOf(tables.ids).map(([key, value]) => key + value.toString('hex')),
  addresses: entriesOf(tables.addresses).map(([key, value]) => key + value.toString('hex')),
  index: entriesOf(tables.newest).map(([term]) => term + listOf(tables, term)),
  counters: readCounters(tables),
});

const firstOf = ({ table }: Chain) => [...table.getKeys({ start: FIRST_OWN_KEY, limit: 1 })][0];
const setCounters = (tables: Tables, change: object) =>
  writeCounters(tables, { ...readCounters(tables), ...change });
function dropEntry({ older }: Tables) {
  older.set(firstOf(older), Buffer.from(older.find(firstOf(older)).value.subarray(0, -ENTRY_BYTES)));
}

describe('the audit of the embedded store', () => {
  it.each<[string, string, (tables: Tables) => unknown]>([
    ['a lost index entry', 'missing', dropEntry],
    ['a lost block', 'missing', ({ older }) => older.table.removeSync(firstOf(older))],
    ['a lost first block', 'stray missing', ({ newest }) => newest.table.removeSync('01')],
    ['a flipped bit in a first block', 'stray missing', ({ newest }) => flipBit(newest.table, '01', 20)],
    [
      'a flipped bit in a later block',
      'stray missing',
      ({ older }) => flipBit(older.table, firstOf(older), 20),
    ],
    ['a block under another term', 'stray missing', ({ newest }) => move(newest.table, '020001', '020007')],
    [
      'a block under another bound',
      'stray missing',
      ({ older }) => move(older.table, firstOf(older), `01${'0'.repeat(32)}`),
    ],
    ['a lost id', 'missing', ({ ids }) => ids.table.removeSync(firstOf(ids))],
    ['a lost address', 'missing', ({ addresses }) => addresses.table.removeSync(firstOf(addresses))],
    [
      'lost tables',
      'missing',
      (t) => [t.ids, t.newest, t.older, t.addresses].map(({ table }) => table.clearSync()),
    ],
    ['a block of no form', 'stray missing', ({ newest }) => newest.table.putSync('ffff', Buffer.from('x'))],
    [
      'an id with no event',
      'stray',
      ({ ids }) => ids.set(sha256('x'), Buffer.from(ids.find(firstOf(ids)).value)),
    ],
    ['an address with no event', 'stray', ({ addresses }) => addresses.set(sha256('x'), Buffer.alloc(38))],
    ['a wrong count', 'counter', (tables) => setCounters(tables, { events: 7 })],
    ['a wrong size', 'counter', (tables) => setCounters(tables, { bytes: 7 })],
    ['a low head', 'counter', (tables) => setCounters(tables, { head: 7 })],
    ['unreadable counters', 'counter', ({ meta }) => flipBit(meta, 'counters', 28)],
  ])('finds %s, and puts back exactly what was there', async (_, problem, damage) => {
    const { log, tables, audit } = await filledLog();
    const before = dump(log);
    damage(tables);
    const found = await collect(audit.compare());
    expect(new Set(found.map((fault) => fault.problem))).toEqual(new Set(problem.split(' ')));
    expect(await collect(audit.compare())).toEqual(found);
    expect(await collect(audit.rebuild())).not.toEqual([]);
    expect(dump(log)).toEqual(before);
    expect(await collect(audit.compare())).toEqual([]);
  });

  it('puts back an id entry that was overwritten', async () => {
    const { log, tables, audit } = await filledLog();
    const before = dump(log);
    tables.ids.table.putSync(firstOf(tables.ids), Buffer.from('junk'));
    expect(await collect(audit.rebuild())).toMatchObject([
      { problem: 'stray' },
      { problem: 'missing' },
      { problem: 'missing' },
    ]);
    expect(dump(log)).toEqual(before);
  });

  it('clears what points at a lost ordinary event, and counts it, so that it can be stored again', async () => {
    const { log, tables, audit, entries } = await filledLog();
    tables.events.removeSync(2);
    expect(await collect(audit.rebuild())).toContainEqual(expect.objectContaining({ lostEvents: 1 }));
    expect(await log.append([entries[1]], NO_QUOTA)).toEqual(['stored']);
    expect(await collect(audit.compare())).toEqual([]);
  });

  it('drops the second copy and the old version that lost entries let in', async () => {
    const { log, tables, audit, entries } = await filledLog();
    tables.ids.set(entries[0].event.id, undefined);
    for (const [address] of entriesOf(tables.addresses)) tables.addresses.set(address, undefined);
    const [newer, older] = [entry(900, 30_023, tagsOf(1)), entry(1, 30_023, tagsOf(4))];
    await log.append([entries[0], newer, older], NO_QUOTA);
    await collect(audit.rebuild());
    expect(await collect(audit.compare())).toEqual([]);
    const held = await collect(storedEvents(log, { '#d': ['post 0', 'post 1', 'post 4'] }));
    expect(held).toEqual([newer.event, entries[4].event, entries[0].event]);
    expect((await log.usage()).events).toBe(300);
  });

  it('leaves the entries of a damaged record alone', async () => {
    const { log, tables, audit } = await filledLog();
    const before = dump(log);
    tables.events.putSync(1, Buffer.from('{"id":'));
    flipBit(tables.events, 2, 300);
    expect(await collect(audit.rebuild())).toEqual([]);
    expect(dump(log)).toEqual(before);
  });

  it('sees no fault in events whose kind was declared a session kind later', async () => {
    const directory = scratchDirectory();
    await (await filledLog(directory)).log.close();
    const log = await LmdbLog.open(directory, { sessionKinds: [4100] });
    onTestFinished(() => log.close());
    await log.append([entry(900, 4100, tagsOf(5))], NO_QUOTA);
    expect(await collect(lmdbAudit(log).compare())).toEqual([]);
  });

  it('takes no write for a fault, and mends a counter exactly, beside a writer', async () => {
    const { log, tables, audit } = await filledLog();
    let rounds = 0;
    let isWriting = true;
    const writer = (async () => {
      for (; isWriting; rounds++) {
        await log.append([entry(1000 + rounds, 30_023, tagsOf((rounds * 93 + 1) % 300))], NO_QUOTA);
      }
    })();
    while (rounds < 30) expect(await collect(audit.compare())).toEqual([]);
    await tables.root.childTransaction(() => setCounters(tables, { bytes: 7 }));
    expect(await collect(audit.rebuild())).toMatchObject([{ problem: 'counter' }]);
    isWriting = false;
    await writer;
    expect(await collect(audit.compare())).toEqual([]);
  });
});
