import { createDice } from 'rulekeep/play';
import { describe, expect, it } from 'vitest';
import { distancesFrom, grassOf } from '../../examples/arena/island.js';
import { type Arena, MAX_TURNS, type Move, playTurn, startArena } from '../../examples/arena/rules.js';
import { sha256 } from '../support/events.js';

/** Open grass, the hero on square 0 and one foe. */
const field = (foeSquare: number): Arena => ({
  island: Array(144).fill('grass'),
  hero: { name: 'hero', square: 0, health: 20 },
  foes: [{ name: 'crab', square: foeSquare, health: 6 }],
  turn: 0,
  blows: [],
});

function turn(arena: Arena, move: Move, ...values: number[]) {
  const dice: number[] = [];
  const after = playTurn(arena, move, (_stream, sides) => values[dice.push(sides) - 1]);
  const [{ health, square }] = after.foes;
  return { dice, hero: after.hero.health, foe: health, foeSquare: square, outcome: after.outcome };
}

describe('the arena', () => {
  it('draws a different, connected 12 by 12 island from each seed, with a hero and three foes apart', () => {
    const arenas = Array.from({ length: 60 }, (_, n) => startArena(createDice(sha256(`${n}`), 'word').next));
    expect(new Set(arenas.map(({ island }) => island.join())).size).toBe(60);
    for (const { island, hero, foes } of arenas) {
      expect(island).toHaveLength(144);
      expect(distancesFrom(island, hero.square).size).toBe(grassOf(island).length);
      const squares = [hero, ...foes].map(({ square }) => square);
      expect(new Set(squares).size).toBe(4);
      expect(grassOf(island)).toEqual(expect.arrayContaining(squares));
    }
  });

  it('lets the hero hit on 9 for a d6, and a foe on 11 for a d4', () => {
    expect(turn(field(1), 'east', 8, 10)).toMatchObject({ dice: [20, 20], foe: 6, hero: 20 });
    expect(turn(field(1), 'east', 9, 5, 11, 3)).toMatchObject({ dice: [20, 6, 20, 4], foe: 1, hero: 17 });
  });

  it('moves a foe toward the hero, except on a 1 of a d4', () => {
    for (const d4 of [2, 3, 4]) expect(turn(field(5), 'wait', d4)).toMatchObject({ dice: [4], foeSquare: 4 });
    const wandered = [1, 2, 3, 4].map((direction) => turn(field(5), 'wait', 1, direction).foeSquare);
    expect(wandered).toEqual([5, 6, 17, 4]);
  });

  it('keeps a foe from stepping onto another, or around the edge', () => {
    const queue = field(2);
    queue.foes.push({ name: 'slime', square: 1, health: 6 });
    expect(turn(queue, 'wait', 2, 1).foeSquare).toBe(2);
    expect(turn(field(11), 'wait', 1, 2).foeSquare).toBe(11);
    expect(turn(field(24), 'wait', 1, 4).foeSquare).toBe(24);
  });

  it('ends by victory, defeat, resignation or the turn limit', () => {
    const weak = field(1);
    weak.hero.health = 2;
    expect(turn(field(1), 'east', 20, 6)).toMatchObject({ dice: [20, 6], outcome: 'won' });
    expect(turn(weak, 'wait', 20, 4)).toMatchObject({ hero: 0, outcome: 'lost' });
    expect(turn(field(1), 'resign')).toMatchObject({ dice: [], outcome: 'resigned' });
    expect(turn({ ...field(5), turn: MAX_TURNS - 1 }, 'wait', 2).outcome).toBe('drawn');
  });
});
