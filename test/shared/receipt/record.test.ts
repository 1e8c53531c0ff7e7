import { describe, expect, it } from 'vitest';
import { Failure } from '../../../shared/failure.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { readReceipt } from '../../../shared/receipt/format.js';
import { checkRecord } from '../../../shared/receipt/record.js';
import { gatherSession } from '../../../shared/session/events.js';
import { sourceOver } from '../../../shared/session/source.js';
import { account, sha256, sign } from '../../support/events.js';
import { addTags, GAME_START, replaceTags, signedGame, variations } from '../../support/game.js';

const game = signedGame({ bits: 0 });
const [challenge, ...covered] = game.events;
const END = game.conclusions[0].created_at;
const [relay, stranger] = [account('relay'), account('stranger')];
const plyAt = (createdAt: number) => game.ply({ seat: 'first', step: 9, move: 'x', createdAt });
const [backdated, later] = [plyAt(GAME_START + 2), plyAt(END + 5)];

function receipt(until = END, events = covered, signer = relay) {
  const lines = events.filter(({ created_at }) => created_at <= until).map(({ id }) => `${id}\n`);
  const tags = [
    ['e', game.session.id, '', 'game_session'],
    ['timing_relay', 'wss://relay.example'],
    ['role', 'timer'],
    ['until', `${until}`],
    ['count', `${lines.length}`],
    ['digest', sha256(lines.sort().join(''))],
  ];
  return sign(signer, { kind: 7425, created_at: until, tags });
}

/** Every conclusion here is a true one. */
async function check(
  events: NostrEvent[],
  keys = [relay.pubkey],
  source = sourceOver([challenge, ...events]),
) {
  const isSigned = ({ sig }) => !/^0+$/.test(sig);
  const { evidence, conclusions } = await gatherSession(game.session.id, source, isSigned, async () => keys);
  const closedAt = conclusions.sorted()[0]?.created_at;
  return checkRecord({ ...evidence, selected: evidence.selected.sorted(), keys, closedAt });
}

const without = (event: NostrEvent) => covered.filter((other) => other !== event);
const early = receipt(GAME_START + 2);

it.each<[string, NostrEvent[], string]>([
  ['a whole game', [...covered, receipt()], 'vouched'],
  ['each event twice', [...covered, ...covered, early, receipt(), receipt()], 'vouched'],
  ['a missing move', [...without(game.plies[1]), receipt()], 'mismatch'],
  ['a backdated move', [...covered, backdated, receipt()], 'mismatch'],
  ['one move for another', [...without(game.plies[1]), backdated, receipt()], 'mismatch'],
  ['a game cut to an early receipt', [...covered.slice(0, 3), early], 'partial'],
  ['a conclusion after the receipt', [...covered, receipt(END - 1)], 'partial'],
  ['a cut game with its last receipt', [...covered.slice(0, 3), early, receipt()], 'mismatch'],
  [
    'a later receipt without the events after the end',
    [...covered, receipt(), receipt(END + 5, [...covered, later])],
    'vouched',
  ],
  ['a receipt of another key', [...covered, receipt(END, covered, stranger)], 'unknown-key'],
  [
    "a stranger's false receipt beside the true one",
    [...covered, receipt(), receipt(END, [backdated], stranger)],
    'vouched',
  ],
  ['a forged receipt', [...covered, { ...receipt(), sig: '0'.repeat(128) }], 'none'],
  [
    'a receipt that names another relay',
    [...covered, sign(relay, replaceTags('timing_relay', ['timing_relay', 'wss://b'])(receipt()))],
    'none',
  ],
  ['no receipt', covered, 'none'],
  [
    'two histories up to one time',
    [...covered, receipt(), receipt(END, [...covered, backdated])],
    'contradiction',
  ],
  [
    'a later receipt with fewer events',
    [...covered.slice(0, 2), receipt(), receipt(END + 1, without(game.plies[1]))],
    'contradiction',
  ],
  [
    'a move slipped in after an earlier receipt',
    [...covered, backdated, early, receipt(END, [...covered, backdated])],
    'contradiction',
  ],
])('judges %s', async (_, events, status) => {
  expect((await check(events)).status).toBe(status);
});

it("finds the last true receipt behind a stranger's, forged ones and its own earlier ones", async () => {
  const padding = [receipt(END, covered, stranger), { ...receipt(), sig: '0'.repeat(128) }, early].flatMap(
    (one) => variations(one, 300),
  );
  expect((await check([...padding, ...covered, receipt(), ...padding])).status).toBe('vouched');
});

describe('the line', () => {
  it('says who vouches and up to when, and lists what came later', async () => {
    expect(await check([...covered, later, receipt()])).toMatchObject({
      text: expect.stringMatching(
        /^npub1\w{58} vouches as timer for this game up to 2027-01-15 08:00:0\d UTC, with its conclusion; 1 later event is not vouched for$/,
      ),
      notVouchedFor: [later.id],
    });
  });

  it('tells of a source that refuses to give receipts, whose game is read all the same', async () => {
    const { text } = await check([], [], async (filter, take) => {
      if (filter.kinds?.includes(7425)) throw new Failure('unavailable', 'blocked: not that kind');
      await sourceOver(game.events)(filter, take);
    });
    expect(text).toContain('blocked: not that kind');
  });
});

it.each([
  addTags(['expiration', '1']),
  addTags(['until', '1']),
  addTags(['e', 'f'.repeat(64), '', 'game_session']),
  replaceTags('until', ['until', '01']),
  replaceTags('until', ['until', '999999999999']),
  replaceTags('count', ['count', '0']),
  replaceTags('role', ['role', 'judge']),
  replaceTags('digest'),
  addTags(['pause', '5']),
  addTags(['pause', '5', '5']),
  addTags(['break', '-1', '5']),
  addTags(['break', '0', '999999999999']),
  addTags(...Array(101).fill(['pause', '1', '2'])),
])('reads no malformed receipt: %#', (edit) => {
  expect(readReceipt(early)).toBeDefined();
  expect(readReceipt({ ...early, ...edit(early) })).toBeUndefined();
});
