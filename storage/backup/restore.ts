// Fills an empty store from a backup.

import { join } from 'node:path';
import type { BlobStore } from '../../blossom/store/blob-store.js';
import { blobBytesIn } from '../../blossom/store/embedded/layout.js';
import { type LogReader, type LogWriter, NO_QUOTA } from '../../relay/store/event-log.js';
import { Note, readNote, writeNote } from '../../relay/store/notes.js';
import { noteArrival } from '../../relay/timer/move.js';
import { type Move, noteBreak } from '../../relay/timer/record.js';
import { eventWriter } from '../../relay/write/event-writer.js';
import { forEachAtOnce } from '../../shared/at-once.js';
import { Failure } from '../../shared/failure.js';
import { parseJson } from '../../shared/json.js';
import { parseEvent } from '../../shared/nostr/event.js';
import { isEphemeral } from '../../shared/nostr/kinds.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import { counted } from '../../shared/printable.js';
import { inBatches } from '../batches.js';
import { runHousekeeping } from '../import-events.js';
import { isPermanentRecord } from '../log-walk.js';
import { entryFor } from '../recovery/account/entry.js';
import { keepIdentity } from '../recovery/account/identity.js';
import type { Reporter } from '../reporter.js';
import { KEY_FILE, keyFile } from '../server-key.js';
import { closing, openStores, type StoreLocation, type Stores } from '../stores.js';
import { type BackupSummary, summaryOf } from './backup.js';
import { LOSS_NOTE, lossInNote } from './loss-notes.js';
import { checksumOf, identityOfList, readManifest } from './manifest.js';
import { pauseUntilOf, readTicket, spendTicket } from './move.js';
import { BackupReader, BLOBS_AT_ONCE, linesIn } from './reader.js';

const MOVE_NOTES: readonly string[] = [Note.moved, Note.ticket];

async function refuseFilled({ log, blobs }: Stores, backupName: string): Promise<void> {
  const unfinished = await readNote(log, Note.restoring);
  if (unfinished === backupName) return;
  if (unfinished !== undefined) {
    throw new Failure('usage', 'this store holds part of another backup; restore into an empty one');
  }
  const { events } = await log.usage();
  const held = (await blobs.totals()).blobs;
  if (events === 0 && held === 0) return;
  const contents = `${counted(events, 'event')} and ${counted(held, 'blob')}`;
  throw new Failure('usage', `restore needs an empty store, and this one holds ${contents}`);
}

/** Opening a store to fill it declares session kinds and binds a bucket for ever, so it is first seen as it is. */
async function lookFirst(location: StoreLocation, backupName: string): Promise<void> {
  const look = (blobs: string | undefined): Promise<Stores> =>
    openStores({ ...location, blobs, mustExist: true, readOnly: true, restoring: true });
  // If there is none yet, there is nothing to protect; any other fault comes again when it is opened.
  const stores = await look(location.blobs)
    .catch(() => look(undefined))
    .catch(() => undefined);
  if (stores) await closing(stores, () => refuseFilled(stores, backupName));
}

async function restoreBlobs(
  blobs: BlobStore,
  backup: BackupReader,
  reporter: Reporter<string>,
): Promise<void> {
  let done = 0;
  await forEachAtOnce(backup.blobs(), BLOBS_AT_ONCE, async ({ sha256, type, uploaded, uploaders }) => {
    await blobs.put(blobBytesIn(backup.directory, sha256), { sha256, knownType: type, uploaded, uploaders });
    if ((await blobs.audit(sha256)) !== 'whole') {
      throw new Failure('unavailable', `the blob store did not keep blob ${sha256} as it was written`);
    }
    reporter.progress('restoring blobs', ++done / backup.manifest.blobs.lines);
  });
}

/**
 * Replays the log, so the store's own rules drop what was replaced or deleted while the backup was made.
 * No work, size or quota is asked of an event: the store that held it may have asked for less.
 */
async function restoreEvents(log: LogReader & LogWriter, backup: BackupReader): Promise<void> {
  const writer = eventWriter(log, NO_QUOTA);
  await backup.soundEvents('restoring', async (events) => {
    const stored = events.filter(({ kind }) => !isEphemeral(kind));
    await Promise.all(stored.map((event) => writer.add({ event, json: JSON.stringify(event) })));
  });
}

