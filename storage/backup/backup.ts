// Makes a backup or brings one up to date, and verifies one.

import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { SignaturePool } from '../../relay/signatures/pool.js';
import type { LogNotes } from '../../relay/store/event-log.js';
import { Note, notesUnder } from '../../relay/store/notes.js';
import { notesForCopy } from '../../relay/timer/record.js';
import { Failure } from '../../shared/failure.js';
import { beginHandover, ownerServed } from '../ownership.js';
import type { Account } from '../recovery/account/account.js';
import { identityOf } from '../recovery/account/identity.js';
import { describeLoss, type RecordedLoss } from '../recovery/account/loss-record.js';
import type { Reporter } from '../reporter.js';
import { KEY_FILE, keyFile } from '../server-key.js';
import type { Stores } from '../stores.js';
import { BlobCopier } from './blob-copier.js';
import { BackupDirectory, isBackupEntry } from './directory.js';
import { EventCopier, notThisStore } from './event-copier.js';
import { noteOfLoss } from './loss-notes.js';
import { BACKUP_FORMAT, type Manifest, readManifest } from './manifest.js';
import { BackupReader } from './reader.js';
import { BackupRemains } from './remains.js';

/** What a backup holds. */
export interface BackupSummary {
  created: string;
  events: number;
  notes: number;
  blobs: number;
  blobBytes: number;
  /** What the store had lost already, and the backup lacks too. */
  damaged: Manifest['damaged'];
}

export interface MadeBackup extends BackupSummary {
  newBlobs: number;
  /** What the store lacks, and was carried over from the earlier backup. */
  kept: { events: number; blobs: number };
  /** The store's losses that nobody has mended or accepted. */
  openLosses: number;
  account: Pick<Account, 'state'>;
}

/** They are about this machine, or about work that is under way. */
const UNCOPIED_NOTES: readonly string[] = [
  Note.adopting,
  Note.restoring,
  Note.accounted,
  Note.clockMark,
  Note.clockAccepted,
  Note.history,
  Note.timer,
  Note.serverKey,
];
const UNCOPIED_STARTS: readonly string[] = [Note.vanishing, Note.roll, Note.backedUp];

export function summaryOf(
  { created, events, notes, blobs, damaged, lostEvents = 0 }: Manifest,
  blobBytes: number,
): BackupSummary {
  return {
    created,
    events: events.lines - damaged.events,
    notes: notes.lines,
    blobs: blobs.lines,
    blobBytes,
    damaged: { events: damaged.events + lostEvents, blobs: damaged.blobs },
  };
}

/** The keys whose request to vanish has been carried out, with the time up to which it holds. */
async function erasedKeys(log: LogNotes): Promise<Map<string, string>> {
  const erased = new Map<string, string>();
  for await (const [pubkey, upTo] of notesUnder(log, Note.vanished)) erased.set(pubkey, upTo);
  for await (const [pubkey] of notesUnder(log, Note.vanishing)) erased.delete(pubkey);
  return erased;
}

/** An erasure during the copy may have come too late for it, so the backup asks for it again. */
async function* noteLines(
  sources: (AsyncIterable<[string, string]> | [string, string][])[],
  ownNotes: [string, string][],
  erasedBefore: ReadonlyMap<string, string>,
): AsyncGenerator<string> {
  for (const note of ownNotes) yield `${JSON.stringify(note)}\n`;
  for (const notes of sources) {
    for await (const [key, value] of notes) {
      if (UNCOPIED_NOTES.includes(key) || UNCOPIED_STARTS.some((start) => key.startsWith(start))) continue;
      yield `${JSON.stringify([key, value])}\n`;
      const pubkey = key.slice(Note.vanished.length);
      if (key.startsWith(Note.vanished) && erasedBefore.get(pubkey) !== value) {
        yield `${JSON.stringify([Note.vanishing + pubkey, value])}\n`;
      }
    }
  }
}

/** One run. It reads the earlier backup beside the store, so that it drops nothing which the store has lost. */
class BackupRun {
  private readonly events: EventCopier;
  private readonly blobs: BlobCopier;

  constructor(
    private readonly stores: Stores,
    private readonly directory: BackupDirectory,
    private readonly earlier: BackupRemains,
    signatures: SignaturePool,
    private readonly reporter: Reporter<string>,
  ) {
    this.events = new EventCopier(stores, earlier, signatures.check, reporter);
    this.blobs = new BlobCopier(stores, directory, earlier, reporter);
  }

  async run(): Promise<MadeBackup> {
    const { directory, reporter } = this;
    const { account } = this.stores;
    const manifest = await this.writeLists();
    const open = account.losses.open();
    for (const loss of open) reporter.problem(`in the store, ${describeLoss(loss)}`);
    const unlisted = [...this.blobs.kept].filter((digest) => !account.losses.ofBlob(digest));
    for (const digest of unlisted) reporter.problem(`the store lacks blob ${digest}`);
    const blobBytes = await new BackupReader(directory.path, manifest, reporter).verifyFiles();
    this.refuseFewer(manifest);
    await directory.commit(manifest);
    return {
      ...summaryOf(manifest, blobBytes),
      newBlobs: this.blobs.copied,
      kept: { events: this.events.kept.size, blobs: this.blobs.kept.size },
      openLosses: open.length + unlisted.length,
      account: { state: account.state },
    };
  }

