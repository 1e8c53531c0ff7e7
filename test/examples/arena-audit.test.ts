import type { Event } from 'nostr-tools/pure';
import { keySigner } from 'rulekeep/client';
import { commitSeed, createDice, type Roll, randomSecret } from 'rulekeep/play';
import { describe, expect, it } from 'vitest';
import { audit, openingIn } from '../../examples/arena/audit.js';
import { startHouse } from '../../examples/arena/house.js';
import { checkMatch } from '../../examples/arena/match.js';
import { challenge, play } from '../../examples/arena/player.js';
import { answersTo, GAME } from '../../examples/arena/protocol.js';
import { type Move, playTurn, startArena } from '../../examples/arena/rules.js';
import { type Content, contentOf, draft, OPENING, waitFor } from '../../examples/support/events.js';
import { account, sha256 } from '../support/events.js';
import { answer, charge, startExample, useDev } from './support.js';

const dev = useDev();
const house = account('house');
const player = account('player');
const SEED = sha256('a seed');

type Message = Content & { rolls: Roll[] };

/** What follows the opening of a short match: the island's rolls are at 2, the next turns' at 4 and 6. */
function honestMessages(seed = SEED) {
  const dice = createDice(seed, 'word');
  let arena = startArena(dice.next);
  const messages: Content[] = [{ commitment: commitSeed(SEED) }, { word: 'word' }, { rolls: [...dice.log] }];
  for (const move of ['wait', 'wait', 'resign'] as Move[]) {
    const before = dice.log.length;
    arena = playTurn(arena, move, dice.next);
    messages.push({ move }, { rolls: dice.log.slice(before), seed: arena.outcome && seed });
  }
  return messages as Message[];
}

const open = (to: string, content: Content = {}) =>
  dev.relay.publish(
    draft(OPENING, [['p', to]], { game: GAME, nonce: randomSecret(), ...content }),
    keySigner(player.secretKey),
  );

async function publishChain(messages: Content[], opening?: Content) {
  const chain = [await open(house.pubkey, opening)];
  for (const [index, message] of messages.entries()) {
    chain.push(await answer(dev.relay, (index % 2 ? player : house).secretKey, chain[index], message));
  }
  return chain;
}

async function auditEdited(edit: (messages: Message[]) => unknown) {
  const messages = honestMessages();
  edit(messages);
  return audit(dev.relay, (await publishChain(messages))[0].id);
}

const verifyCommand = (id: string) =>
  startExample('arena/verify.ts', id, '--relay', dev.backend.relayUrl).finished;

describe('the house', () => {
  it('deals a whole match that a third party verifies', async () => {
    const signer = keySigner(player.secretKey);
    const id = await challenge(dev.relay, signer, await startHouse(dev.relay));
    const { match } = await play(dev.relay, openingIn(await dev.relay.query({ ids: [id] }), id), {
      signer,
      word: async () => 'lantern',
      move: async (arena) => charge(arena),
      onDue: (due) => expect(due.match?.seed).toBeUndefined(),
      onTrouble: console.error,
    });
    if (!match) throw new Error('the match never began');
    expect(await audit(dev.relay, id)).toMatchObject({
      status: 'verified',
      outcome: checkMatch(match).arena?.outcome,
      turns: match.turns.length - 1,
      rematch: false,
    });
  });

  it('answers neither a stranger nor a second try at one turn', async () => {
    const dealer = await startHouse(dev.relay);
    const answered = async (event: Event) =>
      (await waitFor(dev.relay, answersTo(event, dealer), 30_000)) as Event;
    const committed = await answered(await open(dealer));
    const strangers = await answer(dev.relay, account().secretKey, committed, { word: 'mine' });
    const first = await answer(dev.relay, player.secretKey, committed, { word: 'first' });
    const second = await answer(dev.relay, player.secretKey, committed, { word: 'second' });
    // The house works in order, so by this answer it has read all of the above.
    const resigned = await answer(dev.relay, player.secretKey, await answered(first), { move: 'resign' });
    expect(contentOf(await answered(resigned)).seed).toMatch(/^[0-9a-f]{64}$/);
    expect(await dev.relay.query({ authors: [dealer], '#e': [strangers.id, second.id] })).toEqual([]);
  });
});