/** A backup of release 0.1.0 may hold a damaged event as it was. What it still shows tells which game lacks it. */
async function recordDamagedLines(
  { log, account }: Stores,
  { directory, manifest }: BackupReader,
): Promise<void> {
  let unnamed = manifest.damaged.events;
  for await (const line of unnamed > 0 ? linesIn(directory, manifest.events.file) : []) {
    const event = isPermanentRecord(line, log.sessionKinds) && parseEvent(parseJson(line));
    if (!event || event instanceof Refusal || (await log.has(event.id))) continue;
    account.losses.add([entryFor(event, 0)]);
    unnamed--;
  }
  account.recordGap(unnamed, await log.head());
}

async function restoreLosses(stores: Stores, backup: BackupReader): Promise<void> {
  const { account } = stores;
  await recordDamagedLines(stores, backup);
  for await (const [key] of backup.notes()) {
    const loss = lossInNote(key);
    if (loss) account.losses.set(loss, loss.state);
  }
  await account.mustSave();
}

/** A store that has moved away has one successor. Any other restore of it takes the operator's word. */
async function ticketOf(backup: BackupReader, soleTimer?: boolean): Promise<Move | undefined> {
  const ticket = await readTicket(backup.directory, backup.manifest);
  if (ticket || soleTimer) return ticket;
  for await (const [key] of backup.notes()) {
    if (key !== Note.moved) continue;
    throw new Failure(
      'usage',
      'this backup is of a store that has moved away, and the move\'s ticket is spent, over an hour old, or not in a directory that can be written to. If "rulekeep move" was cut short, run it again. Another machine may be timing its games. If none is, add --sole-timer; games under way then have a break',
    );
  }
  return undefined;
}

/** Fills an empty store. Until this resolves the store is marked, and only the same restore opens it. */
export async function restoreBackup(
  path: string,
  location: StoreLocation,
  reporter: Reporter<string>,
  { soleTimer }: { soleTimer?: boolean } = {},
): Promise<BackupSummary & { pauseUntil?: string; hasKey: boolean }> {
  const manifest = await readManifest(path);
  const backupName = checksumOf(manifest);
  await lookFirst(location, backupName);
  const backup = new BackupReader(path, manifest, reporter);
  const blobBytes = await backup.verifyFiles();

  const serverKey = await keyFile(join(path, KEY_FILE)).read();
  const move = await ticketOf(backup, soleTimer);
  if (move && !serverKey && !soleTimer)
    throw new Failure('usage', `the move's backup lacks its ${KEY_FILE}; copy the whole directory`);
  const { role, sessionKinds } = manifest;
  return closing(await openStores({ ...location, role, sessionKinds, restoring: true }), async (stores) => {
    const { log, blobs } = stores;
    await refuseFilled(stores, backupName);
    await writeNote(log, Note.restoring, backupName);
    await stores.account.beginAnew();
    await keepIdentity(stores.account, manifest.identity ?? identityOfList(manifest.events.file));
    // Notes bar deleted events, and a subscriber that sees a Rule System can fetch its module.
    await inBatches(
      backup.notes(),
      ([key, value]) => key.length + value.length,
      (notes) =>
        log.setNotes(
          new Map(notes.filter(([key]) => !key.startsWith(LOSS_NOTE) && !MOVE_NOTES.includes(key))),
        ),
    );
    await restoreBlobs(blobs, backup, reporter);
    await restoreEvents(log, backup);
    await runHousekeeping(log);
    await restoreLosses(stores, backup);
    if (move) await spendTicket(path);
    if (serverKey) await stores.key.write(serverKey, true);
    await noteBreak(log);
    if (move) await noteArrival(log, stores.place, move);
    await writeNote(log, Note.restoring, undefined);
    const { events } = await log.usage();
    return { ...summaryOf(manifest, blobBytes), events, pauseUntil: pauseUntilOf(move), hasKey: !!serverKey };
  });
}
