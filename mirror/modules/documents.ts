// A Rule System's specification and report. Either may have been only hashed, so lacking one need not be a gap.

import { attempt } from '../../client/network/attempt.js';
import { type FetchOptions, fetchBytes, StatusFailure } from '../../client/network/guarded-fetch.js';
import type { Document } from '../../client/rules/module-sources.js';
import { Failure } from '../../shared/failure.js';
import type { RuleSystem } from '../../shared/module/rule-system.js';
import { parseServerUrl } from '../../shared/server-url.js';

const NO_SUCH_BLOB = '0'.repeat(64);

/** A link counts only if it is a blob's address. Any other says where to read, and not that the file may be copied. */
export function documentsOf({ spec, report }: RuleSystem): Document[] {
  return [spec ?? [], report ?? []]
    .flat()
    .map(({ digest, url }) => ({ digest, url: url?.includes(digest) ? url : undefined }));
}

/** A relay without a blob store gives one answer to every path, so the answer for a blob that nobody has is compared. */
export async function saysItHolds(source: string, digest: string, options: FetchOptions): Promise<boolean> {
  const statusOf = async (name: string): Promise<number | undefined> => {
    const url = `${parseServerUrl(source).origin}/${name}`;
    const answer = await attempt(fetchBytes(url, { ...options, method: 'HEAD', maxBytes: Infinity }));
    if (answer instanceof StatusFailure) return answer.status;
    return answer instanceof Failure ? undefined : 200;
  };
  // 500 and 503 are answers for a blob that is damaged or lost.
  return [200, 500, 503].includes((await statusOf(digest)) ?? 0) && (await statusOf(NO_SUCH_BLOB)) === 404;
}
