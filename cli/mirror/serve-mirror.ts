import type { Command } from 'commander';
import type { FollowTiming, SourceStatus } from '../../rules/mirror/follower.js';
import type { MirrorReport } from '../../rules/mirror/ledger.js';
import type { MirrorSettings } from '../../rules/mirror/source-copier.js';
import { type NostrEvent, tagValues } from '../../shared/event.js';
import { Failure } from '../../shared/failure.js';
import type { BackendParts, Extension } from '../backend.js';
import { listOf } from '../flags.js';
import { serverUrlFlag } from '../server-flags.js';
import type { Following } from './following.js';
import { addSelectionFlags, demandPublishers, type SelectionFlags, selectionOf } from './selection-flags.js';
import { storeTarget } from './store-target.js';

export type { SourceStatus };

export interface ServeMirrorFlags extends SelectionFlags {
  /** The sources, as relay or HTTP addresses. */
  mirror?: string[];
  allowPrivate?: boolean;
}

export interface MirrorExtension {
  extension: Extension;
  /** One entry for each source, from memory. Empty without `--mirror`, and before the server has started. */
  status(): SourceStatus[];
}

export function addServeMirrorFlags(command: Command): Command {
  const help = 'copy Rule Systems and their modules from this relay; repeatable';
  return addSelectionFlags(command.option('--mirror <source>', help, listOf(serverUrlFlag)));
}

function checkSourceIsGiven({ mirror, from, game, id, sessions }: ServeMirrorFlags): void {
  if (!mirror && (from || game || id || sessions)) {
    throw new Failure(
      'usage',
      '--from, --game, --id and --sessions choose what --mirror SOURCE copies; give a source',
    );
  }
}

function settingsFor(parts: BackendParts, flags: ServeMirrorFlags): MirrorSettings {
  const { stores, signatures, limits, clock, moderation } = parts;
  const isUnwelcome = (ruleSystem: NostrEvent): boolean =>
    moderation.lists.get('banned-key').has(ruleSystem.pubkey) ||
    [ruleSystem.id, ...tagValues(ruleSystem, 'x')].some((name) => moderation.isWithheld(name));
  const target = storeTarget(stores, {
    // As one sender among the others, so that a catch-up delays no player's move.
    checkSignature: (event) => signatures.check(event, flags),
    takesSessionEvents: flags.sessions === true,
    eventQuotaBytes: limits.eventQuotaBytes,
    clock,
  });
  return {
    sources: [...new Set(flags.mirror?.map(serverUrlFlag))],
    selection: { ...selectionOf(flags), isUnwelcome },
    target,
    maxModuleBytes: limits.maxBlobBytes,
    allowPrivate: flags.allowPrivate,
  };
}

/** For `serve --mirror`: follows each source while the server runs. Throws at once if the flags do not fit. */
export function mirrorExtension(flags: ServeMirrorFlags, timing?: Partial<FollowTiming>): MirrorExtension {
  checkSourceIsGiven(flags);
  if (flags.mirror) demandPublishers(flags, '--mirror');
  let following: Following | undefined;
  const extension: Extension = async (parts) => {
    if (!flags.mirror) return undefined;
    if (flags.sessions && parts.stores.log.role !== 'archive') {
      throw new Failure('usage', '--sessions needs a store that was made with --role archive');
    }
    const { startFollowing } = await import('./following.js');
    following = startFollowing(settingsFor(parts, flags), parts.logger, timing);
    return following.stop;
  };
  return { extension, status: () => following?.status() ?? [] };
}

/**
 * For `dev --mirror`: one pass, which ends before the server answers. It seeds a throwaway store, so it needs
 * no `--from` and takes sessions in either role. A gap is `onReport`'s to tell; a source that gave nothing throws.
 */
export function forkExtension(flags: ServeMirrorFlags, onReport: (report: MirrorReport) => void): Extension {
  checkSourceIsGiven(flags);
  return async (parts) => {
    if (!flags.mirror) return undefined;
    const { mirror } = await import('../../rules/mirror/mirror.js');
    const report = await mirror(settingsFor(parts, flags));
    const [doubt] = report.unproven;
    const { copied, held } = report.counts.ruleSystems;
    if (doubt && copied + held === 0) {
      throw new Failure('unavailable', `cannot mirror ${doubt.source}: ${doubt.reason}`);
    }
    onReport(report);
    return undefined;
  };
}
