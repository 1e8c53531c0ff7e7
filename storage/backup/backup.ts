import type { BlobRecord } from '../../blossom/store/blob-index.js';
import type { BlobStore } from '../../blossom/store/blob-store.js';
import { BlobFailure } from '../../blossom/store/failure.js';
import type { EventLog } from '../../relay/store/event-log.js';
import { Note, notesUnder } from '../../relay/store/notes.js';
import { forEachAtOnce } from '../../shared/at-once.js';
import { Failure } from '../../shared/failure.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { retentionOf } from '../../shared/nostr/retention.js';
import { linesOf, walkLog } from '../log-walk.js';
import type { Reporter } from '../reporter.js';
import type { Stores } from '../stores.js';
import { BackupDirectory } from './directory.js';
import { BACKUP_FORMAT, blobPath, type Manifest, readManifest } from './manifest.js';
import { BackupReader, BLOBS_AT_ONCE, holds } from './reader.js';

/** What a backup holds. */
export interface BackupSummary {
  created: string;
  events: number;
  notes: number;
  blobs: number;
  blobBytes: number;
  /** What was damaged in the store already, and so is lacking. */
  damaged: Manifest['damaged'];
}

export function summaryOf(
  { created, events, notes, blobs, damaged }: Manifest,
  blobBytes: number,
): BackupSummary {
  return {
    created,
    events: events.lines - damaged.events,
    notes: notes.lines,
    blobs: blobs.lines,
    blobBytes,
    damaged,
  };
}

/** Permanent events and blobs never go, so a store that lacks them is another one, or has lost its data. */
async function refuseOtherStore({ log, blobs }: Stores, directory: BackupDirectory): Promise<void> {
  const earlier = await directory.committed();
  if (!earlier) return;
  const witness = earlier.lastPermanentEvent;
  const isBlank = earlier.events.lines > 0 && (await log.head()) === 0;
  const lacksEvent = isBlank || (witness !== undefined && !(await log.has(witness)));
  if (!lacksEvent && (await blobs.totals()).blobs >= earlier.blobs.lines) return;
  const problem = `the backup in ${directory.path} holds events or blobs that this store lacks`;
  throw new Failure('usage', `${problem}, and would lose them; name another directory`);
}

/** The earlier backup may hold the last sound copy of what the store has lost since. */
async function refuseLoss(manifest: Manifest, directory: BackupDirectory): Promise<void> {
  const earlier = await directory.committed();
  if (!earlier) return;
  if (
    manifest.damaged.events <= earlier.damaged.events &&
    manifest.permanentEvents >= earlier.permanentEvents
  )
    return;
  const problem = `the store has lost events that the backup in ${directory.path} may hold`;
  throw new Failure('failed', `${problem}, so that is left as it is; name another directory`);
}

async function* eventLines(log: EventLog, reporter: Reporter<string>): AsyncGenerator<string> {
  const head = await log.head();
  for await (const page of walkLog(log)) {
    yield linesOf(page);
    reporter.progress('copying events', (page.at(-1)?.seq ?? 0) / head);
  }
}

/** The keys whose request to vanish has been carried out, with the time up to which it holds. */
async function erasedKeys(log: EventLog): Promise<Map<string, string>> {
  const erased = new Map<string, string>();
  for await (const [pubkey, upTo] of notesUnder(log, Note.vanished)) erased.set(pubkey, upTo);
  for await (const [pubkey] of notesUnder(log, Note.vanishing)) erased.delete(pubkey);
  return erased;
}

/** An erasure during the copy may have come too late for it, so the backup asks for it again. */
async function* noteLines(log: EventLog, erasedBefore: ReadonlyMap<string, string>): AsyncGenerator<string> {
  for await (const [key, value] of log.notes('')) {
    if (key === Note.adopting || key === Note.restoring || key.startsWith(Note.vanishing)) continue;
    if (key === Note.clockMark || key === Note.clockAccepted || key === Note.accounted) continue;
    yield `${JSON.stringify([key, value])}\n`;
    const pubkey = key.slice(Note.vanished.length);
    if (key.startsWith(Note.vanished) && erasedBefore.get(pubkey) !== value) {
      yield `${JSON.stringify([Note.vanishing + pubkey, value])}\n`;
    }
  }
}

