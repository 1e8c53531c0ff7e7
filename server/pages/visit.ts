// What a page is given for one request, and how it links, redirects or refuses.

import type { BackendParts } from '../parts.js';
import type { History } from './catalogue/history.js';
import type { Ratings } from './catalogue/ratings.js';

/** One request for a page. */
export interface Visit {
  parts: BackendParts;
  history: History;
  /** Absent without a club, and until its ratings are read. */
  ratings?: Ratings;
  query: URLSearchParams;
  /** This server, as the visitor reaches it. */
  relayUrl: string;
  origin: string;
  /** The visitor's, by which turns are taken. */
  address: string;
  /** Aborted once the page has taken too long, or nobody waits for it, so that its reading stops. */
  signal: AbortSignal;
  /** To be awaited before each small piece of work: the relay on this thread has moves to time. */
  turn(): Promise<void>;
}

/** Ends a visit with a page that says why there is nothing to show. */
export class PageRefusal extends Error {
  constructor(
    readonly status: number,
    readonly title: string,
    explanation: string,
  ) {
    super(explanation);
  }
}

export function link({ parts }: Visit, path: string, query: Record<string, string | undefined> = {}): string {
  const given = Object.entries(query).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return `${parts.urls.basePath}${path}${given.length > 0 ? `?${new URLSearchParams(given)}` : ''}`;
}

export function redirect(location: string): Response {
  return new Response(null, { status: 302, headers: { Location: location, 'Cache-Control': 'no-store' } });
}
