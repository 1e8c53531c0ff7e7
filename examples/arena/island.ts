// Makes the map from rolls of the dice, and says where one can step on it.

export const SIZE = 12;
const TREES = 12;
/** The least water at each end of a row. A d3 adds up to two squares, so the middle columns are always land. */
const SHORE = [3, 2, 1, 0, 0, 0, 0, 0, 0, 1, 2, 3];

/** Gives the next roll of a stream: real dice for the house and a verifier, the house's word for the player. */
export type Roller = (stream: string, sides: number) => number;

type Terrain = 'water' | 'grass' | 'tree';

/** Row by row from the north-west corner. A square is an index into it. */
export type Island = Terrain[];

export const DIRECTIONS = ['north', 'east', 'south', 'west'] as const;
export type Direction = (typeof DIRECTIONS)[number];

export function pick<Item>(items: readonly Item[], stream: string, roll: Roller): Item {
  return items[roll(stream, items.length) - 1] as Item;
}

/** The next square in that direction, if it is grass. */
export function stepFrom(island: Island, square: number, direction: Direction): number | undefined {
  const column = square % SIZE;
  if ((direction === 'west' && column === 0) || (direction === 'east' && column === SIZE - 1))
    return undefined;
  const target = square + { north: -SIZE, east: 1, south: SIZE, west: -1 }[direction];
  return island[target] === 'grass' ? target : undefined;
}

export function neighbours(island: Island, square: number): number[] {
  return DIRECTIONS.flatMap((direction) => stepFrom(island, square, direction) ?? []);
}

/** The walking distance to each square that can be reached. */
export function distancesFrom(island: Island, start: number): Map<number, number> {
  const distances = new Map([[start, 0]]);
  for (const [square, distance] of distances) {
    for (const next of neighbours(island, square))
      if (!distances.has(next)) distances.set(next, distance + 1);
  }
  return distances;
}

export function grassOf(island: Island): number[] {
  return island.flatMap((terrain, square) => (terrain === 'grass' ? [square] : []));
}

/** All the grass is connected: a tree that would cut some off is not planted. */
export function drawIsland(roll: Roller): Island {
  let island: Island = SHORE.flatMap((shore) => {
    const west = shore + roll('coast', 3) - 1;
    const east = shore + roll('coast', 3) - 1;
    return Array.from({ length: SIZE }, (_, column) =>
      column < west || column >= SIZE - east ? 'water' : 'grass',
    );
  });
  for (let tree = 0; tree < TREES; tree++) {
    const planted = island.with(pick(grassOf(island), 'trees', roll), 'tree');
    const grass = grassOf(planted);
    if (distancesFrom(planted, grass[0] as number).size === grass.length) island = planted;
  }
  return island;
}
