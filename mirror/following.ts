// Starts and stops a follower for each source.

import { setMaxListeners } from 'node:events';
import type { Logger } from '../shared/logger.js';
import { Follower, type FollowTiming, type SourceStatus } from './follow/follower.js';
import type { MirrorSettings } from './settings.js';

export interface Following {
  status(): SourceStatus[];
  /** Resolves once nothing touches the stores any more. */
  stop(): Promise<void>;
}

export function startFollowing(
  settings: MirrorSettings,
  logger: Logger,
  timing?: Partial<FollowTiming>,
): Following {
  const ending = new AbortController();
  const { signal } = ending;
  // Every download under way listens.
  setMaxListeners(0, signal);
  const followers = settings.sources.map(
    (source) => new Follower(source, { ...settings, signal }, logger, timing),
  );
  return {
    status: () => followers.map((follower) => follower.status()),
    async stop(): Promise<void> {
      ending.abort();
      await Promise.all(followers.map(({ stopped }) => stopped));
    },
  };
}
