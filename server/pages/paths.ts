// The catalogue's routes, known without loading its code.

import type { BackendParts } from '../parts.js';

export const PATHS = [
  '/',
  '/status',
  '/play',
  '/assets/:name',
  '/rules/:id',
  '/rules/:id/event.json',
  '/rules/:id/report',
  '/rules/:id/standings',
  '/players/:key',
  '/players/:key/ratings.json',
  '/games',
  '/games/:id',
  '/games/:id/events.jsonl',
  '/games/:id/game.html',
] as const;

export type CataloguePath = (typeof PATHS)[number];

/** Only a relay that times games has the page `/play`. */
export function offersPlay({ options, relay }: BackendParts): boolean {
  return options.play !== false && options.only !== 'blossom' && relay.role === 'timing';
}
