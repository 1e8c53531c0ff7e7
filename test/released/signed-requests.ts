// The two HTTP requests that carry a Nostr token, written from their specifications.
import { type Account, now, sha256, sign } from '../support/events.js';

function authorization(signer: Account, kind: number, tags: string[][]) {
  return { Authorization: `Nostr ${btoa(JSON.stringify(sign(signer, { kind, tags })))}` };
}

/** BUD-11 */
export const uploadToken = (signer: Account, bytes: Uint8Array | string) =>
  authorization(signer, 24_242, [
    ['t', 'upload'],
    ['x', sha256(bytes)],
    ['expiration', String(now() + 600)],
  ]);

export const upload = (httpUrl: string, signer: Account, bytes: Uint8Array | string) =>
  fetch(`${httpUrl}/upload`, {
    method: 'PUT',
    headers: uploadToken(signer, bytes),
    body: Buffer.from(bytes),
  });

/** NIP-86. Gives the result, and throws if the relay refuses. */
export async function manage(httpUrl: string, admin: Account, method: string, ...params: unknown[]) {
  const body = JSON.stringify({ method, params });
  const token = authorization(admin, 27_235, [
    ['u', httpUrl],
    ['method', 'POST'],
    ['payload', sha256(body)],
  ]);
  const headers = { ...token, 'Content-Type': 'application/nostr+json+rpc' };
  const { result, error } = await (await fetch(httpUrl, { method: 'POST', headers, body })).json();
  if (error) throw new Error(`${method}: ${error}`);
  return result;
}

export const relayInformation = async (httpUrl: string) =>
  (await fetch(httpUrl, { headers: { Accept: 'application/nostr+json' } })).json();
