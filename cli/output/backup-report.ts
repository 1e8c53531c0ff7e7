// Words what a backup holds and lacks, and gives the exit code for it.

import { EXIT_CODES, Failure } from '../../shared/failure.js';
import { counted, formatBytes } from '../../shared/printable.js';
import type { BackupSummary, MadeBackup } from '../../storage/backup/backup.js';
import { HOW_TO_MEND, NO_ACCOUNT } from './loss-report.js';

/** A URL, `host:path` or `rclone-remote:path`. One letter before the colon is a drive of Windows. */
const REMOTE = /^[^/\\:]{2,}:/;

export function refuseRemoteTarget(directory: string): void {
  if (REMOTE.test(directory)) {
    // It is not quoted, since a URL may hold a password.
    const advice =
      'Back up to a directory, and send that away with --then "restic backup .". Begin a local name with ./ if it has a colon';
    throw new Failure('usage', `that target looks remote, and backup writes only to this machine. ${advice}`);
  }
}

export function contentsOf({ events, blobs, blobBytes }: BackupSummary): string {
  return `${counted(events, 'event')} and ${counted(blobs, 'blob')} (${formatBytes(blobBytes)})`;
}

export function backupExitCode({ damaged }: BackupSummary): number {
  return damaged.events + damaged.blobs > 0 ? EXIT_CODES.failed : 0;
}

/** Nothing, or a further line. */
export function gapsOf(summary: BackupSummary): string {
  if (backupExitCode(summary) === 0) return '';
  const lacking = `${counted(summary.damaged.events, 'event')} and ${counted(summary.damaged.blobs, 'blob')}`;
  return `\nNOT WHOLE: it lacks ${lacking}, lost or damaged in the store that it was made from; run "rulekeep check"`;
}

export function madeText(made: MadeBackup): string {
  const { kept, openLosses, account } = made;
  const keptText = `${counted(kept.events, 'event')} and ${counted(kept.blobs, 'blob')}`;
  return [
    `backed up and verified ${contentsOf(made)}; copied ${counted(made.newBlobs, 'new blob')}${gapsOf(made)}`,
    kept.events + kept.blobs > 0 && `kept ${keptText} that the store lacks`,
    openLosses > 0 && `THE STORE IS NOT WHOLE: ${HOW_TO_MEND}`,
    account.state === 'missing' && NO_ACCOUNT,
  ]
    .filter(Boolean)
    .join('\n');
}

export function madeExitCode({ openLosses, account }: MadeBackup): number {
  if (openLosses > 0) return EXIT_CODES.failed;
  return account.state === 'missing' ? EXIT_CODES.unavailable : 0;
}

export function gapOfMove({ pauseUntil }: { pauseUntil?: string }): string {
  return pauseUntil
    ? `start the new server before ${pauseUntil}, and games under way have only a pause`
    : 'games under way will have a break, since the store was away too long or may lack events';
}
