// Copies rules and games from a real network into the development store.

import { mirrorExitCode, reportText } from '../mirror/report-text.js';
import { forkExtension } from '../server/mirror.js';
import type { Extension } from '../server/parts.js';
import { parseEventReference, parsePublicKey } from '../shared/nostr/identifiers.js';
import type { TrafficLog } from './log/traffic-log.js';

/** What to copy from a real network, as `rulekeep mirror` would. Nothing is ever written to a source. */
export interface ForkOptions {
  sources: readonly string[];
  /** Only the Rule Systems of these publishers, of these games, or with these ids. */
  from?: readonly string[];
  games?: readonly string[];
  ids?: readonly string[];
  /** Also the games that each source has timed. */
  sessions?: boolean;
  /** Follows an event's URLs to private addresses too. */
  allowPrivate?: boolean;
}

/** One pass over the sources, whose report goes to the log. */
export function fork(
  { sources, from, games, ids, sessions, allowPrivate }: ForkOptions,
  log: TrafficLog,
): Extension {
  const keys = from?.map((key) => (key === 'any' ? key : parsePublicKey(key)));
  const selection = {
    publishers: keys?.includes('any') ? undefined : keys,
    games,
    ids: ids?.map((id) => parseEventReference(id).id),
    sessions,
  };
  return forkExtension({ sources, selection, allowPrivate }, (report) => {
    const lines = reportText(report, { sessions, allowMissing: true }).split(/\n+/);
    const summary = lines.pop() ?? '';
    for (const line of lines) log.note(line);
    const advice =
      mirrorExitCode(report, false) === 0
        ? undefined
        : 'the fork has gaps; "rulekeep mirror" reports them in full';
    log.add({ type: 'note', summary, advice });
  });
}
