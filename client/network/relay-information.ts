// Fetches a relay's NIP-11 document, and reads the limits that it announces.

import { isIntegerUpTo, isRecord } from '../../shared/nostr/event.js';
import type { ServerUrl } from '../../shared/server-url.js';
import { type FetchOptions, fetchBytes, type GuardedRequest, jsonObjectIn } from './guarded-fetch.js';

const MAX_DOCUMENT_BYTES = 256 * 1024;
const TIMEOUT_MS = 5_000;

/** A relay's NIP-11 document, or nothing if it answers with something else. It rejects if there is no answer. */
export async function fetchInformation(
  relay: ServerUrl,
  options: GuardedRequest,
): Promise<Record<string, unknown> | undefined> {
  const request = { ...options, headers: { accept: 'application/nostr+json' }, maxBytes: MAX_DOCUMENT_BYTES };
  return jsonObjectIn(await fetchBytes(relay.address.replace(/^ws/, 'http'), request));
}

/** The first of these numbers in the `limitation` of that document. The document is optional, so this never fails. */
export async function announcedLimit(
  relay: ServerUrl,
  names: readonly string[],
  options: FetchOptions,
): Promise<number | undefined> {
  const request = { ...options, totalTimeoutMs: TIMEOUT_MS };
  const limits = (await fetchInformation(relay, request).catch(() => undefined))?.limitation;
  if (!isRecord(limits)) return undefined;
  return names.map((name) => limits[name]).find((limit) => isIntegerUpTo(limit, Number.MAX_SAFE_INTEGER));
}
