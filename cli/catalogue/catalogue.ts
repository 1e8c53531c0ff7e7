import type { Extension } from '../backend.js';

/** What a browser gets at `/`. */
export const catalogue: Extension = async (_parts, app) => {
  const page = 'This is rulekeep, a Nostr relay and a Blossom blob server.\n';
  app.get('/', ({ text }) => text(page, 200, { 'Access-Control-Allow-Origin': '*', Vary: 'Accept' }));
  return undefined;
};
