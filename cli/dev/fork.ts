import { parseEventReference, parsePublicKey } from '../../shared/identifiers.js';
import type { Extension } from '../backend.js';
import { exitCodeOf, reportText } from '../mirror/report-text.js';
import { forkExtension } from '../mirror/serve-mirror.js';
import type { TrafficLog } from './traffic-log.js';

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
  const flags = {
    mirror: [...sources],
    from: from?.map((key) => (key === 'any' ? key : parsePublicKey(key))),
    game: games?.slice(),
    id: ids?.map((id) => parseEventReference(id).id),
    sessions,
    allowPrivate,
  };
  return forkExtension(flags, (report) => {
    const lines = reportText(report, { sessions, allowMissing: true }).split(/\n+/);
    const summary = lines.pop() ?? '';
    for (const line of lines) log.note(line);
    const advice =
      exitCodeOf(report, false) === 0
        ? undefined
        : 'the fork has gaps; "rulekeep mirror" reports them in full';
    log.add({ type: 'note', summary, advice });
  });
}
