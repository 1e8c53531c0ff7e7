// How the hero and the foes move and fight, given the rolls.

import {
  DIRECTIONS,
  distancesFrom,
  drawIsland,
  grassOf,
  type Island,
  neighbours,
  pick,
  type Roller,
  stepFrom,
} from './island.js';

export const HERO = { health: 20, hitsOn: 9, damageDie: 6 } as const;
export const FOE = { health: 6, hitsOn: 11, damageDie: 4 } as const;
export const MAX_TURNS = 200;
export const FOE_NAMES = ['crab', 'slime', 'ghost'];
const FOES_START_STEPS_AWAY = 4;

const MOVES = [...DIRECTIONS, 'wait', 'resign'] as const;
export type Move = (typeof MOVES)[number];

export type Outcome = 'won' | 'lost' | 'resigned' | 'drawn';

export interface Fighter {
  name: string;
  square: number;
  health: number;
}

export interface Blow {
  attacker: string;
  target: string;
  d20: number;
  /** 0 for a miss. */
  damage: number;
}

export interface Arena {
  island: Island;
  hero: Fighter;
  foes: Fighter[];
  turn: number;
  /** Of the last turn. */
  blows: Blow[];
  outcome?: Outcome;
}

export function isMove(value: unknown): value is Move {
  return MOVES.includes(value as Move);
}

export function startArena(roll: Roller): Arena {
  const island = drawIsland(roll);
  const hero = { name: 'hero', square: pick(grassOf(island), 'landing', roll), health: HERO.health };
  const distances = distancesFrom(island, hero.square);
  let free = grassOf(island).filter((square) => (distances.get(square) ?? 0) >= FOES_START_STEPS_AWAY);
  const foes = FOE_NAMES.map((name) => {
    const square = pick(free, 'landing', roll);
    free = free.filter((other) => other !== square);
    return { name, square, health: FOE.health };
  });
  return { island, hero, foes, turn: 0, blows: [] };
}

export function foeAt(arena: Arena, square: number | undefined): Fighter | undefined {
  return arena.foes.find((foe) => foe.health > 0 && foe.square === square);
}

function strike(arena: Arena, attacker: Fighter, target: Fighter, roll: Roller): void {
  const { hitsOn, damageDie } = attacker === arena.hero ? HERO : FOE;
  const d20 = roll(`${attacker.name} attack`, 20);
  const damage = d20 >= hitsOn ? roll(`${attacker.name} damage`, damageDie) : 0;
  target.health = Math.max(0, target.health - damage);
  arena.blows.push({ attacker: attacker.name, target: target.name, d20, damage });
}

/** A foe beside the hero strikes. Any other steps toward the hero, or on a 1 of a d4 in a rolled direction. */
function moveFoe(arena: Arena, foe: Fighter, roll: Roller): void {
  const { island, hero } = arena;
  const distances = distancesFrom(island, hero.square);
  const distance = distances.get(foe.square) ?? 0;
  if (distance === 1) {
    strike(arena, foe, hero, roll);
    return;
  }
  const wanders = roll(`${foe.name} wanders`, 4) === 1;
  const targets = wanders
    ? [stepFrom(island, foe.square, pick(DIRECTIONS, `${foe.name} direction`, roll))]
    : neighbours(island, foe.square).filter((square) => distances.get(square) === distance - 1);
  foe.square = targets.find((square) => !foeAt(arena, square)) ?? foe.square;
}

function outcomeOf({ hero, foes, turn }: Arena): Outcome | undefined {
  if (hero.health === 0) return 'lost';
  if (foes.every((foe) => foe.health === 0)) return 'won';
  return turn >= MAX_TURNS ? 'drawn' : undefined;
}

/** The hero steps or strikes, then each foe acts. A step into water or a tree is a wait. */
export function playTurn(before: Arena, move: Move, roll: Roller): Arena {
  const arena: Arena = { ...structuredClone(before), turn: before.turn + 1, blows: [] };
  if (move === 'resign') return { ...arena, outcome: 'resigned' };
  const { hero } = arena;
  const square = move === 'wait' ? undefined : stepFrom(arena.island, hero.square, move);
  const target = foeAt(arena, square);
  if (target) strike(arena, hero, target, roll);
  else hero.square = square ?? hero.square;
  for (const foe of arena.foes) if (foe.health > 0 && hero.health > 0) moveFoe(arena, foe, roll);
  return { ...arena, outcome: outcomeOf(arena) };
}
