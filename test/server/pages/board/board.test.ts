import fc from 'fast-check';
import { describe, expect, it, onTestFinished } from 'vitest';
import { readExampleModule } from '../../../../client/rules/example-game.js';
import { openHost } from '../../../../index.js';
import { DRAWINGS } from '../../../../server/pages/board/browser/drawings.js';
import { readDiagram } from '../../../../server/pages/board/diagram.js';
import { writeMove } from '../../../../server/pages/board/notation.js';
import { Timeline } from '../../../../server/pages/board/timeline.js';
import { timeControlText } from '../../../../server/pages/wording.js';
import type { Period } from '../../../../shared/module/abi.js';
import { turnAfter } from '../../../../shared/session/drafts.js';
import type { GameSession } from '../../../../shared/session/session.js';
import { sha256 } from '../../../support/events.js';
import { readSankiModule } from '../../../support/modules.js';

const named = (names: Record<string, string>) =>
  Object.fromEntries(Object.entries(names).map(([letter, name]) => [letter, { name }]));
const SET = {
  variants: { first: 'west', second: 'east' },
  description: {
    variants: {
      west: { style: 'W', pieces: named({ K: 'king', Q: 'queen', R: 'rook', N: 'knight', P: 'pawn' }) },
      east: { style: 'J', pieces: named({ K: 'king', F: 'fu', T: 'tokin' }) },
    },
  },
};

