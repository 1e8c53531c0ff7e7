import { describe, expect, it } from 'vitest';
import { DamagedEvent } from '../../../../relay/store/damaged-event.js';
import { NO_QUOTA } from '../../../../relay/store/event-log.js';
import { Prefix } from '../../../../relay/store/index-keys.js';
import { lmdbAudit } from '../../../../relay/store/lmdb/audit/audit.js';
import type { Table } from '../../../../relay/store/lmdb/table.js';
import { noteKey } from '../../../../relay/store/lmdb/tables.js';
import { readNote, writeNote } from '../../../../relay/store/notes.js';
import { readInPortions, storedEvents } from '../../../../relay/store/queries.js';
import { filterOf } from '../../../../shared/nostr/filter.js';
import { Kind } from '../../../../shared/nostr/kinds.js';
import { collect } from '../../../blossom/support.js';
import { sha256 } from '../../../support/events.js';
import { scratchDirectory } from '../../../support/scratch.js';
import { entry, flipBit, move, openLog } from './support.js';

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
  flipBit(log.tables.newest.table, '020001', 10);
  expect(await log.append([entry(2)], NO_QUOTA)).toEqual(['stored']);
  await expect(collect(storedEvents(log, { kinds: [1] }))).rejects.toThrow('check --repair');
  await collect(lmdbAudit(log).rebuild());
  expect(await collect(storedEvents(log, { kinds: [1] }))).toHaveLength(2);
});

it('names a damaged note, and keeps a deletion', async () => {
  const log = await openLog();
  await writeNote(log, 'deleted/x', '');
  flipBit(log.tables.notes.table, noteKey('deleted/x'), 25);
  await expect(readNote(log, 'deleted/x')).rejects.toThrow('check --repair');
  expect(await collect(lmdbAudit(log).rebuild())).toMatchObject([
    { detail: 'the note "deleted/x" is damaged' },
    { detail: 'the table "notes" has broken links' },
  ]);
  expect(await readNote(log, 'deleted/x')).toBe('');
});

it('fails a query over an ordinary event that is lost, and not over one that was removed', async () => {
  const log = await openLog();
  const notes = [entry(1), entry(2)];
  await log.append(notes, NO_QUOTA);
  await log.remove([notes[0].event.id]);
  expect(await log.read([1, 2])).toHaveLength(1);
  log.tables.events.removeSync(2);
  await expect(collect(storedEvents(log, { kinds: [1] }))).rejects.toMatchObject({ seq: 2 });
});

it('takes no earlier version of an event whose record is damaged', async () => {
  const log = await openLog();
  await log.append([entry(5, 0)], NO_QUOTA);
  flipBit(log.tables.events, 1, 250);
  expect(await log.append([entry(4, 0)], NO_QUOTA)).toEqual(['superseded']);
});

describe('a sealed game', () => {
  const game = sha256('game');
  const seal = noteKey(`sealed/${game}`);
  const ply = (time: number) => entry(time, Kind.ply, [['e', game, '', 'game_session']]);
  async function sealedGame() {
    const log = await openLog();
    await log.append([ply(1), ply(2)], NO_QUOTA);
    await writeNote(log, `sealed/${game}`, '5');
    return { log, audit: lmdbAudit(log), moves: () => collect(storedEvents(log, { '#e': [game] })) };
  }

  it('is not served short after a bit flips in its key of the index, even once it has a new move', async () => {
    const { log, audit, moves } = await sealedGame();
    const term = Prefix.tag('e', game);
    move(log.tables.newest.table, term, term.replace('fe', 'ff'));
    await expect(moves()).rejects.toThrow('check --repair');
    expect(await log.append([ply(6)], NO_QUOTA)).toEqual(['stored']);
    await expect(moves()).rejects.toThrow('check --repair');
    // Nor at any step of the repair, which may be killed there.
    for await (const _ of audit.rebuild())
      expect(
        await moves().then(
          ({ length }) => length,
          () => 3,
        ),
      ).toBe(3);
    expect(await moves()).toHaveLength(3);
  });

  it("stays sealed after a bit flips in its seal's key", async () => {
    const { log, audit } = await sealedGame();
    move(log.tables.notes.table, seal, seal.replace('73', '72'));
    await expect(readNote(log, `sealed/${game}`)).rejects.toThrow('check --repair');
    await expect(log.append([ply(3)], NO_QUOTA)).rejects.toThrow('check --repair');
    expect(await collect(audit.rebuild())).not.toContainEqual(
      expect.objectContaining({ detail: expect.stringContaining('cannot be rebuilt') }),
    );
    expect(await log.append([ply(3)], NO_QUOTA)).toEqual(['sealed']);
  });

  it.each<[string, (notes: Table<string>) => unknown]>([
    ['damaged', (notes) => flipBit(notes, seal, 30)],
    ['gone', (notes) => notes.removeSync(seal)],
  ])('takes no move while its seal is %s, and the repair tells of the loss', async (_, harm) => {
    const { log, audit } = await sealedGame();
    harm(log.tables.notes.table);
    await expect(log.append([ply(3)], NO_QUOTA)).rejects.toThrow('check --repair');
    expect(await collect(audit.rebuild())).toContainEqual(
      expect.objectContaining({ detail: expect.stringContaining('cannot be rebuilt') }),
    );
    expect(await collect(audit.compare())).toEqual([]);
  });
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

it.each(['replaced', 'deleted'])('counts no damaged event that should have been %s', async (how) => {
  const log = await openLog();
  const old = entry(1, 0, [['t', 'old']]);
  await log.append([old], NO_QUOTA);
  flipBit(log.tables.events, 1, 250);
  const next = how === 'replaced' ? entry(2, 0) : entry(2, Kind.deletion, [['e', old.event.id]]);
  expect(await log.append([next], NO_QUOTA)).toEqual(['stored']);
  const filter = filterOf({ '#t': ['old'] });
  await expect(collect(log.tally(filter, 2, '', () => {}))).rejects.toThrow(DamagedEvent);
  await expect(collect(log.matches(filter, 2))).rejects.toThrow(DamagedEvent);
  await log.discard(1);
  expect((await collect(log.matches(filter, 2))).flat()).toEqual([]);
});
