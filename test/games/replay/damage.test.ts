import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { openGameFile } from '../../../games/replay/file.js';
import { loadSignatureCheck, withGameRelay } from '../../../games/replay/sources.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { gatherSession, type SessionEvents } from '../../../shared/session/events.js';
import { rulekeep } from '../../support/command.js';
import { account, sign } from '../../support/events.js';
import { addTags, damagedCopies, GAME_START, PLAYERS, signedGame, variations } from '../../support/game.js';
import { mockRelay } from '../../support/mock-relay.js';
import { scratchDirectory } from '../../support/scratch.js';

const check = await loadSignatureCheck();
const gatherFromFile = async (id: string, file: string) =>
  gatherSession(id, (await openGameFile(file, id)).source, check);
const gatherFromRelay = (id: string, url: string, options = {}) =>
  withGameRelay(url, options, (source) => gatherSession(id, source, check));

const game = signedGame({ bits: 0 });
const { id } = game.session;
const winning = game.plies[4] as NostrEvent;
const rival = sign(PLAYERS.second, { ...game.session, created_at: GAME_START - 1 });
const events = [...game.events, rival];
const VICTIMS = Object.entries({ ply: winning, conclusion: game.conclusions[0] as NostrEvent, rival });
const DAMAGED = { kind: 'unavailable', message: expect.stringContaining('the record is damaged') };

type Serve = (event: NostrEvent) => object[];
const countsOf = ({ plies, conclusions, rivals }: SessionEvents) =>
  [plies, conclusions, rivals].map((list) => list.sorted().length);
const linesOf = (list: object[]) => list.map((event) => `${JSON.stringify(event)}\n`).join('');

async function fileReader() {
  const file = join(scratchDirectory(), 'events.jsonl');
  return async (serve: Serve) => {
    writeFileSync(file, linesOf(events.flatMap(serve)));
    return gatherFromFile(id, file);
  };
}

async function relayReader() {
  const relay = await mockRelay({ events, hints: true });
  return async (serve: Serve) => {
    relay.serve = serve;
    return gatherFromRelay(id, relay.url);
  };
}

describe.each([
  ['a file', fileReader],
  ['a relay', relayReader],
])('a false copy from %s', (source, reader) => {
  it.each(VICTIMS)('in the place of a %s means that the record is damaged', async (_, victim) => {
    const read = await reader();
    for (const [place, copy] of damagedCopies(victim)) {
      await expect(
        read((event) => [event === victim ? copy : event]),
        place,
      ).rejects.toMatchObject(DAMAGED);
    }
  });

  it('beside the true event spoils nothing', async () => {
    const read = await reader();
    // No store takes these, and a file that holds one is damaged.
    const isUnreadable = (place: string) => source === 'a file' && /hex/.test(place);
    const forgeries = (event: NostrEvent) =>
      damagedCopies(event).flatMap(([place, copy]) => (isUnreadable(place) ? [] : [copy]));
    expect(countsOf(await read((event) => [...forgeries(event), event]))).toEqual([5, 1, 1]);
    expect(countsOf(await read((event) => [event, ...forgeries(event)]))).toEqual([5, 1, 1]);
  });
});

it('notices a flipped bit in any byte of the line of a winning move', async () => {
  const file = join(scratchDirectory(), 'events.jsonl');
  const bytes = Buffer.from(linesOf([winning, game.challenge, game.session, ...game.conclusions]));
  for (let index = 0; index <= bytes.indexOf('\n'); index++) {
    const flipped = Buffer.from(bytes);
    flipped[index] = (bytes[index] as number) ^ (1 << (index % 8));
    writeFileSync(file, flipped);
    const outcome = await gatherFromFile(id, file).then(
      (events) => countsOf(events),
      (error) => error,
    );
    // A damaged line end may leave the move itself readable.
    if (Array.isArray(outcome)) expect(outcome, `byte ${index}`).toEqual([1, 1, 0]);
    else expect(outcome.kind, `byte ${index}`).toBe('unavailable');
  }
});

it('exits 3 for a damaged move, and accuses nobody', async () => {
  const input = linesOf(game.events).replace('"c3"', '"c1"');
  expect(await rulekeep(['replay', id, '--file', '-'], { input })).toMatchObject({
    code: 3,
    stdout: '',
    stderr: expect.stringContaining(`the record is damaged: the event ${winning.id}`),
  });
});

it("takes no damage from a stranger's forgery or another game's", async () => {
  const read = await fileReader();
  const other = signedGame({ bits: 0, start: 5 }).plies[0];
  const forged = [
    { ...winning, id: '1'.repeat(64), pubkey: account().pubkey },
    { ...other, content: 'false' },
  ];
  expect(countsOf(await read((event) => (event === winning ? [...forged, event] : [event])))).toEqual([
    5, 1, 1,
  ]);
});

describe("a player's events on a laxer relay", () => {
  it('are passed over where no event may look like that, even whole pages of them', async () => {
    const absurd = [
      ...variations(winning, 3, (index) => ({ created_at: 2 ** 50 + index })),
      ...variations(winning, 3, (index) => ({ created_at: GAME_START + 9 + index, content: '\ud800' })),
      game.ply({ seat: 'second', step: 3, move: 'c1', createdAt: GAME_START + 20 }, addTags([])),
    ];
    const relay = await mockRelay({ events: [...events, ...absurd], cap: 2, hints: true });
    expect(countsOf(await gatherFromRelay(id, relay.url))).toEqual([5, 1, 1]);
  });

  it('may fill one second with more than one answer holds', async () => {
    const padded = variations(winning, 600, () => ({ content: 'x'.repeat(15_500) }));
    const relay = await mockRelay({ events: [...events, ...padded], hints: true });
    const gathered = await gatherFromRelay(id, relay.url, { maxEvents: 400 });
    expect([countsOf(gathered), gathered.dropped.listed.length]).toEqual([[5, 1, 1], 600]);
  });
});
