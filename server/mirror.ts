// Runs a mirror inside a server, for `serve --mirror` and `dev --mirror`.

import type { Following, FollowTiming, SourceStatus } from '../mirror/follow/follower.js';
import type { MirrorReport } from '../mirror/ledger.js';
import type { MirrorSettings } from '../mirror/settings.js';
import { openMirrorStore } from '../mirror/store/store.js';
import { Failure } from '../shared/failure.js';
import { type NostrEvent, tagValues } from '../shared/nostr/event.js';
import { parseServerUrl } from '../shared/server-url.js';
import type { BackendParts, Extension } from './parts.js';

/** What a server copies, and from where. */
export interface MirrorPlan extends Pick<MirrorSettings, 'selection' | 'allowPrivate'> {
  /** Relay or HTTP addresses. */
  sources: readonly string[];
}

export interface MirrorExtension {
  extension: Extension;
  /** One entry for each source, from memory. Empty before the server has started. */
  status(): SourceStatus[];
}

/** A mirror takes turns as one address among the others, so that a catch-up delays no player's move. */
const SENDER = { address: 'mirror' };

async function settingsFor(parts: BackendParts, plan: MirrorPlan): Promise<MirrorSettings> {
  const { stores, signatures, limits, clock, moderation } = parts;
  const isUnwelcome = (ruleSystem: NostrEvent): boolean =>
    moderation.lists.get('banned-key').has(ruleSystem.pubkey) ||
    [ruleSystem.id, ...tagValues(ruleSystem, 'x')].some((name) => moderation.isWithheld(name));
  const store = await openMirrorStore(stores, {
    signatures,
    checkSignature: (event) => signatures.check(event, SENDER),
    eventQuotaBytes: limits.eventQuotaBytes,
    takesSessionEvents: plan.selection.sessions === true,
    isWithheld: (id) => moderation.isWithheld(id),
    clock,
  });
  return {
    sources: [...new Set(plan.sources.map((source) => parseServerUrl(source).address))],
    selection: { ...plan.selection, isUnwelcome },
    store,
    maxModuleBytes: limits.maxBlobBytes,
    allowPrivate: plan.allowPrivate,
  };
}

/** For `serve --mirror`: follows each source while the server runs. Sessions are for an archive only. */
export function mirrorExtension(plan: MirrorPlan, timing?: Partial<FollowTiming>): MirrorExtension {
  let following: Following | undefined;
  const extension: Extension = async (parts) => {
    const { startFollowing } = await import('../mirror/follow/follower.js');
    following = startFollowing(await settingsFor(parts, plan), parts.logger, timing);
    return following.stop;
  };
  return { extension, status: () => following?.status() ?? [] };
}

/**
 * For `dev --mirror`: one pass, which ends before the server answers. It seeds a throwaway store, so it needs
 * no `--from` and takes sessions in either role. A gap is `onReport`'s to tell; a source that gave nothing throws.
 */
export function forkExtension(plan: MirrorPlan, onReport: (report: MirrorReport) => void): Extension {
  return async (parts) => {
    const { mirror } = await import('../mirror/pass.js');
    const report = await mirror(await settingsFor(parts, plan));
    const [doubt] = report.unproven;
    const { copied, held } = report.counts.ruleSystems;
    if (doubt && copied + held === 0) {
      throw new Failure('unavailable', `cannot mirror ${doubt.source}: ${doubt.reason}`);
    }
    onReport(report);
    return undefined;
  };
}
