import { describe, expect, it } from 'vitest';
import { nameIn } from '../../../../server/pages/names.js';
import {
  fragmentOf,
  invite,
  proofTag,
  readAcceptance,
  readInvitation,
  stateOfInvitation,
} from '../../../../server/pages/play/invitation.js';
import { draftDirectChallenge, draftGameSession } from '../../../../shared/session/drafts.js';
import { oldestFirst } from '../../../../shared/session/earliest.js';
import { serveCommand } from '../../../support/command.js';
import { account, mine, sha256, sign } from '../../../support/events.js';
import { scratchDirectory } from '../../../support/scratch.js';
import { gameServer } from '../game/support.js';
import { catalogueServer, junk } from '../support.js';

const [ada, bo, cy] = ['ada', 'bo', 'cy'].map((name) => account(name));
const [RELAY, NOW] = ['wss://club.invalid/keep', 1_800_000_000];
const BYOYOMI = [
  [600, null, null],
  [0, 30, 1],
];
const TERMS = {
  rules: sha256('rules'),
  seat: 'first',
  variants: { first: 'chess', second: 'ogi' },
  timeControl: BYOYOMI,
};
const link = invite(TERMS, ada.pubkey, NOW);

function answer(friend = bo, changes = {}, proof = proofTag(link, friend.pubkey)) {
  const { createdAt = NOW } = changes;
  const draft = draftDirectChallenge({
    ...{ game: 'sanki', rules: TERMS.rules, timingRelay: RELAY, timeControl: BYOYOMI, opponent: ada.pubkey },
    ...{ seat: 'second', variants: { [ada.pubkey]: 'chess', [friend.pubkey]: 'ogi' } },
    ...{ createdAt, acceptUntil: createdAt + 20, ...changes },
  });
  return mine(friend, { ...draft, tags: [...draft.tags, proof] }, 0);
}

describe('an invitation', () => {
  it('is read back from its link, and from no part of it', () => {
    const fragment = fragmentOf(link);
    expect(readInvitation(fragment)).toEqual(link);
    for (let length = 0; length < fragment.length; length++)
      expect(readInvitation(fragment.slice(0, length))).toBeUndefined();
    expect(readInvitation(fragment.replace('/600-0.30.1/', '/0.30/'))).toBeUndefined();
  });

  it('is answered by a conforming challenge that does not hold its secret', () => {
    expect(readAcceptance(link, answer(), RELAY)?.deadline).toBe(NOW + 20);
    expect(JSON.stringify(answer())).not.toContain(link.secret);
  });

  it.each([
    ['other rules', { rules: sha256('other') }],
    ['the other seat', { seat: 'first' }],
    ['no seat', { seat: undefined }],
    ['swapped variants', { variants: { [ada.pubkey]: 'ogi', [bo.pubkey]: 'chess' } }],
    ['an open variant', { variants: { [ada.pubkey]: 'chess' } }],
    ['another clock', { timeControl: [[600, null, null]] }],
    ['another relay', { timingRelay: 'wss://club.invalid' }],
    ['another opponent', { opponent: cy.pubkey, variants: {} }],
    ['a rematch', { rematch: { session: sha256('a'), conclusion: sha256('b') } }],
    ['a long stand under a short clock', { acceptUntil: NOW + 21 }],
    ['a stand beyond the link', { createdAt: link.until - 10 }],
  ])('is not answered with %s', (_, changes) => {
    expect(readAcceptance(link, answer(bo, changes), RELAY)).toBeUndefined();
  });

  it("is not answered with another key's proof, or another link's", () => {
    expect(readAcceptance(link, answer(cy, {}, proofTag(link, bo.pubkey)), RELAY)).toBeUndefined();
    const other = proofTag(invite(TERMS, ada.pubkey, NOW), bo.pubkey);
    expect(readAcceptance(link, answer(bo, {}, other), RELAY)).toBeUndefined();
  });

  it('has one challenge due at a time, with a pause between two, and none once it has made a game', async () => {
    const events = [answer(cy, { createdAt: NOW + 10 }), answer(bo)];
    const stateAt = (second: number) => {
      const query = async ({ kinds }) => events.filter(({ kind }) => kinds.includes(kind)).sort(oldestFirst);
      return stateOfInvitation({ url: RELAY, now: () => NOW + second, query }, link);
    };
    const due = await Promise.all(
      [1, 2, 18, 19, 21, 22, 28, 29].map(async (second) => (await stateAt(second)).due?.pubkey),
    );
    expect(due).toEqual([
      undefined,
      bo.pubkey,
      bo.pubkey,
      undefined,
      undefined,
      cy.pubkey,
      cy.pubkey,
      undefined,
    ]);

    const session = sign(
      ada,
      draftGameSession(events[1], { position: '', variant: '', createdAt: NOW + 19 }),
    );
    events.push(session);
    expect(await stateAt(22)).toEqual({ answers: expect.anything(), session });
  });
});

describe('the play page', () => {
  it("offers the operator's Rule Systems alone", async () => {
    const server = await gameServer();
    const [foreign] = junk(1);
    await server.keep([foreign]);
    const { body } = await server.get('/play');
    expect([body.includes(server.rules.id), body.includes(foreign.id)]).toEqual([true, false]);
    expect((await server.get('/')).body).toContain('href="/play"');
  });

  it('is neither there nor linked on an archive, a blob store, or with --no-play', async () => {
    const servers = [
      await catalogueServer({ role: 'archive' }),
      await catalogueServer({ only: 'blossom' }),
      await serveCommand(['--data', scratchDirectory(), '--no-play']),
    ];
    for (const { httpUrl } of servers) {
      expect((await fetch(`${httpUrl}/play`)).status).toBe(404);
      expect(await (await fetch(httpUrl)).text()).not.toContain('/play');
    }
  });
});

it.each([
  ['npub\u200b1abcdef…wxyz', ''],
  ['ｎｐｕｂ１abcdef…wxyz', ''],
  ['\u3164\u200b', ''],
  ['Ｂｏ 👩‍🚀', 'Ｂｏ 👩‍🚀'],
])('reads the name %j as %j', (name, shown) => {
  expect(nameIn({ content: JSON.stringify({ name }) })).toBe(shown);
});
