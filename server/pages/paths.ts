// The catalogue's routes, known without loading its code.

export const PATHS = [
  '/',
  '/status',
  '/assets/:name',
  '/rules/:id',
  '/rules/:id/event.json',
  '/rules/:id/report',
  '/players/:key',
  '/games',
  '/games/:id',
  '/games/:id/events.jsonl',
  '/games/:id/game.html',
] as const;

export type CataloguePath = (typeof PATHS)[number];
