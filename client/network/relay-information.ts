import { isIntegerUpTo, isRecord } from '../../shared/nostr/event.js';
import type { ServerUrl } from '../../shared/server-url.js';
import { type FetchOptions, fetchBytes } from './guarded-fetch.js';

const MAX_DOCUMENT_BYTES = 256 * 1024;
const TIMEOUT_MS = 5_000;

/** The first of these numbers in the `limitation` of a relay's NIP-11 document. That is optional, so this never fails. */
export async function announcedLimit(
  relay: ServerUrl,
  names: readonly string[],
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
    const limits = isRecord(document) && isRecord(document.limitation) ? document.limitation : {};
    return names.map((name) => limits[name]).find((limit) => isIntegerUpTo(limit, Number.MAX_SAFE_INTEGER));
  } catch {
    return undefined;
  }
}
