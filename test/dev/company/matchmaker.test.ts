import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { type Dev, startDev } from '../../../dev/dev.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { draftOpenChallenge, type OpenChallengeDraft } from '../../../shared/session/drafts.js';
import { demandConsent } from '../../../shared/session/founding.js';
import { addTags } from '../../support/game.js';
import { join, PATIENT, testDev } from '../support.js';
import { aWhile, expectLog, firstLegal, logText, playerOn } from './support.js';

async function publish(dev: Dev, index: 0 | 1 | 2 | 3, template: Parameters<Dev['sign']>[0]) {
  const event = await dev.sign(template, dev.accounts[index]);
  expect((await (await join(dev)).publish(event)).ok).toBe(true);
  return event;
}

function enter(
  dev: Dev,
  index: 0 | 1 | 2 | 3,
  changes: Partial<OpenChallengeDraft> = {},
  ...tags: string[][]
) {
  const draft = draftOpenChallenge({
    game: dev.example.game,
    rules: dev.example.id,
    timingRelay: dev.relayUrl,
    timeControl: [[60, 1, null]],
    matchmaker: dev.matchmaker as string,
    createdAt: dev.clock.now(),
    ...changes,
  });
  return publish(dev, index, addTags(...tags)(draft));
}

const pairingsOf = async (dev: Dev, { id }: NostrEvent) =>
  (await join(dev)).query({ kinds: [3419], '#e': [id] });

async function expectPaired(dev: Dev, one: NostrEvent, other: NostrEvent) {
  await expect.poll(() => pairingsOf(dev, one), { ...PATIENT, interval: 100 }).toHaveLength(1);
  const pairings = await pairingsOf(dev, other);
  expect(pairings).toEqual(await pairingsOf(dev, one));
  for (const entry of [one, other]) demandConsent(entry, pairings[0]);
}

describe('the matchmaker', () => {
  let dev: Dev;
  beforeAll(async () => {
    dev = await startDev({ matchmaker: true, limits: { minPow: 1 } });
    dev.clock.freeze();
  });
  beforeEach(() => dev.clock.advance(1000));
  afterAll(() => dev.close());
  const expectWait = ({ id }: NostrEvent, reason: string) =>
    expectLog(dev, new RegExp(`${id.slice(0, 8)} waits: .*${reason}`));

  it('pairs the oldest entries whose terms are the same, once, and says why others wait', async () => {
    const oldest = await enter(dev, 0);
    await expectWait(await enter(dev, 0, { acceptUntil: dev.clock.now() + 200 }), 'the same signer');
    await expectWait(await enter(dev, 1, { timeControl: [[60, 2, null]] }), 'time controls differ');
    await expectWait(await enter(dev, 2, { timingRelay: `${dev.relayUrl}/` }), 'timing relays');
    await enter(dev, 3, { matchmaker: dev.accounts[0].pubkey });
    const partner = await enter(dev, 3);
    await expectPaired(dev, oldest, partner);
  });

  it('does not pair entries that name different timing keys, and pairs either with one that names none', async () => {
    const oldest = await enter(dev, 0, { timingKey: 'a'.repeat(64) });
    await expectWait(await enter(dev, 1, { timingKey: 'b'.repeat(64) }), 'timing keys differ');
    await expectPaired(dev, oldest, await enter(dev, 2));
  });

  it('leaves out entries that have lapsed, do not conform, or do not fit their rules', async () => {
    const lapsing = await enter(dev, 0, { acceptUntil: dev.clock.now() + 5 });
    await expectWait(lapsing, 'nobody else');
    dev.clock.advance(5);
    await enter(dev, 1, { game: 'go' });
    await enter(dev, 1, { variants: { self: 'ogi' } });
    await enter(dev, 1, {}, ['filter', 'friends']);
    await expectWait(await enter(dev, 2), 'nobody else');
    expect(logText(dev)).toMatch(/its game is not tictactoe[\s\S]*no variant ogi/);
    expect(dev.log().map(({ advice }) => advice)).toContain(
      'stored, but players will ignore it: it has a malformed filter tag',
    );
  });

  it('holds a following filter against the contact list', async () => {
    const choosy = await enter(dev, 0, {}, ['filter', 'following']);
    const other = await enter(dev, 1);
    await expectWait(other, 'follows');
    await publish(dev, 0, { kind: 3, tags: [['p', other.pubkey]] });
    await expectPaired(dev, choosy, other);
  });

  it("holds a rating filter against its authority's latest word", async () => {
    const rate = (by: 2 | 3, { pubkey }: NostrEvent, elo: string) => {
      dev.clock.advance(1);
      return publish(dev, by, {
        kind: 3426,
        tags: [
          ['p', pubkey],
          ['game', dev.example.game],
          ['e', dev.example.session, '', 'duel'],
          ['score', '1'],
          ['k_factor', '32'],
          ['elo_pre', '1500'],
          ['elo_post', elo],
        ],
      });
    };
    const filter = ['filter', 'rating', '100', dev.accounts[3].pubkey, '3426'];
    const choosy = await enter(dev, 0, {}, [...filter, 'pergame']);
    const other = await enter(dev, 1);
    await rate(3, choosy, '1500');
    await rate(2, other, '1500');
    await expectWait(other, 'has not rated both');
    await rate(3, other, '1600.5');
    await expectWait(other, 'too far apart');
    await rate(3, other, '1600');
    await expectPaired(dev, choosy, other);
    await enter(dev, 0, {}, [...filter, 'pervariant']);
    await expectWait(await enter(dev, 1), 'fixed to the same variant');
  });

  it('pairs after a revert what was waiting then, and nothing twice', async () => {
    const paired = [await enter(dev, 0), await enter(dev, 1)] as const;
    await expectPaired(dev, ...paired);
    const waiting = await enter(dev, 2);
    await dev.revert(await dev.snapshot());
    dev.clock.advance(1);
    await expectPaired(dev, waiting, await enter(dev, 3));
    await expectPaired(dev, ...paired);
  });
});

it('brings in the opponent for a player who has waited alone', async () => {
  const dev = await testDev({ matchmaker: true, opponent: true });
  dev.clock.freeze();
  const entering = (await playerOn(dev)).enterPool({
    rules: dev.example.id,
    matchmaker: dev.matchmaker as string,
  });
  await expectLog(dev, /waits: nobody else/);
  await aWhile();
  expect(logText(dev)).not.toContain('by the opponent');
  dev.clock.advance(3);
  const game = await entering;
  expect(Object.values(game.session.players)).toContain(dev.opponent);
  expect((await game.play(firstLegal)).status).toBe('concluded');
});
