// Words what a backup holds and lacks, and gives the exit code for it.

import { EXIT_CODES } from '../../shared/failure.js';
import { counted, formatBytes } from '../../shared/printable.js';
import type { BackupSummary } from '../../storage/backup/backup.js';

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
