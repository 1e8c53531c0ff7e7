import { afterAll, beforeAll, expect, it } from 'vitest';
import { type Dev, startDev } from '../../../dev/dev.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { account, mine } from '../../support/events.js';
import { GAME_START, type GameOptions, replaceTags, signedGame, verdictOf } from '../../support/game.js';
import { join, PATIENT } from '../support.js';

let dev: Dev;
let start = GAME_START;
beforeAll(async () => {
  dev = await startDev({ limits: { minPow: 0, maxPastSeconds: 100_000, maxFutureSeconds: 100_000 } });
  dev.clock.freeze();
  dev.clock.set(GAME_START);
});
afterAll(() => dev.close());

async function begin(options: GameOptions) {
  start += 1000;
  const game = signedGame({ rules: dev.example.id, start, bits: 0, verdict: null, ...options });
  const client = await join(dev);
  await client.publishAll(game.events);
  const notesOn = ({ id }: NostrEvent) =>
    dev
      .log()
      .filter(({ type, summary }) => type === 'note' && summary.split(' ')[1] === id.slice(0, 8))
      .map(({ summary, advice }) =>
        [summary.replace(/^.*? by \w+ /, ''), advice].filter(Boolean).join(' | '),
      );
  const expectNote = async (event: NostrEvent, note: RegExp) => {
    await client.publishAll([event]);
    await expect.poll(() => notesOn(event).at(-1), PATIENT).toMatch(note);
  };
  return { ...game, client, notesOn, expectNote };
}

it('has dev.sign give a ply the nonce that readers want, where the relay asks for no work', async () => {
  const own = [['nonce', '7', '0']];
  const signed = await Promise.all(
    [{ kind: 3423 }, { kind: 3423, tags: own }, { kind: 1 }].map((one) => dev.sign(one)),
  );
  expect(signed.map(({ tags }) => tags)).toEqual([[['nonce', '0', '0']], own, []]);
});

it('explains plies that are malformed, illegal, superseded or a stranger’s, and no others', async () => {
  const { ply, plies, expectNote, notesOn } = await begin({ moves: ['b2', 'b1'] });
  const draft = { seat: 'first', step: 2, move: 'a1', createdAt: start + 5 } as const;
  await expectNote(ply(draft, replaceTags('step')), /malformed\) \| it needs exactly one step tag/);
  await expectNote(ply(draft, replaceTags('e')), /malformed.*game_session/);
  await expectNote(ply({ ...draft, step: 900 }), /malformed.*above the game's last/);
  const { tags, content, kind } = ply(draft);
  await expectNote(
    mine(account(), { kind, content, created_at: start, tags: tags.slice(0, -1) }, 0),
    /a stranger's/,
  );
  await expectNote(ply({ ...draft, move: 'b2' }), /illegal.*takes a1, a2, a3 and 4 more/);
  await expectNote(ply({ ...draft, step: 1 }), /superseded\) \| step 1 of first is played by \w{8} “b2”/);
  await expectNote(ply({ ...draft, step: 1, move: 'b2' }), /superseded\): [^|]*$/);
  await expectNote(ply({ ...draft, createdAt: start - 2 }), /early.*2 s before/);
  expect(plies.flatMap(notesOn)).toEqual([]);
});

it('follows a premove until its turn, and a move that an earlier one displaces', async () => {
  const { ply, client, expectNote, notesOn } = await begin({ moves: [] });
  const premove = ply({ seat: 'second', step: 1, move: 'a1', createdAt: start + 1 });
  await expectNote(premove, /out of turn.*waits for step 1 of first/);
  const displaced = ply({ seat: 'first', step: 1, move: 'b2', createdAt: start + 3 });
  await client.publishAll([displaced]);
  await expect.poll(() => notesOn(premove).at(-1), PATIENT).toBe('counts now');
  await client.publishAll([ply({ seat: 'first', step: 1, move: 'a1', createdAt: start + 2 })]);
  await expect.poll(() => notesOn(displaced), PATIENT).toEqual([expect.stringContaining('superseded')]);
  expect(notesOn(premove).at(-1)).toContain('illegal');
  await client.publishAll([ply({ seat: 'first', step: 1, move: 'c3', createdAt: start + 1 })]);
  await expect.poll(() => notesOn(premove).at(-1), PATIENT).toBe('counts now');
});

it('explains a move after the flag has fallen or the game has ended', async () => {
  const { ply, expectNote } = await begin({ moves: ['b2'], timeControl: [[60, null, null]] });
  await expectNote(
    ply({ seat: 'second', step: 1, move: 'a1', createdAt: start + 71 }),
    /late.*took 70 s, and second had 60 s/,
  );
  await expectNote(
    ply({ seat: 'first', step: 2, move: 'a2', createdAt: start + 72 }),
    /late.*timeout, first 100/,
  );
});

it('gives the true verdict for a false conclusion', async () => {
  const { conclude, ply, client, expectNote, notesOn } = await begin({ moves: ['b2'] });
  const lie = conclude('second', verdictOf('line', 0), start + 2);
  await expectNote(lie, /false.*claims line, first 0, second 100.*gives resignation, first 100, second 0/);
  const truth = conclude('second', verdictOf('resignation', 100), start + 3);
  await client.publishAll([truth]);
  await expectNote(conclude('first', verdictOf('resignation', 0), start + 4), /superseded\): it is true/);
  await expectNote(ply({ seat: 'second', step: 1, move: 'a1', createdAt: start + 5 }), /late.*resignation/);
  expect([notesOn(truth), notesOn(lie).length]).toEqual([[], 1]);
});

it('tells a session that is no game from one that it cannot check', async () => {
  const draft = () => ({ seat: 'first', step: 1, move: 'a1', createdAt: start }) as const;
  const unknown = await begin({ moves: [], rules: 'a'.repeat(64) });
  await unknown.expectNote(unknown.ply(draft()), /^could not be checked.*--module/);
  const unfair = await begin({ moves: [], position: 'x../.../...' });
  await unfair.expectNote(unfair.ply(draft()), /no game.*not the initial position/);
});
