import { describe, expect, it } from 'vitest';
import { TakeBack } from '../../../mirror/mend/take-back.js';
import { GamePile } from '../../../mirror/second-hand/game-pile.js';
import { Note, readNote } from '../../../relay/store/notes.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { hasValidSignature } from '../../../shared/nostr/signature.js';
import { receiptTemplate, tallyOf } from '../../../shared/receipt/format.js';
import { makeBackup } from '../../../storage/backup/backup.js';
import { restoreBackup } from '../../../storage/backup/restore.js';
import type { StoreOptions } from '../../../storage/stores.js';
import { ask, gameAt, play, RELAY, timer } from '../../relay/receipts/support.js';
import { bundleOf, exampleModule, exampleRules } from '../../server/pages/bundle/support.js';
import { check, movesOf, using } from '../../storage/recovery/account/support.js';
import { jsonLines, newPath, quiet, report, store } from '../../storage/support.js';
import { account, now, sign } from '../../support/events.js';
import { verdictOf } from '../../support/game.js';
import { testClock, testServer } from '../../support/server.js';
import { describeWithServices, newDeployment } from '../../support/services.js';

const START = now() - 1000;
const KEY = account('the relay');
const game = gameAt(START, { rules: exampleRules.id });
const [early, late] = [game.events.slice(0, -2), game.events.slice(-2)];
const claim = game.conclude('second', verdictOf('timeout', 0), START + 400);
const idsOf = (events: NostrEvent[]) => events.map(({ id }) => id).sort();

type Place = () => Promise<{ location: Partial<StoreOptions>; flags: string[] }>;

/** The game ends, and the relay is then restored to before its last move. Its server is running. */
async function wentBack(newPlace: Place, kept = early) {
  const [time, before, after] = [testClock(START), newPath(), newPath()];
  const first = await timer({ clock: time.clock, serverKey: KEY.secretKey });
  const { stores } = first.backend;
  const publishRules = () => Promise.all([store(stores.log, exampleRules), stores.blobs.put(exampleModule)]);
  if (kept.length > 0) await publishRules();
  await play(first.peer, time, kept);
  await makeBackup(stores, before, quiet, { withKey: true });
  await publishRules();
  await play(first.peer, time, game.events.slice(kept.length));
  time.seconds += 5;
  const [receipt] = await ask(first.peer, game);
  await makeBackup(stores, after, quiet);
  await first.close();

  const place = await newPlace();
  const location = { ...place.location, data: newPath() };
  await restoreBackup(before, location, quiet);
  const server = await timer(location);
  const flags = [...place.flags, '--data', location.data, '--min-pow', '0'];
  const importing = (events: NostrEvent[]) => report(['import', ...flags], jsonLines(events));
  const moves = async () => idsOf(await server.peer.query(movesOf(game)));
  return { ...server, location, flags, after, receipt, importing, moves };
}

type Story = Awaited<ReturnType<typeof wentBack>>;

async function archiveOf({ receipt }: Story) {
  const archive = await testServer({ role: 'archive' });
  await archive.backend.stores.blobs.put(exampleModule);
  await store(archive.backend.stores.log, exampleRules, ...game.events, receipt);
  return archive;
}

function receiptBy(signer: typeof KEY, role: 'timer' | 'witness') {
  const until = START + 6;
  const covered = tallyOf(game.events.slice(1), until);
  return sign(
    signer,
    receiptTemplate({ session: game.session.id, timingRelay: RELAY, role, until, ...covered, gaps: [] }),
  );
}

async function expectWhole({ moves, peer, receipt, backend, relayUrl }: Story) {
  expect(await moves()).toEqual(idsOf(game.events.slice(2)));
  expect(await ask(peer, game)).toEqual([receipt]);
  expect(await readNote(backend.stores.log, Note.sealed + game.session.id)).toBe(String(START + 6));
  const replayed = await report(['replay', game.session.id, '--relay', relayUrl, '--witness', KEY.pubkey]);
  expect(replayed).toMatchObject({ code: 0, isConfirmed: true });
}