describe('a third party with only the relay', () => {
  // The island takes 40 rolls, so the first turn's are the 41st and on.
  it.each<[string, (messages: Message[]) => unknown, RegExp]>([
    [
      'changes a roll',
      (m) => Object.assign(m[4].rolls[1], { value: (m[4].rolls[1].value % 4) + 1 }),
      /^roll 42 .* is logged as \d, but the dice give \d$/,
    ],
    [
      'omits a roll',
      (m) => m[4].rolls.shift(),
      /^roll 41 is .*, but the game calls for d4 "crab wanders" #0$/,
    ],
    ['omits the last roll', (m) => m[6].rolls.pop(), /is missing from the log$/],
    ['reorders rolls', (m) => m[4].rolls.reverse(), /^roll 41 is d4 "ghost /],
    ['adds a roll', (m) => m[8].rolls.push(m[4].rolls[0]), /is one that the game never makes$/],
    [
      'shows a roll a turn early',
      (m) => m[4].rolls.push(m[6].rolls.shift() as Roll),
      /one too many for turn 1$/,
    ],
    ['plays with another seed', (m) => m.splice(0, 9, ...honestMessages(sha256('other'))), /does not match/],
    ['keeps the seed at the end', (m) => delete m[8].seed, /^the last turn comes without the seed$/],
    [
      'stops the match early',
      (m) => Object.assign(m[4], { seed: SEED }),
      /^the house ended the match early$/,
    ],
    [
      'sends no rolls, then stops',
      (m) => m.splice(4, 9, { rolls: [null as never] }),
      /^roll 41 should be d4/,
    ],
    ['commits to nothing', (m) => delete m[0].commitment, /is not the commitment that was asked for$/],
  ])('catches a house that %s', async (_, edit, message) => {
    expect(await auditEdited(edit)).toMatchObject({
      status: 'cheated',
      by: 'house',
      message: expect.stringMatching(message),
    });
  });

  it.each([
    ['house', 0, { commitment: commitSeed(sha256('other')) }],
    ['player', 1, { word: 'a better word' }],
    ['player', 5, { move: 'north' }],
  ] as const)('blames the %s for a second answer to event %i', async (side, at, content) => {
    const chain = await publishChain(honestMessages());
    await answer(dev.relay, { house, player }[side].secretKey, chain[at], content);
    const message = `two answers to event ${chain[at].id}`;
    expect(await audit(dev.relay, chain[0].id)).toMatchObject({ status: 'cheated', by: side, message });
  });

  it('blames the player for a move or a word that is none', async () => {
    const blamed = { status: 'cheated', by: 'player' };
    expect(await auditEdited((m) => Object.assign(m[3], { move: 'fly' }))).toMatchObject(blamed);
    expect(await auditEdited((m) => Object.assign(m[1], { word: '' }))).toMatchObject(blamed);
  });

  it.each([
    [8, 'house'],
    [7, 'player'],
    [0, 'house'],
  ])('names who stopped answering after %i events', async (length, waitingFor) => {
    expect(await auditEdited((m) => m.splice(length))).toMatchObject({ status: 'unfinished', waitingFor });
  });

  it("ignores a stranger's events, answers out of turn, and the house's request to delete", async () => {
    const chain = await publishChain(honestMessages());
    await answer(dev.relay, account().secretKey, chain[2], { rolls: [] });
    await answer(dev.relay, account().secretKey, chain[3], { move: 'resign' });
    await answer(dev.relay, player.secretKey, chain[9], { move: 'north' });
    await answer(dev.relay, player.secretKey, chain[2], { rolls: [] });
    await dev.relay.publish({ kind: 5, tags: [['e', chain[3].id]] }, keySigner(house.secretKey));
    expect(await audit(dev.relay, chain[0].id)).toMatchObject({ status: 'verified', outcome: 'resigned' });
  });

  it('marks a rematch, and holds the house to its seed', async () => {
    const [same] = await publishChain(honestMessages(), { seed: SEED });
    const [other] = await publishChain(honestMessages(), { seed: sha256('other') });
    expect(await audit(dev.relay, same.id)).toMatchObject({ status: 'verified', rematch: true });
    expect(await audit(dev.relay, other.id)).toMatchObject({ status: 'cheated', by: 'house' });
  });

  it('tells a script by its exit code: a cheat, an unfinished or unknown match, a bad id', async () => {
    const messages = honestMessages();
    messages[4].rolls.shift();
    const [cheated] = await publishChain(messages);
    const [unfinished] = await publishChain([]);
    const results = await Promise.all([cheated.id, unfinished.id, sha256('none'), 'xyz'].map(verifyCommand));
    expect(results.map(({ code, stdout, stderr }) => [code, stdout + stderr])).toEqual([
      [1, expect.stringContaining('Failed: the house broke the rules: roll 41 is')],
      [3, expect.stringContaining('Unfinished: the house has not answered since')],
      [3, `error: the relay has no arena match with the id ${sha256('none')}\n`],
      [2, expect.stringContaining('usage: ')],
    ]);
  });
});
