// Blossom's authorization, for the tests and the benchmarks.
import { type Account, now, sha256, sign } from './events.js';

const TOKEN_KIND = 24_242;

export const nostrHeader = (event: unknown, encoding: 'base64' | 'base64url' = 'base64') =>
  `Nostr ${Buffer.from(JSON.stringify(event)).toString(encoding)}`;

/** They hold for an hour, which outlasts the longest run that keeps a token. */
export const uploadTags = (digest: string, nowSeconds = now()) => [
  ['t', 'upload'],
  ['x', digest],
  ['expiration', String(nowSeconds + 3600)],
];

/** The event that lets `author` upload `body`. A server on a strict clock takes no token of this very second. */
export const uploadEvent = (author: Account, body: string | Uint8Array, nowSeconds = now()) =>
  sign(author, {
    kind: TOKEN_KIND,
    created_at: nowSeconds - 1,
    tags: uploadTags(sha256(body), nowSeconds),
    content: 'Upload',
  });

/** The value of an `Authorization` header. */
export const uploadToken = (author: Account, body: string | Uint8Array, nowSeconds?: number) =>
  nostrHeader(uploadEvent(author, body, nowSeconds));

export function putBlob(
  origin: string,
  author: Account,
  body: string | Uint8Array,
  headers: Record<string, string> = {},
) {
  return fetch(`${origin}/upload`, {
    method: 'PUT',
    body: body as string | Uint8Array<ArrayBuffer>,
    headers: { authorization: uploadToken(author, body), ...headers },
  });
}