  /** Events first, so that each finds the module, the deletion and the origin that it had in the store. */
  private async writeLists(): Promise<Manifest> {
    const { directory, earlier } = this;
    const { log } = this.stores;
    const created = new Date().toISOString();
    const [head, usage, erasedBefore] = [await log.head(), await log.usage(), await erasedKeys(log)];
    const timerNotes = await notesForCopy(log);
    const events = await directory.addList('events', this.events.lines());
    if (head === 0 && events.lines === 0 && earlier.manifest?.events.lines)
      throw notThisStore(directory.path);
    const blobs = await directory.addList('blobs', this.blobs.lines());
    const lacking = await this.lackingHereToo();
    const carried = this.events.keepsAll ? earlier.notesLackingIn(log) : [];
    const notes = noteLines([log.notes(''), carried, lacking.map(noteOfLoss)], timerNotes, erasedBefore);
    const lost = { events: 0, blobs: 0 };
    for (const loss of lacking.filter(({ state }) => state === 'lost')) {
      lost[loss.what === 'blob' ? 'blobs' : 'events'] += loss.what === 'gap' ? loss.count : 1;
    }
    return {
      format: BACKUP_FORMAT,
      created,
      identity: await identityOf(this.stores.account),
      role: log.role,
      sessionKinds: [...log.sessionKinds],
      events,
      notes: await directory.addList('notes', notes),
      blobs,
      permanentEvents: this.events.permanentEvents,
      lastPermanentEvent: this.events.lastPermanentEvent ?? earlier.manifest?.lastPermanentEvent,
      damaged: { events: 0, blobs: lost.blobs },
      lostEvents: lost.events,
      head: this.events.copied >= usage.events ? head : undefined,
    };
  }

  /** The store's losses that the earlier backup did not make good. */
  private async lackingHereToo(): Promise<RecordedLoss[]> {
    const isHere = async (loss: RecordedLoss): Promise<boolean> => {
      if (loss.what === 'gap') return this.earlier.covers(loss);
      if (loss.what === 'blob') return this.blobs.kept.has(loss.id);
      return this.events.kept.has(loss.id) || this.events.wasCopied(loss);
    };
    const lacking: RecordedLoss[] = [];
    for (const loss of this.stores.account.losses.all()) if (!(await isHere(loss))) lacking.push(loss);
    return lacking;
  }

  /** The last guard, for a store whose index still names events that it did not give. */
  private refuseFewer({ permanentEvents }: Manifest): void {
    const { manifest, damage, path } = this.earlier;
    if (!manifest || damage.length > 0 || permanentEvents >= manifest.permanentEvents) return;
    const problem = `the store has lost events that the backup in ${path} may hold`;
    throw new Failure('failed', `${problem}, so that is left as it is; run "rulekeep check"`);
  }
}

/** The new backup replaces the old in one step, after it has been read back. */
export async function makeBackup(
  stores: Stores,
  path: string,
  reporter: Reporter<string>,
  { withKey }: { withKey?: boolean } = {},
): Promise<MadeBackup> {
  const serverKey = withKey ? await stores.key.read() : undefined;
  if (withKey && !serverKey)
    throw new Failure('usage', 'this store has no key yet; its server makes one when it starts');
  const directory = await BackupDirectory.open(path);
  const earlier = await BackupRemains.open(path);
  const madeFrom = earlier.manifest?.identity;
  if (madeFrom && madeFrom !== (await identityOf(stores.account)))
    throw new Failure(
      'usage',
      `the backup in ${path} is another store's, so it is left as it is; name another directory`,
    );
  for (const detail of earlier.damage) reporter.problem(`${detail}; it is written anew`);
  await directory.begin();
  const handover = beginHandover(path, isBackupEntry, ownerServed(path));
  const signatures = new SignaturePool();
  try {
    const made = await new BackupRun(stores, directory, earlier, signatures, reporter).run();
    const keyPath = join(path, KEY_FILE);
    await (serverKey ? keyFile(keyPath).write(serverKey, true) : rm(keyPath, { force: true }));
    return made;
  } finally {
    await signatures.close();
    // What cannot be removed now, a later run removes.
    await directory.tidy().catch(() => {});
    handover.end();
  }
}

/** Checks all that `restore` checks, without a store. */
export async function verifyBackup(path: string, reporter: Reporter<string>): Promise<BackupSummary> {
  const manifest = await readManifest(path);
  await keyFile(join(path, KEY_FILE)).read();
  const reader = new BackupReader(path, manifest, reporter);
  const blobBytes = await reader.verifyFiles();
  await reader.soundEvents('verifying', () => {});
  return summaryOf(manifest, blobBytes);
}
