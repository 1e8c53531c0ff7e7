import type { BackendParts, Extension } from '../parts.js';

export interface NavigationLink {
  path: string;
  label: string;
}

/** The same extension, with a link in the header of every page. */
export function withNavigationLink(extension: Extension, link: NavigationLink): Extension {
  return Object.assign<Extension, { link: NavigationLink }>((parts, app) => extension(parts, app), { link });
}

export function navigationOf({ options }: BackendParts): NavigationLink[] {
  const ofRelay = [
    { path: '/', label: 'Rule Systems' },
    { path: '/games', label: 'Games' },
  ];
  const added = (options.extensions ?? []).flatMap((extension) =>
    'link' in extension ? [extension.link as NavigationLink] : [],
  );
  const own = options.only === 'blossom' ? [{ path: '/', label: 'Blob store' }] : ofRelay;
  return [...own, { path: '/status', label: 'Status' }, ...added];
}

/** The path of the public URL, which every link starts with; mostly empty. */
export function basePathOf({ urls }: BackendParts): string {
  return urls.public?.http.slice(urls.public.origin.length) ?? '';
}
