// A game is served and signed only while the index agrees with its roll.

import { describe, expect, it } from 'vitest';
import { readerOf } from '../../../games/stored-games.js';
import { heldEvents } from '../../../mirror/store/held-game.js';
import { openMirrorStore } from '../../../mirror/store/store.js';
import { Notary, serverKeyOf } from '../../../relay/receipts/notary.js';
import type { EventLog } from '../../../relay/store/event-log.js';
import { Prefix } from '../../../relay/store/index-keys.js';
import { postingsOf } from '../../../relay/store/lmdb/entries.js';
import type { LmdbLog } from '../../../relay/store/lmdb/log.js';
import { withView } from '../../../relay/store/lmdb/write-view.js';
import { Note } from '../../../relay/store/notes.js';
import { enrolWritten } from '../../../relay/store/rolls.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { readReceipt } from '../../../shared/receipt/format.js';
import type { Gap } from '../../../shared/receipt/gaps.js';
import { gatherTerms } from '../../../shared/session/events.js';
import { makeBackup } from '../../../storage/backup/backup.js';
import { restoreBackup } from '../../../storage/backup/restore.js';
import { entryFor } from '../../../storage/recovery/account/entry.js';
import { seqsOf } from '../../../storage/recovery/account/lookup.js';
import { collect } from '../../blossom/support.js';
import { check } from '../../storage/recovery/account/support.js';
import { eventsIn, newPath, quiet, store, testStores } from '../../storage/support.js';
import { account, now, sign } from '../../support/events.js';
import { PLAYERS, verdictOf } from '../../support/game.js';
import { describeWithServices, newDatabase, runSql } from '../../support/services.js';
import { flipBit } from '../store/lmdb/support.js';
import { ask, expectToCover, gameAt, RECEIPT, timer } from './support.js';

/** A cluster's clock cannot be set, so the game lies in the past. */
const START = now() - 2_000_000;
const game = gameAt(START, { verdict: null });
const { id } = game.session;
const winning = game.plies[game.plies.length - 1];
const claim = game.conclude('second', verdictOf('timeout', 0), START + 600);
const covered = game.events.slice(1);
const moves = { kinds: [3423, 3425], '#e': [id] };
/** The first query to fail puts the loss on record. */
const INCOMPLETE = /is damaged|has lost an event/;
const stranger = account();
const many = Array.from({ length: 50 }, (_, n) =>
  sign(stranger, { kind: 3423, tags: [['e', id, '', 'game_session']], created_at: START + n }),
);
const termOfGame = Prefix.tag('e', id);

const seqOf = async (log: EventLog, event: NostrEvent) =>
  (await seqsOf(log, [event.id])).get(event.id) as number;

async function dropNotes(log: EventLog, prefix: string) {
  const notes = await collect(log.notes(prefix));
  expect(notes).not.toEqual([]);
  await log.setNotes(new Map(notes.map(([key]) => [key, undefined])));
}

interface Backend {
  newDatabase(): Promise<string | undefined>;
  /** The index no longer has the event under its game, and shows no sign of that. */
  hide(log: EventLog, event: NostrEvent, database: string): Promise<unknown>;
  damage(log: EventLog, seq: number, database: string): Promise<unknown>;
}

