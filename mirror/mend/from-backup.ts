// How `check --repair` takes back from a backup directory whatever the store lacks.

import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { blobBytesIn, holdsBlob, readableDigestsIn } from '../../blossom/store/embedded/layout.js';
import type { Notary } from '../../relay/receipts/notary.js';
import { NO_QUOTA } from '../../relay/store/event-log.js';
import { Note, readNote } from '../../relay/store/notes.js';
import { checkExpiry } from '../../relay/write/admission.js';
import { type EventWriter, eventWriter } from '../../relay/write/event-writer.js';
import { forEachAtOnce } from '../../shared/at-once.js';
import { unixSeconds } from '../../shared/clock.js';
import { type NostrEvent, tagValue, tagValues } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { retentionOf } from '../../shared/nostr/retention.js';
import type { SignatureCheck } from '../../shared/nostr/signature.js';
import { type BackedUpBlob, BLOBS_AT_ONCE } from '../../storage/backup/reader.js';
import type { BackupRemains } from '../../storage/backup/remains.js';
import { inBatches } from '../../storage/batches.js';
import { runHousekeeping } from '../../storage/import-events.js';
import { authenticate, idOfRecord } from '../../storage/log-walk.js';
import { inSteps } from '../../storage/recovery/account/comparison.js';
import { identityOf } from '../../storage/recovery/account/identity.js';
import { OWN_ADDRESS, orDamage } from '../../storage/recovery/account/lookup.js';
import type { SideFile } from '../../storage/recovery/account/side-file.js';
import { refusalOf } from '../../storage/recovery/refetch.js';
import { KEY_FILE, keyFile } from '../../storage/server-key.js';
import type { Stores } from '../../storage/stores.js';
import { GamePile } from '../second-hand/game-pile.js';
import { notaryOf } from '../store/witness.js';
import type { Outcomes, TakeBack } from './take-back.js';

/** What came back besides the losses on record. */
export interface TakenBack {
  events: number;
  notes: number;
  blobs: number;
}

export class BackupMender {
  readonly taken: TakenBack = { events: 0, notes: 0, blobs: 0 };
  games: Outcomes = new Map();
  /** Any other backup gives only what the store can show that it held. */
  isOwn: boolean = false;
  /** It names another store, so what it holds beyond this one is no sign of a loss. */
  private isForeign: boolean = false;
  private readonly writer: EventWriter;
  /** What the store lacks, and only a receipt can show that it held. */
  private readonly pile: GamePile = new GamePile();
  private readonly notary: Notary;
  private otherEvents: number = 0;

  constructor(
    private readonly stores: Stores,
    private readonly backup: BackupRemains,
    private readonly checkSignature: SignatureCheck,
    private readonly sideFile: SideFile,
    private readonly takeBack: TakeBack | undefined,
  ) {
    this.writer = eventWriter(stores.log, NO_QUOTA);
    this.notary = notaryOf(stores, { checkSignature, eventQuotaBytes: NO_QUOTA.bytes });
  }

  /** In the order of a restore: notes bar deleted events, and a Rule System finds its module. */
  async run(absentModules: ReadonlyMap<string, unknown>): Promise<void> {
    const { log, account } = this.stores;
    const isStated = (await this.backup.statedIdentity()) !== undefined;
    this.isOwn =
      (await this.backup.identity()) === (await identityOf(account)) ||
      (!isStated && (await this.hasOurKey()));
    this.isForeign = isStated && !this.isOwn;
    const isWanted = (sha256: string): boolean => this.isOwn || absentModules.has(sha256);
    if (this.isOwn) await this.takeNotes();
    await forEachAtOnce(this.backup.blobs(), BLOBS_AT_ONCE, (blob) => this.takeBlob(blob, isWanted));
    // A file proves itself, also if its line in the list is damaged, or was when the backup was last made.
    await forEachAtOnce(readableDigestsIn(this.backup.path), BLOBS_AT_ONCE, async (sha256) => {
      if (this.backup.damage.length > 0 || account.losses.ofBlob(sha256))
        await this.takeBlob({ sha256 }, isWanted);
    });
    await inBatches(
      this.backup.eventLines(),
      (line) => line.length,
      async (lines) => {
        const read = await Promise.all(lines.map((line) => this.takeEvent(line)));
        const unproven = await this.keepReceipts(read.filter((event) => event !== undefined));
        await this.setAside(unproven.filter((event) => !this.pile.add(event)));
      },
    );
    await this.takeGames();
    if (this.taken.notes > 0) await runHousekeeping(log);
    if (this.isOwn) await this.closeGaps();
  }