const WAYS: Record<string, (story: Story) => Promise<unknown>> = {
  'its own later backup': async ({ location, after }) =>
    expect(await check(location, { backup: after })).toMatchObject({ isWhole: true, setAside: 0 }),
  'an archive': async (story) =>
    expect(await check(story.location, { relay: (await archiveOf(story)).relayUrl })).toMatchObject({
      isWhole: true,
    }),
  async "an archive's backup"(story) {
    const backup = newPath();
    await makeBackup((await archiveOf(story)).backend.stores, backup, quiet);
    expect(await check(story.location, { backup })).toMatchObject({ isWhole: true, setAside: 0 });
  },
  async 'a saved game'({ flags, receipt }) {
    const witnessed = receiptBy(account('an archive'), 'witness');
    const file = await bundleOf(game, [exampleRules, ...game.events, receipt, witnessed]);
    expect(await report(['import', file, ...flags])).toMatchObject({ code: 0, outdated: 1 });
  },
};

function suite(newPlace: Place, ways: string[]) {
  it.each(ways)('takes the last moves back from %s', async (way) => {
    const story = await wentBack(newPlace);
    await WAYS[way](story);
    await expectWhole(story);
  });

  it.each(ways)('takes a whole game back, with its rules, from %s', async (way) => {
    const story = await wentBack(newPlace, []);
    await WAYS[way](story);
    await expectWhole(story);
  });

  it('takes nothing against a receipt that it has signed since, and says why', async () => {
    const story = await wentBack(newPlace);
    const { peer, backend, location, after, receipt, importing, moves } = story;
    await store(backend.stores.log, claim);
    const signed = await ask(peer, game);
    const why = expect.stringMatching(/was not taken.*contradict each other/);
    expect(await importing([...game.events, receipt])).toMatchObject({ code: 1, imported: 0, stderr: why });
    expect(await check(location, { backup: after })).toMatchObject({
      isWhole: false,
      setAside: 2,
      told: why,
    });
    expect(await moves()).toEqual(idsOf([...early.slice(2), claim]));
    expect(await ask(peer, game)).toEqual(signed);
  });

  it("takes nothing if a move gets into the receipt's time just before the seal", async () => {
    const { location, receipt, moves, backend } = await wentBack(newPlace);
    const other = game.ply({ seat: 'first', step: 3, move: 'c1', createdAt: START + 5 });
    const pile = new GamePile();
    for (const event of [...late, receipt]) pile.add(event);
    const outcomes = await using(location, async (stores) => {
      // The offered move is checked after the store's own have been read.
      const takeBack = await TakeBack.open(stores, async (event) => {
        if (event === late[0]) await store(backend.stores.log, other);
        return hasValidSignature(event);
      });
      return takeBack?.fromPile(pile);
    });
    expect(outcomes?.get(game.session.id)).toMatchObject({ reason: expect.stringMatching(/do not match/) });
    expect(await moves()).toEqual(idsOf([...early.slice(2), other]));
  });
}

describe('an embedded timing store that has gone back', () => {
  const embedded: Place = async () => ({ location: {}, flags: [] });
  suite(embedded, Object.keys(WAYS));

  it('takes only what its present key has signed for as timer, and all of that or none', async () => {
    const story = await wentBack(embedded);
    const { receipt, importing } = story;
    const backdated = game.ply({ seat: 'first', step: 3, move: 'c1', createdAt: START + 5 });
    const offers: [NostrEvent[], RegExp][] = [
      [[...late, receiptBy(account('a retired key'), 'timer')], /present key/],
      [[...late, receiptBy(KEY, 'witness')], /present key/],
      [[...late, { ...receipt, sig: claim.sig }], /present key/],
      [[late[1], receipt], /do not match/],
      [[...late, backdated, receipt], /do not match/],
    ];
    for (const [events, why] of offers)
      expect(await importing(events)).toMatchObject({
        code: 1,
        imported: 0,
        stderr: expect.stringMatching(why),
      });
    expect(await importing([receipt, claim, ...game.events])).toMatchObject({
      imported: 3,
      held: 6,
      refused: 1,
    });
    await expectWhole(story);
  });
});

describeWithServices('a cluster that has gone back', () => suite(newDeployment, ['an archive']));
