// How `check --repair` takes back from a backup directory whatever the store lacks.

import { randomUUID } from 'node:crypto';
import { NO_QUOTA } from '../../relay/store/event-log.js';
import { Note, readNote } from '../../relay/store/notes.js';
import { checkExpiry } from '../../relay/write/admission.js';
import { type EventWriter, eventWriter } from '../../relay/write/event-writer.js';
import { forEachAtOnce } from '../../shared/at-once.js';
import { unixSeconds } from '../../shared/clock.js';
import { type NostrEvent, tagValues } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { retentionOf } from '../../shared/nostr/retention.js';
import type { SignatureCheck } from '../../shared/nostr/signature.js';
import type { SideFile } from '../account/side-file.js';
import { blobPath } from '../backup/manifest.js';
import { type BackedUpBlob, BLOBS_AT_ONCE, bytesIn, digestsIn, holds } from '../backup/reader.js';
import type { BackupRemains } from '../backup/remains.js';
import { inBatches } from '../batches.js';
import { runHousekeeping } from '../import-events.js';
import { authenticate, idOfRecord } from '../log-walk.js';
import type { Stores } from '../stores.js';
import { refusalOf } from './refetch.js';

/** What came back besides the losses on record. */
export interface TakenBack {
  events: number;
  notes: number;
  blobs: number;
}

export class BackupMender {
  readonly taken: TakenBack = { events: 0, notes: 0, blobs: 0 };
  private readonly writer: EventWriter;
  /** A backup of another store, or of a later time, gives only what the store can show that it held. */
  private isOwn: boolean = false;
  private otherEvents: number = 0;

  constructor(
    private readonly stores: Stores,
    private readonly backup: BackupRemains,
    private readonly checkSignature: SignatureCheck,
    private readonly sideFile: SideFile,
  ) {
    this.writer = eventWriter(stores.log, NO_QUOTA);
  }

  /** In the order of a restore: notes bar deleted events, and a Rule System finds its module. */
  async run(): Promise<void> {
    const { log, account } = this.stores;
    const { lastPermanentEvent: witness, role = log.role } = this.backup.manifest ?? {};
    // An archive holds the same games as its source, and has moderation lists of its own.
    this.isOwn =
      role === log.role &&
      (witness === undefined || account.losses.lists(witness) || (await log.has(witness)));
    if (this.isOwn) await this.takeNotes();
    await forEachAtOnce(this.backup.blobs(), BLOBS_AT_ONCE, (blob) => this.takeBlob(blob));
    // A file proves itself, also if its line in the list is damaged, or was when the backup was last made.
    await forEachAtOnce(digestsIn(this.backup.path), BLOBS_AT_ONCE, async (sha256) => {
      if (this.backup.damage.length > 0 || account.losses.ofBlob(sha256)) await this.takeBlob({ sha256 });
    });
    await inBatches(
      this.backup.eventLines(),
      (line) => line.length,
      async (lines) => {
        const foreign = await Promise.all(lines.map((line) => this.takeEvent(line)));
        await this.sideFile.add(...foreign.filter((event) => event !== undefined));
      },
    );
    if (this.taken.notes > 0) await runHousekeeping(log);
    if (this.isOwn) await this.closeGaps();
  }

  private async takeNotes(): Promise<void> {
    const { log } = this.stores;
    await inBatches(
      this.backup.notesLackingIn(log),
      ([key, value]) => key.length + value.length,
      async (batch) => {
        const notes = new Map(batch);
        for (const [key, value] of batch) {
          if (key.startsWith(Note.vanished))
            notes.set(Note.vanishing + key.slice(Note.vanished.length), value);
          if (key.startsWith(Note.moderationList)) notes.set(Note.moderationVersion, randomUUID());
        }
        await log.setNotes(notes);
        this.taken.notes += batch.length;
      },
    );
  }

  private async takeBlob({
    sha256,
    type,
    uploaded,
    uploaders,
  }: Partial<BackedUpBlob> & { sha256: string }): Promise<void> {
    const { blobs, account } = this.stores;
    const isListed = account.losses.ofBlob(sha256) !== undefined;
    if (!isListed && (!this.isOwn || (await blobs.stat(sha256)))) return;
    const path = blobPath(this.backup.path, sha256);
    if (!(await holds(path, sha256))) return;
    const put = blobs.put(bytesIn(path), { sha256, knownType: type, uploaded, uploaders });
    if ((await refusalOf(put)) === undefined && !isListed) this.taken.blobs++;
  }

  /** Gives the event if it belongs in the side file. */
  private async takeEvent(line: string): Promise<NostrEvent | undefined> {
    const { log, account } = this.stores;
    const id = idOfRecord(line);
    if (id === undefined || (!account.losses.lists(id) && (await log.has(id)))) return undefined;
    const event = await authenticate(line, this.checkSignature);
    if (typeof event === 'string') return undefined;
    const isPermanent = retentionOf(event.kind, log.sessionKinds) === 'permanent';
    if (await account.losses.takeBack(event, () => true)) return undefined;
    if (log.sessionKinds.has(event.kind) || (isPermanent && !this.isOwn)) {
      return (await log.has(id)) ? undefined : event;
    }
    if (!this.isOwn || (await this.wasErased(event))) return undefined;
    if ((await this.writer.add({ event, json: JSON.stringify(event) })) !== 'stored') return undefined;
    this.taken.events++;
    if (!isPermanent) this.otherEvents++;
    return undefined;
  }

  /** What housekeeping removes, and no write rule bars. */
  private async wasErased(event: NostrEvent): Promise<boolean> {
    const { log } = this.stores;
    if (checkExpiry(event, log.sessionKinds, unixSeconds())) return true;
    for (const recipient of event.kind === Kind.giftWrap ? tagValues(event, 'p') : []) {
      if (event.created_at <= Number(await readNote(log, Note.vanished + recipient))) return true;
    }
    return false;
  }

  /** A gap is closed by as many events as it took, or by a whole backup that reaches as far as it did. */
  private async closeGaps(): Promise<void> {
    const { losses } = this.stores.account;
    for (const loss of losses.open()) {
      if (loss.what !== 'gap' || (this.otherEvents < loss.count && !(await this.backup.covers(loss))))
        continue;
      this.otherEvents -= loss.count;
      losses.set(loss, 'held');
    }
  }
}