describe('a diagram', () => {
  it('has the squares and hands of a FEEN position, named by the variant of each side', () => {
    const diagram = readDiagram("-k^10+z'/12/+P10K^ 2f/12Qt j/W", SET);
    expect(diagram).toMatchObject({ files: 12, ranks: 3 });
    expect(Object.fromEntries(diagram?.pieces ?? [])).toMatchObject({
      a3: { name: 'king', seat: 'second', style: 'J', isInCheck: true },
      l3: { name: '+Z' },
      a1: { name: 'pawn', seat: 'first', style: 'W' },
      l1: { isRoyal: true, isInCheck: false },
    });
    const hands = Object.values(diagram?.hands ?? {});
    expect(hands.map((hand) => hand.map(({ count, piece }) => `${count} ${piece.name}`))).toEqual([
      ['2 fu'],
      ['12 queen', '1 tokin'],
    ]);
  });

  it.each([
    'start',
    '8/7 / W/w',
    '2/2//2/2 / W/w',
    '27 / W/w',
    '9999 / W/w',
    '2/0k1 / W/w',
    '2/2 2/ W/w',
    'x./x',
    '2/2',
  ])('leaves %j to be shown as text', (position) => expect(readDiagram(position, SET)).toBeUndefined());

  it("never throws, whatever a stranger's module gives", () => {
    const position = fc.stringMatching(/^[1-3kKP^+/]{1,12} [2f]{0,2}\/ W\/w$/);
    const property = fc.property(position, fc.jsonValue(), (text, variant) => {
      readDiagram(text, {
        variants: { first: 'west', second: 'constructor' },
        description: { variants: { west: variant } },
      });
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });
});

describe('a move is written', () => {
  it.each([
    ['4/4/P3 /', 'a1 a3', 'P3/4/4 /', 'a3', 'pawn a1 to a3'],
    ['1f2/P3/4 /', 'a2 b3', '1P2/4/4 f/', 'axb3', 'pawn a2 takes fu on b3'],
    ['4/Pf2/4 /', 'a2 b3', '1P2/4/4 f/', 'axb3', 'pawn a2 takes fu on b2 en passant, to b3'],
    ['4/4/R2R /', 'a1 b1', '4/4/1R1R /', 'Rab1', 'rook a1 to b1', 'd1 b1'],
    ['R3/4/R3 /', 'a1 a2', 'R3/R3/4 /', 'R1a2', 'rook a1 to a2', 'a3 a2'],
    ['4/4/K^2R /', 'a1 c1', '4/4/1RK^1 /', 'O-O', 'castles short'],
    ['3k^/P3/4 /', 'a2 a3 queen', 'Q2-k^/4/4 /', 'a3=Q+', 'pawn a2 to a3, promoted to queen, check'],
    ['4/f3/4 /', 'a2 a1', '4/4/t3 /', 'Fa1=T', 'fu a2 to a1, promoted to tokin'],
    ['4/4/4 /f', '- b2 fu', '4/1f2/4 /', 'F*b2', 'fu dropped on b2'],
    ['4/4/4 /', 'a1 a2', '4/4/4 /', 'a1–a2', 'a1–a2'],
  ])('in %s, from %s to %s, as %s', (before, move, after, short, words, twin = move) => {
    const text = (squares: string) => {
      const [from, to, piece] = squares.split(' ');
      return JSON.stringify([from === '-' ? null : from, to, piece]);
    };
    const [from, to] = [before, after].map((position) => readDiagram(`${position} W/j`, SET));
    const context = { before: from, after: to, legal: [text(move), text(twin)], status: 'ongoing' };
    expect(writeMove(text(move), context)).toMatchObject({ short, words });
  });
});

/** Plays every pairing at random, and holds the last frame against the module's own account of the whole game. */
async function playEveryPairing(bytes: Uint8Array, length: number) {
  const host = await openHost(bytes);
  onTestFinished(() => host.close());
  const description = await host.describe();
  const timeControl: Period[] = [
    [20, 1, 2],
    [9, null, null],
    [900, 2, null],
  ];
  const [id, first, second] = [sha256('id'), sha256('first'), sha256('second')];
  const choices = fc.sample(fc.nat(), { seed: 1, numRuns: length });
  const games = [];
  for (const [pairing, position] of Object.entries(description.positions)) {
    const variants = { first: pairing.split('/')[0], second: pairing.split('/')[1] };
    const timeline = new Timeline({ position, variants, timeControl, start: 0 } as GameSession, description);
    let frames = await timeline.framesOf(host, []);
    const moves = [];
    for (const [index, choice] of choices.entries()) {
      const legal = (await host.legalMoves({ position: frames[index].position })).moves;
      const move = { ...turnAfter(index), draw: false, at: 6 * index + (choice % 5) };
      // First another move in its place, as when a premove is superseded.
      await timeline.framesOf(host, [...moves, { ...move, id: 'other', move: legal[0] }]);
      moves.push({ ...move, id: sha256(`${index}`), move: legal[choice % legal.length] });
      frames = await timeline.framesOf(host, moves);
    }
    const { end } = await host.naturalState({
      session: { id, first, second, timestamper: null, position, start: 0, time_control: timeControl },
      plies: moves.map(({ id: ply, seat, step, move, at }) => ({
        id: ply,
        session: id,
        signer: { first, second }[seat],
        step,
        draw: false,
        content: move,
        created_at: at,
      })),
      attestations: [],
      cutoff: 1000,
    });
    const { position: last, clocks, anchor } = frames[length];
    expect(end, pairing).toMatchObject({ ongoing: { position: last, clocks, anchor } });
    games.push(frames);
  }
  return games;
}

describe('a timeline', () => {
  it("has the module's positions and clocks", async () => {
    const [frames] = await playEveryPairing(await readExampleModule(), 4);
    expect(frames.map(({ diagram }) => diagram?.pieces.size)).toEqual([0, 1, 2, 3, 4]);
  });

  async function framesUnder(timeControl: Period[], times: number[]) {
    const host = await openHost(await readExampleModule());
    onTestFinished(() => host.close());
    const description = await host.describe();
    const [position] = Object.values(description.positions);
    const session = { position, variants: {}, timeControl, start: 0 } as GameSession;
    const moves = times.map((at, index) => {
      return { ...turnAfter(index), id: `${index}`, move: ['b2', 'b1', 'a1'][index], draw: false, at };
    });
    return new Timeline(session, description).framesOf(host, moves);
  }

  it.each([
    ['[[0,600,1]]', '10 min a move', [600, 600, 600, 600]],
    ['[[0,259200,1]]', '3 days a move', [259_200, 259_200, 259_200, 259_200]],
    ['[[60,null,null],[0,30,1]]', '1:00, then 30 s a move', [90, 80, 80, 30]],
    ['[[300,3,null]]', '5:00 + 3 s a move', [300, 293, 293, 226]],
  ])('gives the time that the first player really has under %s', async (periods, words, seconds) => {
    const frames = await framesUnder(JSON.parse(periods), [10, 20, 90]);
    expect(frames.map(({ allowances }) => allowances.first)).toEqual(seconds);
    expect(timeControlText(JSON.parse(periods))).toBe(words);
  });

  it('does not play a move that came after the flag fell', async () => {
    const frames = await framesUnder([[0, 10, 1]], [10, 20, 31]);
    expect(frames.map(({ move, late }) => [move?.short, late?.move])).toEqual([
      [undefined, undefined],
      ['b2', undefined],
      ['b1', 'a1'],
    ]);
  });

  it.skipIf(!process.env.SANKI_WASM)(
    'draws each piece and writes each move of all nine pairings of the real Sanki module',
    async () => {
      const games = await playEveryPairing(readSankiModule(), 24);
      expect(games.length).toBe(9);
      for (const { diagram, move } of games.flat()) {
        expect([...diagram.pieces.values()].filter(({ name }) => !(name in DRAWINGS))).toEqual([]);
        expect(move?.short ?? 'a1').toMatch(/^(O-O|O-O-O|[A-Z]?[a-h]?[1-8]?[x*]?[a-h][1-8](=[A-Z])?)\+?$/);
      }
    },
  );
});