/** Brings blobs into a backup, leaving the whole copies that are there. */
class BlobCopier {
  readonly counts = { copied: 0, damaged: 0, done: 0 };

  constructor(
    private readonly store: BlobStore,
    private readonly directory: BackupDirectory,
    private readonly reporter: Reporter<string>,
  ) {}

  async *lines(): AsyncGenerator<string> {
    const { blobs } = await this.store.totals();
    let group: BlobRecord[] = [];
    for await (const record of this.store.records()) {
      if (group.push(record) < 8 * BLOBS_AT_ONCE) continue;
      yield await this.copyAll(group);
      group = [];
      this.reporter.progress('copying blobs', this.counts.done / blobs);
    }
    yield await this.copyAll(group);
  }

  private async copyAll(records: readonly BlobRecord[]): Promise<string> {
    const lines: string[] = [];
    await forEachAtOnce(records.entries(), BLOBS_AT_ONCE, async ([index, record]) => {
      lines[index] = await this.copy(record);
      this.counts.done++;
    });
    return lines.join('');
  }

  private async copy({ sha256, size, type, uploaded }: BlobRecord): Promise<string> {
    try {
      if (!(await holds(blobPath(this.directory.path, sha256), sha256))) {
        await this.directory.addBlob(sha256, this.store.read(sha256));
        this.counts.copied++;
      }
    } catch (error) {
      if (!(error instanceof BlobFailure && error.problem === 'damaged')) throw error;
      this.counts.damaged++;
      this.reporter.problem(error.message);
      return '';
    }
    return `${JSON.stringify({ sha256, size, type, uploaded, uploaders: await this.store.uploadersOf(sha256) })}\n`;
  }
}

/**
 * Copies events, then notes, then blobs: in this order every copied event finds the deletion, the origin or the
 * module that it had in the store. The new backup replaces the old only after it has been read back.
 */
export async function makeBackup(
  stores: Stores,
  path: string,
  reporter: Reporter<string>,
): Promise<BackupSummary & { newBlobs: number }> {
  const { log } = stores;
  const directory = await BackupDirectory.open(path);
  await refuseOtherStore(stores, directory);
  await directory.begin();
  try {
    const erasedBefore = await erasedKeys(log);
    const copier = new BlobCopier(stores.blobs, directory, reporter);
    const events = await directory.addList('events', eventLines(log, reporter));
    const manifest: Manifest = {
      format: BACKUP_FORMAT,
      created: new Date().toISOString(),
      role: log.role,
      sessionKinds: [...log.sessionKinds],
      events,
      notes: await directory.addList('notes', noteLines(log, erasedBefore)),
      blobs: await directory.addList('blobs', copier.lines()),
      permanentEvents: 0,
      damaged: { events: 0, blobs: copier.counts.damaged },
    };

    const reader = new BackupReader(path, manifest, reporter);
    const blobBytes = await reader.verifyFiles();
    const countPermanent = (read: NostrEvent[]): void => {
      for (const { id, kind } of read) {
        if (retentionOf(kind, log.sessionKinds) !== 'permanent') continue;
        manifest.permanentEvents++;
        manifest.lastPermanentEvent = id;
      }
    };
    await reader.events('verifying', countPermanent, (detail) => {
      manifest.damaged.events++;
      reporter.problem(detail);
    });
    await refuseLoss(manifest, directory);
    await directory.commit(manifest);
    return { ...summaryOf(manifest, blobBytes), newBlobs: copier.counts.copied };
  } finally {
    // What cannot be removed now, a later run removes.
    await directory.tidy().catch(() => {});
  }
}

/** Checks all that `restore` checks, without a store. */
export async function verifyBackup(path: string, reporter: Reporter<string>): Promise<BackupSummary> {
  const manifest = await readManifest(path);
  const reader = new BackupReader(path, manifest, reporter);
  const blobBytes = await reader.verifyFiles();
  await reader.soundEvents('verifying', () => {});
  return summaryOf(manifest, blobBytes);
}
