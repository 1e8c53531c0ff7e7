import { expect, it } from 'vitest';
import { DamagedEvent } from '../../../../relay/store/damaged-event.js';
import { NO_QUOTA } from '../../../../relay/store/event-log.js';
import { lmdbAudit } from '../../../../relay/store/lmdb/audit/audit.js';
import { readNote, writeNote } from '../../../../relay/store/notes.js';
import { readInPortions, storedEvents } from '../../../../relay/store/queries.js';
import { filterOf } from '../../../../shared/nostr/filter.js';
import { Kind } from '../../../../shared/nostr/kinds.js';
import { collect } from '../../../blossom/support.js';
import { scratchDirectory } from '../../../support/scratch.js';
import { entry, flipBit, openLog } from './support.js';

const FULL = { bytes: 0, reserveBytes: 0 };

async function threePlies(harm: 'damaged' | 'lost') {
  const log = await openLog();
  const plies = [1, 2, 3].map((time) => entry(time, Kind.ply, [['t', 'game']]));
  await log.append(plies, NO_QUOTA);
  const usage = await log.usage();
  if (harm === 'lost') log.tables.events.removeSync(2);
  else flipBit(log.tables.events, 2, 250);
  return {
    log,
    plies,
    usage,
    audit: lmdbAudit(log),
    all: () => collect(storedEvents(log, { '#t': ['game'] })),
  };
}

it.each(['damaged', 'lost'] as const)(
  'fails a query over a %s event, until a sound copy comes',
  async (harm) => {
    const { log, plies, usage, audit, all } = await threePlies(harm);
    const { id } = plies[1].event;
    const faults = await collect(audit.rebuild());
    expect(faults).toMatchObject(harm === 'lost' ? [{ problem: 'lost', seq: 2, id }] : []);
    await expect(all()).rejects.toThrow(DamagedEvent);
    await expect(collect(storedEvents(log, { ids: [id] }))).rejects.toMatchObject({ seq: 2, id });
    const [matches] = await collect(log.matches(filterOf({}), 3));
    await expect(collect(readInPortions(log, matches))).rejects.toMatchObject({ seq: 2 });
    expect(await collect(storedEvents(log, { since: 3 }))).toEqual([plies[2].event]);
    expect(await log.has(id)).toBe(false);

    expect(await log.append(plies, FULL)).toEqual(['duplicate', 'stored', 'duplicate']);
    expect(await log.read([2])).toMatchObject([{ seq: 2, json: plies[1].json }]);
    expect(await all()).toHaveLength(3);
    expect([await log.usage(), await log.head(), await collect(audit.compare())]).toEqual([usage, 3, []]);
  },
);

it.each(['damaged', 'lost'] as const)('answers again once a %s event is given up', async (harm) => {
  const { log, audit, all } = await threePlies(harm);
  await Promise.all([log.discard(1), log.discard(2)]);
  expect((await collect(audit.rebuild())).filter((fault) => fault.lostEvents || fault.id)).toEqual([]);
  expect([(await all()).length, (await log.usage()).events, await collect(audit.compare())]).toEqual([
    2,
    2,
    [],
  ]);
});

it('lets a walk go on behind a damaged record', async () => {
  const { log, plies } = await threePlies('damaged');
  expect(await log.since(0, 9)).toMatchObject([{ seq: 1 }]);
  await expect(log.since(1, 9)).rejects.toMatchObject({ seq: 2, id: plies[1].event.id });
  expect(await log.since(2, 9)).toMatchObject([{ seq: 3 }]);
});

it('clears a damaged event whose sound copy comes after it was replaced or deleted', async () => {
  const log = await openLog();
  const [profile, note] = [entry(1, 0), entry(1)];
  await log.append([profile, note], NO_QUOTA);
  for (const seq of [1, 2]) flipBit(log.tables.events, seq, 250);
  const later = [entry(2, 0), entry(2, Kind.deletion, [['e', note.event.id]])];
  expect(await log.append(later, NO_QUOTA)).toEqual(['stored', 'stored']);
  expect(await log.append([profile, note], NO_QUOTA)).toEqual(['superseded', 'deleted']);
  expect(await collect(storedEvents(log, {}))).toHaveLength(2);
  expect(await collect(lmdbAudit(log).compare())).toEqual([]);
});

it('fails a query over a damaged block of the index, even after it is written to', async () => {
  const log = await openLog();
  await log.append([entry(1)], NO_QUOTA);
  flipBit(log.tables.newest, '020001', 20);
  expect(await log.append([entry(2)], NO_QUOTA)).toEqual(['stored']);
  await expect(collect(storedEvents(log, { kinds: [1] }))).rejects.toThrow('check --repair');
  await collect(lmdbAudit(log).rebuild());
  expect(await collect(storedEvents(log, { kinds: [1] }))).toHaveLength(2);
});

it('names a damaged note, and keeps a deletion', async () => {
  const log = await openLog();
  await writeNote(log, 'deleted/x', '');
  flipBit(log.tables.notes, 'deleted/x', 25);
  await expect(readNote(log, 'deleted/x')).rejects.toThrow('check --repair');
  expect(await collect(lmdbAudit(log).rebuild())).toMatchObject([
    { detail: 'the note "deleted/x" is damaged' },
  ]);
  expect(await readNote(log, 'deleted/x')).toBe('');
});

it('mends either copy of the settings from the other', async () => {
  const directory = scratchDirectory();
  const { meta } = (await openLog(directory, { role: 'archive', sessionKinds: [4100] })).tables;
  for (const key of ['settings', 'settings record']) {
    flipBit(meta, key, 24);
    const log = await openLog(directory);
    expect([log.role, log.sessionKinds.has(4100)]).toEqual(['archive', true]);
  }
  for (const key of ['settings', 'settings record']) flipBit(meta, key, 24);
  await expect(openLog(directory)).rejects.toThrow('rulekeep salvage');
});
