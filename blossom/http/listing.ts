// Answers with a page of the blobs that one key has uploaded.

import { isHex64 } from '../../shared/hex.js';
import type { BlobRecord, ListQuery } from '../store/blob-index.js';
import { HttpRefusal } from './refusal.js';
import type { BlossomSettings } from './settings.js';

const MAX_LIST_LIMIT = 1000;

function wholeNumber(parameters: Record<string, string>, name: string): number | undefined {
  const text = parameters[name];
  if (!text) return undefined;
  if (!/^\d+$/.test(text)) throw new HttpRefusal(400, `${name} must be a whole number, 0 or more`);
  return Math.min(Number(text), Number.MAX_SAFE_INTEGER);
}

/** `GET /list/<pubkey>`. Withheld blobs are passed over before counting, so a short page is the last one. */
export async function listBlobs(
  { store, isWithheld }: BlossomSettings,
  pubkey: string,
  parameters: Record<string, string>,
): Promise<BlobRecord[]> {
  if (!isHex64(pubkey)) throw new HttpRefusal(400, 'a public key is 64 hex characters');
  const limit = Math.min(wholeNumber(parameters, 'limit') ?? MAX_LIST_LIMIT, MAX_LIST_LIMIT);
  const query: ListQuery = {
    limit,
    since: wholeNumber(parameters, 'since'),
    until: wholeNumber(parameters, 'until'),
  };
  const cursor = parameters.cursor?.toLowerCase();
  if (cursor) {
    query.after = isHex64(cursor) ? await store.stat(cursor) : undefined;
    if (!query.after) throw new HttpRefusal(400, 'the cursor must be the SHA-256 of a listed blob');
  }
  const shown: BlobRecord[] = [];
  while (shown.length < limit) {
    const page = await store.list(pubkey, query);
    shown.push(...page.filter((record) => !isWithheld(record.sha256)));
    if (page.length < limit) break;
    query.after = page.at(-1);
  }
  return shown.slice(0, limit);
}
