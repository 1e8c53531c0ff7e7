import type { BackendParts, NavigationLink } from '../parts.js';

export function navigationOf({ options }: BackendParts): NavigationLink[] {
  const ofRelay = [
    { path: '/', label: 'Rule Systems' },
    { path: '/games', label: 'Games' },
  ];
  const own = options.only === 'blossom' ? [{ path: '/', label: 'Blob store' }] : ofRelay;
  return [...own, { path: '/status', label: 'Status' }, ...(options.navigation ?? [])];
}

/** The path of the public URL, which every link starts with; mostly empty. */
export function basePathOf({ urls }: BackendParts): string {
  return urls.public?.http.slice(urls.public.origin.length) ?? '';
}
