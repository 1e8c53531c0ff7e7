import { isIntegerUpTo, isRecord } from '../shared/event.js';
import type { ServerUrl } from '../shared/server-url.js';
import { type FetchOptions, fetchBytes } from './guarded-fetch.js';

const MAX_DOCUMENT_BYTES = 256 * 1024;
const TIMEOUT_MS = 5_000;

/** A number from the `limitation` of a relay's NIP-11 document. The document is optional, so this never fails. */
export async function announcedLimit(
  relay: ServerUrl,
  name: 'max_limit' | 'min_pow_difficulty',
  options: FetchOptions,
): Promise<number | undefined> {
  try {
    const bytes = await fetchBytes(relay.http, {
      ...options,
      headers: { accept: 'application/nostr+json' },
      maxBytes: MAX_DOCUMENT_BYTES,
      totalTimeoutMs: TIMEOUT_MS,
    });
    const document: unknown = JSON.parse(new TextDecoder().decode(bytes));
    const limit = isRecord(document) && isRecord(document.limitation) ? document.limitation[name] : undefined;
    return isIntegerUpTo(limit, Number.MAX_SAFE_INTEGER) ? limit : undefined;
  } catch {
    return undefined;
  }
}
