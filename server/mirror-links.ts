// What a server tells readers of its mirrors, and of the relays whose mirror it is.

import { Failure } from '../shared/failure.js';
import { MAX_HINT_LENGTH, MAX_MIRRORS } from '../shared/nostr/mirrors.js';
import { parseServerUrl } from '../shared/server-url.js';

/** Relay addresses, without a query, which may be a secret. */
export interface MirrorLinks {
  mirrors: string[];
  sources: string[];
}

export function mirrorLinksOf(options: {
  mirroredAt?: readonly string[];
  mirrorOf?: readonly string[];
}): MirrorLinks {
  const names = (urls: readonly string[] = []): string[] => [
    ...new Set(urls.map((url) => parseServerUrl(url).relay)),
  ];
  const mirrors = names(options.mirroredAt);
  if (mirrors.length > MAX_MIRRORS || mirrors.some(({ length }) => length > MAX_HINT_LENGTH))
    throw new Failure(
      'usage',
      `--mirrored-at takes up to ${MAX_MIRRORS} addresses of up to ${MAX_HINT_LENGTH} characters`,
    );
  return { mirrors, sources: names(options.mirrorOf) };
}