function suite({ newDatabase, hide, damage }: Backend) {
  async function played(events = game.events) {
    const database = (await newDatabase()) as string;
    const server = await timer({ database });
    const { log } = server.backend.stores;
    await store(log, ...events);
    return { ...server, database, log };
  }

  it('neither serves nor signs a game whose winning move the index hides, until that is repaired', async () => {
    const { peer, log, data, database, httpUrl, backend } = await played();
    await hide(log, winning, database);
    await store(log, claim);
    const authors = [winning.pubkey];
    await expect(peer.query(moves)).rejects.toThrow(/error: a stored event is damaged/);
    for (const filter of [{ '#e': [id] }, { ...moves, authors }, { ...moves, limit: 2 }])
      await expect(peer.query(filter)).rejects.toThrow(INCOMPLETE);
    await expect(peer.count(moves)).rejects.toThrow(INCOMPLETE);
    expect((await fetch(`${httpUrl}/games/${id}/events.jsonl`)).status).toBe(500);
    await expect(collect(readerOf(backend.stores).events(moves))).rejects.toThrow(/the record is damaged/);
    expect(await ask(peer, game)).toEqual([]);
    // Whoever does not ask for that move is answered.
    expect(await peer.query({ ...moves, authors: [claim.pubkey] })).toHaveLength(3);
    expect(await peer.query({ ...moves, '#p': authors })).toHaveLength(3);
    expect(await peer.query({ ...moves, until: winning.created_at - 1 })).toHaveLength(4);

    await check({ data, database }, {});
    expect(await peer.query(moves)).toContainEqual(winning);
    expectToCover((await ask(peer, game))[0], [...covered, claim]);
  });

  it.each([0, 23, 24, 49])('misses move %i of a roll of several pages', async (index) => {
    const { peer, log, database } = await played([...game.events, ...many]);
    expect(await peer.count(moves)).toBe(game.plies.length + many.length);
    await hide(log, many[index], database);
    await expect(peer.count(moves)).rejects.toThrow(INCOMPLETE);
  });

  it('asks only for the last number of an event that was enrolled twice', async () => {
    const { peer, log } = await played();
    const note = sign(PLAYERS.first);
    await store(log, note);
    const freed = await seqOf(log, note);
    await log.remove([note.id]);
    await log.changeNotes((view) => enrolWritten(view, { event: claim, json: '' }, freed));
    await store(log, claim);
    expect(await peer.query(moves)).toContainEqual(claim);
    expectToCover((await ask(peer, game))[0], [...covered, claim]);
  });

  it('signs all of a game that was begun without a roll', async () => {
    const { peer, log } = await played();
    await dropNotes(log, Note.roll);
    await store(log, claim);
    expectToCover((await ask(peer, game))[0], [...covered, claim]);
  });

  it('makes the roll of a game that was stored without one', async () => {
    const { peer, log, database, backend } = await played();
    await dropNotes(log, Note.roll);
    await backend.relay.housekeeping.run();
    await hide(log, winning, database);
    await expect(peer.query(moves)).rejects.toThrow(/damaged/);
  });

  it('makes the roll anew in a restore, where the records have other numbers', async () => {
    const note = sign(PLAYERS.first);
    const { log, backend } = await played([note, ...game.events]);
    await log.remove([note.id]);
    const [backup, location] = [newPath(), { data: newPath(), database: await newDatabase() }];
    await makeBackup(backend.stores, backup, quiet);
    await restoreBackup(backup, location, quiet);
    const restored = await timer(location);
    expect(await restored.peer.query(moves)).toHaveLength(game.plies.length);
    await hide(restored.backend.stores.log, winning, location.database as string);
    await expect(restored.peer.query(moves)).rejects.toThrow(/damaged/);
  });

  it("gives a mirror no part of its archive's game, once a move is on record as lost", async () => {
    const stores = await testStores({ role: 'archive', database: await newDatabase() });
    await store(stores.log, ...game.events.filter((event) => event !== winning));
    const target = await openMirrorStore(stores, {
      checkSignature: () => true,
      eventQuotaBytes: 1e9,
      takesSessionEvents: true,
    });
    const terms = await gatherTerms(game.session, async () => game.challenge);
    expect(await heldEvents(target, terms)).toHaveLength(covered.length - 1);
    stores.account.losses.add([entryFor(winning, 0)]);
    await expect(heldEvents(target, terms)).rejects.toThrow(/the store has lost an event/);
  });

  it('signs all of a game whose roll has lost its entries', async () => {
    const { peer, log } = await played();
    await dropNotes(log, `${Note.roll}page/`);
    expectToCover((await ask(peer, game))[0], covered);
  });

  it("signs a game although a player's event that mentions it is damaged, and on record as lost", async () => {
    const tags = [id, 'f'.repeat(64)].map((session) => ['e', session, '', 'game_session']);
    const mention = sign(PLAYERS.second, { kind: 3423, tags, created_at: START + 1 });
    const { peer, log, database, backend } = await played([mention, ...game.events]);
    const seq = await seqOf(log, mention);
    await damage(log, seq, database);
    backend.stores.account.losses.add([entryFor(mention, seq)]);
    expectToCover((await ask(peer, game))[0], covered);
  });
}

