import { isHex64 } from '../../shared/hex.js';
import { type NostrEvent, tagValue, tagValues } from '../../shared/nostr/event.js';
import { decodeToken } from '../../shared/nostr/http-token.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { checkAuthenticity, type SignatureCheck } from '../../shared/nostr/signature.js';
import { HttpRefusal } from './refusal.js';

/** Who may upload, and which blobs. */
export interface Grant {
  pubkey: string;
  digests: string[];
}

export interface TokenContext {
  nowSeconds: number;
  /** Our public origin. */
  origin: string;
  checkSignature: SignatureCheck;
}

/** How far a client's clock may run ahead of ours. */
export const MAX_SKEW_SECONDS = 60;

export function unauthorized(reason: string): HttpRefusal {
  return new HttpRefusal(401, reason, { 'WWW-Authenticate': 'Nostr' });
}

/** BUD-11 asks for a bare domain; clients also send it with a port, or a whole URL. */
function hostOf(server: string): string | undefined {
  const url = server.includes('://') ? server : `http://${server}`;
  return URL.canParse(url) ? new URL(url).hostname : undefined;
}

function faultOf(token: NostrEvent, { nowSeconds, origin }: TokenContext): string | undefined {
  if (token.kind !== Kind.blossomAuth) return `must be kind ${Kind.blossomAuth}, not ${token.kind}`;
  if (token.created_at > nowSeconds + MAX_SKEW_SECONDS) {
    return `was made ${token.created_at - nowSeconds} s in the future, and ${MAX_SKEW_SECONDS} s are allowed: check your clock`;
  }
  const expiration = tagValue(token, 'expiration') ?? '';
  if (!/^\d+$/.test(expiration)) return 'needs an expiration tag in Unix seconds';
  if (Number(expiration) <= nowSeconds) {
    return `expired ${nowSeconds - Number(expiration)} s ago: sign a new one, or check your clock`;
  }
  if (!tagValues(token, 't').includes('upload')) return 'needs a t tag of "upload"';
  const servers = tagValues(token, 'server');
  const host = hostOf(origin);
  if (servers.length > 0 && !servers.some((server) => hostOf(server) === host)) {
    return `is for other servers than ${host}`;
  }
  return undefined;
}

/** Checks an upload token (BUD-11), the signature last. A token may be used any number of times. */
export async function authorizeUpload(header: string | undefined, context: TokenContext): Promise<Grant> {
  const token = decodeToken(header, Kind.blossomAuth);
  if (typeof token === 'string') throw unauthorized(token);
  const fault = faultOf(token, context);
  if (fault !== undefined) throw unauthorized(`the token ${fault}`);
  const digests = tagValues(token, 'x')
    .map((digest) => digest.toLowerCase())
    .filter(isHex64);
  if (digests.length === 0) throw unauthorized("the token needs an x tag with the blob's SHA-256");
  const forged = await checkAuthenticity(token, context.checkSignature);
  if (forged) throw unauthorized(`the token is not authentic: ${forged.reason}`);
  return { pubkey: token.pubkey, digests };
}
