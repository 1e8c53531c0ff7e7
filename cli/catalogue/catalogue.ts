import type { Extension } from '../backend.js';
import type { Assets } from './assets.js';

/** What a browser gets at `/`. */
export const catalogue: Extension = async (_parts, app) => {
  const page = 'This is rulekeep, a Nostr relay and a Blossom blob server.\n';
  app.get('/', ({ text }) => text(page, 200, { 'Access-Control-Allow-Origin': '*', Vary: 'Accept' }));
  let assets: Assets | undefined;
  app.get('/assets/:name', async ({ req }) => {
    assets ??= new (await import('./assets.js')).Assets();
    return assets.serve(req.param('name'), req.raw);
  });
  return undefined;
};