describe('the embedded store', () => {
  suite({
    newDatabase: async () => undefined,
    async hide(log, event) {
      const { tables, sessionKinds } = log as LmdbLog;
      const { entry } = postingsOf(event, await seqOf(log, event), JSON.stringify(event).length);
      tables.root.transactionSync(() =>
        withView(tables, sessionKinds, (view) => view.index.remove(termOfGame, entry)),
      );
    },
    damage: async (log, seq) => flipBit((log as LmdbLog).tables.events, seq, 250),
  });
});

describeWithServices('a cluster', () => {
  suite({
    newDatabase,
    hide: (_, event, database) =>
      runSql(
        database,
        `UPDATE rulekeep_index SET key = set_bit(key, 100, 1 - get_bit(key, 100))
         WHERE encode(key, 'hex') LIKE '${termOfGame}%${event.id}%'`,
      ),
    damage: (_, seq, database) =>
      runSql(database, `UPDATE rulekeep_events SET json = replace(json, 'ffff', 'fffe') WHERE seq = ${seq}`),
  });
});

describe('a later receipt', () => {
  async function notaryOver(events: NostrEvent[]) {
    const { log } = await testStores();
    await store(log, ...events);
    const roomBytes = { underWay: 1e9, concluded: 1e9 };
    const notary = new Notary({ log, checkSignature: () => true, roomBytes });
    const key = serverKeyOf(account().secretKey);
    const signUpTo = (closed: number, gaps: Gap[] = []) =>
      notary.sign(id, {
        key,
        closed,
        address: '',
        maySign: () => true,
        roleIn: async () => ({ role: 'timer', gaps }),
      });
    const receipts = async () => (await eventsIn(log)).filter(({ kind }) => kind === RECEIPT);
    return { log, key, signUpTo, receipts };
  }
  const junk = game.ply({ seat: 'second', step: 9, move: 'x', createdAt: START + 1_000_000 });

  it("leaves the game's own gaps as they were, however many have come since", async () => {
    const { signUpTo, receipts } = await notaryOver([...game.events, claim, junk]);
    const pauseAt = (second: number): Gap => ({
      kind: 'pause',
      from: START + second,
      to: START + second + 2,
    });
    const during = [pauseAt(10), pauseAt(20)];
    await signUpTo(claim.created_at, during);
    await signUpTo(
      junk.created_at,
      Array.from({ length: 150 }, (_, index) => pauseAt(1000 * (index + 1))),
    );
    const gaps = readReceipt((await receipts())[1])?.gaps;
    expect([gaps?.slice(0, 2), gaps?.at(-1)?.to]).toEqual([during, pauseAt(150_000).to]);
  });

  it('is not signed against any that the store holds of the same key', async () => {
    const { log, key, signUpTo, receipts } = await notaryOver([...game.events, claim, junk]);
    await signUpTo(claim.created_at);
    const [latest] = await receipts();
    const tags = latest.tags.map((tag) => (tag[0] === 'until' ? ['until', `${START + 2}`] : tag));
    await store(log, sign({ secretKey: key.secret, pubkey: key.pubkey }, { ...latest, tags }));
    expect(await signUpTo(junk.created_at)).toBe('unsigned');
    expect(await receipts()).toHaveLength(2);
  });
});