  private async takeGames(): Promise<void> {
    const { log } = this.stores;
    this.games = (await this.takeBack?.fromPile(this.pile)) ?? this.games;
    for await (const events of inSteps(this.pile.events)) {
      const held = await Promise.all(events.map(({ id }) => log.has(id)));
      for (const rules of events.filter(({ kind }, at) => held[at] && kind === Kind.ruleSystem))
        await this.takeBlob({ sha256: tagValue(rules, 'x') as string }, () => true);
      this.otherEvents += events.filter(({ kind }, at) => held[at] && kind === Kind.receipt).length;
      await this.setAside(await this.keepReceipts(events.filter((_, at) => !held[at])));
    }
  }

  /** Events prove nothing, since anyone may copy them. A secret does. */
  private async hasOurKey(): Promise<boolean> {
    const places = [this.stores.key, keyFile(join(this.backup.path, KEY_FILE))];
    const [ours, theirs] = await Promise.all(places.map((place) => orDamage(place.read())));
    const isSameRole = this.backup.manifest?.role === this.stores.log.role;
    return (
      isSameRole &&
      ours instanceof Uint8Array &&
      theirs instanceof Uint8Array &&
      Buffer.compare(ours, theirs) === 0
    );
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

  private async takeBlob(
    { sha256, type, uploaded, uploaders }: Partial<BackedUpBlob> & { sha256: string },
    isWanted: (sha256: string) => boolean,
  ): Promise<void> {
    const { blobs, account } = this.stores;
    const isListed = account.losses.ofBlob(sha256) !== undefined;
    if (!isListed && (!isWanted(sha256) || (await blobs.stat(sha256)))) return;
    if (!(await holdsBlob(this.backup.path, sha256))) return;
    // Who uploaded it to another store is not this one's to list.
    const record = this.isForeign ? {} : { knownType: type, uploaded, uploaders };
    const put = blobs.put(blobBytesIn(this.backup.path, sha256), { sha256, ...record });
    if ((await refusalOf(put)) === undefined && !isListed) this.taken.blobs++;
  }

  /** A receipt for a longer game would make the part that the store holds look damaged. Gives what is left. */
  private async keepReceipts(events: readonly NostrEvent[]): Promise<NostrEvent[]> {
    const kept = await Promise.all(
      events.map(
        (event) => this.isOwn && event.kind === Kind.receipt && this.notary.keep(event, OWN_ADDRESS),
      ),
    );
    for (const event of events.filter((_, at) => kept[at])) {
      // One that the store has outgrown is true too, and is not stored.
      if (!(await this.stores.log.has(event.id))) continue;
      this.taken.events++;
      this.otherEvents++;
    }
    return events.filter((_, at) => !kept[at]);
  }

  private async setAside(events: readonly NostrEvent[]): Promise<void> {
    if (!this.isForeign) await this.sideFile.add(...events.filter(({ kind }) => kind !== Kind.receipt));
  }

  /** Gives the event if the store lacks it, and cannot show that it held it. */
  private async takeEvent(line: string): Promise<NostrEvent | undefined> {
    const { log, account } = this.stores;
    const id = idOfRecord(line);
    if (id === undefined || (!account.losses.lists(id) && (await log.has(id)))) return undefined;
    const event = await authenticate(line, this.checkSignature);
    if (typeof event === 'string') return undefined;
    const isPermanent = retentionOf(event.kind, log.sessionKinds) === 'permanent';
    if (await account.losses.takeBack(event, () => true)) return undefined;
    if (log.sessionKinds.has(event.kind) || event.kind === Kind.receipt || (isPermanent && !this.isOwn)) {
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
