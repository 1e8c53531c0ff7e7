// Draws the island and the fighters as SVG.

import { DIRECTIONS, type Island, SIZE, stepFrom } from '../island.js';
import { type Arena, type Blow, type Fighter, FOE, FOE_NAMES, foeAt, HERO, type Outcome } from '../rules.js';
import { byId, html, show, svg } from './dom.js';

/** The side of a square, in the board's units. */
const UNIT = 10;

const BANNERS: Record<Outcome, string> = {
  won: 'Victory',
  lost: 'Defeat',
  resigned: 'Resigned',
  drawn: 'Draw',
};

function cornerOf(square: number): { x: number; y: number } {
  return { x: (square % SIZE) * UNIT, y: Math.floor(square / SIZE) * UNIT };
}

function tile(square: number, className: string, margin: number, rx: number): SVGElement {
  const { x, y } = cornerOf(square);
  const side = UNIT + 2 * margin;
  return svg('rect', { class: className, x: x - margin, y: y - margin, width: side, height: side, rx });
}

function drawIsland(island: Island): void {
  const land = island.flatMap((terrain, square) => (terrain === 'water' ? [] : [square]));
  const isDark = (square: number): boolean => (square + Math.floor(square / SIZE)) % 2 === 0;
  byId('island').replaceChildren(
    ...land.map((square) => tile(square, 'shallows', 3.6, 5.5)),
    ...land.map((square) => tile(square, 'sand', 2.2, 4)),
    ...land.map((square) => tile(square, 'grass', 0.6, 2)),
    ...land.filter(isDark).map((square) => tile(square, 'shade', 0, 1.4)),
    ...land
      .filter((square) => island[square] === 'tree')
      .map((square) => svg('use', { href: '#tree', ...cornerOf(square) })),
  );
}

function fullHealthOf({ name }: Fighter): number {
  return name === 'hero' ? HERO.health : FOE.health;
}

/** A token keeps its element, so that it slides from square to square. */
function drawToken(fighter: Fighter): void {
  const { name, square, health } = fighter;
  const token =
    byId('tokens').querySelector<SVGElement>(`[data-name="${name}"]`) ??
    byId('tokens').appendChild(svg('g', { class: 'token', 'data-name': name }));
  const { x, y } = cornerOf(square);
  token.style.transform = `translate(${x}px, ${y}px)`;
  token.classList.toggle('fallen', health === 0);
  token.replaceChildren(
    svg('ellipse', { class: 'shadow', cx: 5, cy: 8.3, rx: 3.6, ry: 0.9 }),
    svg('use', { href: `#${name}`, y: -0.5 }),
    svg('rect', { class: 'bar', x: 1.3, y: 8.8, width: 7.4, height: 1.1, rx: 0.5 }),
    svg('rect', {
      class: 'health',
      x: 1.5,
      y: 9,
      width: (7 * health) / fullHealthOf(fighter),
      height: 0.7,
      rx: 0.3,
    }),
  );
}

function cardOf(fighter: Fighter): HTMLElement {
  const { name, health } = fighter;
  const portrait = svg(
    'svg',
    { viewBox: '0 -0.5 10 10', 'aria-hidden': 'true' },
    svg('use', { href: `#${name}` }),
  );
  const label = html('span', '', html('b', '', name), `${health} / ${fullHealthOf(fighter)}`);
  return html('li', health === 0 ? 'fallen' : '', portrait, label);
}

function stepsOf(arena: Arena): SVGElement[] {
  return DIRECTIONS.flatMap((direction) => {
    const square = stepFrom(arena.island, arena.hero.square, direction);
    if (square === undefined || arena.outcome) return [];
    const step = tile(square, foeAt(arena, square) ? 'step strike' : 'step', -0.5, 1.6);
    step.dataset.move = direction;
    return [step];
  });
}

function markOf(arena: Arena, { name, square }: Fighter): SVGElement[] {
  const blows = arena.blows.filter(({ target }) => target === name);
  if (blows.length === 0) return [];
  const damage = blows.reduce((sum, blow) => sum + blow.damage, 0);
  const { x, y } = cornerOf(square);
  const attributes = { class: damage > 0 ? 'blow hit' : 'blow', x: x + UNIT / 2, y: y + 2 };
  return [svg('text', attributes, damage > 0 ? `−${damage}` : 'miss')];
}

function tell({ attacker, target, d20, damage }: Blow): string {
  if (attacker === 'hero') {
    return damage > 0 ? `You hit the ${target} (${d20}) for ${damage}.` : `You miss the ${target} (${d20}).`;
  }
  return damage > 0 ? `The ${attacker} hits (${d20}) for ${damage}.` : `The ${attacker} misses (${d20}).`;
}

function storyOf({ turn, blows, outcome }: Arena): string {
  if (turn === 0) return 'You wade ashore. Three foes have seen you.';
  const quiet = outcome === 'resigned' ? 'You leave the island.' : 'No blow is struck.';
  return `Turn ${turn}. ${blows.map(tell).join(' ') || quiet}`;
}

/** Before there is an island to stand on. */
export function drawCast(): void {
  const foes = FOE_NAMES.map((name) => ({ name, square: 0, health: FOE.health }));
  byId('fighters').replaceChildren(
    ...[{ name: 'hero', square: 0, health: HERO.health }, ...foes].map(cardOf),
  );
}

export function drawArena(arena: Arena): void {
  const fighters = [arena.hero, ...arena.foes];
  if (!byId('island').hasChildNodes()) drawIsland(arena.island);
  for (const fighter of fighters) drawToken(fighter);
  byId('fighters').replaceChildren(...fighters.map(cardOf));
  byId('steps').replaceChildren(...stepsOf(arena));
  byId('blows').replaceChildren(...fighters.flatMap((fighter) => markOf(arena, fighter)));
  show('story', storyOf(arena));
  if (arena.outcome) show('outcome', BANNERS[arena.outcome]);
}
