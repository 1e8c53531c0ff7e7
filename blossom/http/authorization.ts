// Decides from a token (BUD-11) who may upload, and which blobs.

import { isHex64 } from '../../shared/hex.js';
import { type NostrEvent, tagValue, tagValues } from '../../shared/nostr/event.js';
import { decodeToken } from '../../shared/nostr/http-token.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { Refusal, type RefusalCode } from '../../shared/nostr/refusal.js';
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
const MAX_SKEW_SECONDS = 60;

export function unauthorized(reason: string, code: RefusalCode = 'bad-token'): HttpRefusal {
  return new HttpRefusal(401, reason, { 'WWW-Authenticate': 'Nostr' }, code);
}

/** BUD-11 asks for a bare domain; clients also send it with a port, or a whole URL. */
function hostOf(server: string): string | undefined {
  return URL.parse(server.includes('://') ? server : `http://${server}`)?.hostname;
}

function checkToken(token: NostrEvent, { nowSeconds, origin }: TokenContext): void {
  const demand = (condition: boolean, fault: string, code?: RefusalCode): void => {
    if (!condition) throw unauthorized(`the token ${fault}`, code);
  };
  const lead = token.created_at - nowSeconds;
  const expiration = tagValue(token, 'expiration') ?? '';
  const age = nowSeconds - Number(expiration);
  const servers = tagValues(token, 'server').map(hostOf);
  const host = hostOf(origin);
  demand(token.kind === Kind.blossomAuth, `must be kind ${Kind.blossomAuth}, not ${token.kind}`);
  demand(
    lead <= MAX_SKEW_SECONDS,
    `was made ${lead} s in the future, and ${MAX_SKEW_SECONDS} s are allowed: check your clock`,
    'stale-token',
  );
  demand(/^\d+$/.test(expiration), 'needs an expiration tag in Unix seconds');
  demand(age < 0, `expired ${age} s ago: sign a new one, or check your clock`, 'stale-token');
  demand(tagValues(token, 't').includes('upload'), 'needs a t tag of "upload"');
  demand(servers.length === 0 || servers.includes(host), `is for other servers than ${host}`);
}

/** Checks an upload token (BUD-11), the signature last. A token may be used any number of times. */
export async function authorizeUpload(header: string | undefined, context: TokenContext): Promise<Grant> {
  const token = decodeToken(header, Kind.blossomAuth);
  if (token instanceof Refusal) throw unauthorized(token.reason, token.code);
  checkToken(token, context);
  const digests = tagValues(token, 'x')
    .map((digest) => digest.toLowerCase())
    .filter(isHex64);
  if (digests.length === 0) throw unauthorized("the token needs an x tag with the blob's SHA-256");
  const forged = await checkAuthenticity(token, context.checkSignature);
  if (forged) throw unauthorized(`the token is not authentic: ${forged.reason}`, forged.code);
  return { pubkey: token.pubkey, digests };
}
