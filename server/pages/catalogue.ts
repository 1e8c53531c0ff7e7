// Adds the routes of the pages that a browser gets.

import type { Extension } from '../parts.js';
import { History } from './catalogue/history.js';
import { Ratings } from './catalogue/ratings.js';
import { PATHS } from './paths.js';
import type { Site } from './site.js';
import { redirect } from './visit.js';

/** The pages that a browser gets. Their code is loaded on the first visit, to keep the start quick. */
export const catalogue: Extension = async (parts, app) => {
  const history = new History(parts);
  const { club } = parts.moderation;
  const ratings = club === undefined ? undefined : new Ratings(parts, club);
  let site: Promise<Site> | undefined;
  // A proxy may or may not strip the public URL's path.
  const base = parts.urls.basePath;
  for (const path of PATHS) {
    const routes = new Set([path, `${base}${path}`, ...(base && path === '/' ? [base] : [])]);
    app.on('GET', [...routes], async (context) => {
      site ??= import('./site.js').then(({ Site }) => new Site(parts, history, ratings));
      return (await site).answer(path, context);
    });
  }
  const aliases = [
    ...PATHS.filter((path) => path !== '/').map((path) => [`${path}/`, path] as const),
    ...Object.entries({ '/rules': '/', '/rules/': '/', '/players': '/games', '/players/': '/games' }),
  ];
  for (const [alias, path] of aliases) {
    app.on('GET', [...new Set([alias, `${base}${alias}`])], ({ req }) => {
      const filled = path.replace(/:(\w+)/, (_, name: string) => encodeURIComponent(req.param(name) ?? ''));
      return redirect(`${base}${filled}${new URL(req.url).search}`);
    });
  }
  return async () => {
    history.stop();
    await ratings?.stop();
  };
};
