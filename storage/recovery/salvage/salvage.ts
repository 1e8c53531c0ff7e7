// Fills a new store with all that still verifies in the files of a damaged one, which are only ever read.

import { existsSync } from 'node:fs';
import { copyFile, readdir, realpath } from 'node:fs/promises';
import { devNull } from 'node:os';
import { basename, dirname, join, resolve, sep } from 'node:path';
import { syncDirectory, syncFile } from '../../../disk/durable-files.js';
import type { LogOptions } from '../../../relay/store/event-log.js';
import { Note, writeNote } from '../../../relay/store/notes.js';
import { noteBreak } from '../../../relay/timer/record.js';
import { codeOf, Failure } from '../../../shared/failure.js';
import { counted } from '../../../shared/printable.js';
import { fileFault, unless } from '../../../shared/system-errors.js';
import { inBatches } from '../../batches.js';
import { prepareDataDirectory, refuseUrl } from '../../data-directory.js';
import { runHousekeeping } from '../../import-events.js';
import { giveTo, makePrivate, ownerServed } from '../../ownership.js';
import type { Reporter } from '../../reporter.js';
import { closing, openStores, SALVAGING, type Stores } from '../../stores.js';
import { keepIdentity, recalledIdentity } from '../account/identity.js';
import { describeLoss, type LossCounts } from '../account/loss-record.js';
import { DiskShelf, readEntries, readMark, recalledSettings, type Shelf } from '../account/shelf.js';
import { SideFile } from '../account/side-file.js';
import { BLOB_INDEX_FILE, EVENT_FILE } from '../pages/damage.js';
import { PageFile } from '../pages/page-file.js';
import { salvageBlobs } from './blobs.js';
import { EventSalvage } from './events.js';
import { recordLosses } from './losses.js';
import { eraseAgain, readMeta, salvageNotes, showsOrigins } from './notes.js';
import { OldTables } from './old-tables.js';

export interface SalvageResult {
  events: number;
  blobs: number;
  blobBytes: number;
  /** Game events in the side file. */
  setAside: number;
  /** `otherEvents` is the most that can be gone beside the permanent ones that are named. */
  lost: LossCounts & { notes: number };
  /** False if the old files no longer tell what they held, so that more may be lost. */
  isCounted: boolean;
}

/** The real path that a directory has, or will have once it is made. */
async function placeOf(path: string): Promise<string> {
  return (
    (await unless('ENOENT', realpath(path))) ?? join(await placeOf(dirname(resolve(path))), basename(path))
  );
}

async function checkDirectories(damaged: string, data: string): Promise<void> {
  refuseUrl(data);
  if (!['events', 'blobs', 'account'].some((name) => existsSync(join(damaged, name))))
    throw new Failure(
      'usage',
      `there is no store in ${damaged}; name the data directory, which holds events/`,
    );
  const names = await unless('ENOENT', readdir(data)).catch((error: unknown) => {
    throw new Failure('usage', `cannot write to ${data}: ${fileFault(error, { ENOTDIR: 'it is a file' })}`);
  });
  if (`${await placeOf(data)}${sep}`.startsWith(`${await placeOf(damaged)}${sep}`))
    throw new Failure('usage', `--data must lie outside ${damaged}, which salvage leaves as it is`);
  if (names?.some((name) => name !== 'lost+found'))
    throw new Failure('usage', `salvage needs a new or an empty directory, and ${data} holds files`);
}

/** A file that is gone reads as an empty one. */
function openFile(path: string): PageFile {
  try {
    return new PageFile(path);
  } catch (error) {
    if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ENOTDIR') return new PageFile(devNull);
    throw new Failure('unavailable', `cannot read ${path}: ${fileFault(error)}`);
  }
}

class Salvage {
  private readonly shelf: Shelf;

  constructor(
    private readonly damaged: string,
    private readonly data: string,
    private readonly tables: OldTables,
    private readonly blobIndex: PageFile,
    private readonly reporter: Reporter<string>,
  ) {
    this.shelf = new DiskShelf(join(damaged, 'account'));
  }

  async run(given: LogOptions): Promise<SalvageResult> {
    const { settings, head } = readMeta(this.tables);
    const options = await this.settle(settings, given);
    await prepareDataDirectory(this.data);
    const owner = ownerServed(this.data, this.damaged, join(this.damaged, 'events'));
    if (owner) giveTo(owner, this.data);
    makePrivate(this.data);
    const opened = await openStores({ ...options, data: this.data, restoring: true });
    return closing(opened, async (stores) => {
      await writeNote(stores.log, Note.restoring, SALVAGING);
      await stores.account.beginAnew();
      const result = await this.fill(stores, head);
      await stores.account.mustSave();
      // What is known to be lost is on the record of losses, and becomes a break if it is given up.
      await noteBreak(stores.log, result.isCounted ? undefined : 0);
      await writeNote(stores.log, Note.restoring, undefined);
      return result;
    });
  }

  /** The account has checksums, and format 1 has none. The flags only stand in for what is lost. */
  private async settle(stored: LogOptions | undefined, given: LogOptions): Promise<LogOptions> {
    const recalled = await recalledSettings(this.shelf);
    const sessionKinds = [recalled, stored, given].flatMap((source) => source?.sessionKinds ?? []);
    const known = recalled.role ?? stored?.role;
    if (known && given.role && known !== given.role)
      throw new Failure('usage', `the store in ${this.damaged} has the ${known} role, which salvage keeps`);
    const role = known ?? given.role ?? (showsOrigins(this.tables) ? 'archive' : 'timing');
    if (!known && !given.role) {
      const advice = 'if that is wrong, salvage again with --role and --session-kinds';
      this.reporter.problem(`the settings are lost, so the new store has the ${role} role; ${advice}`);
    }
    return { role, sessionKinds };
  }

  private async fill(stores: Stores, head: number | undefined): Promise<SalvageResult> {
    const { log, blobs, account } = stores;
    const { tables, shelf, reporter } = this;
    const state = (): string => JSON.stringify(tables.file.snapshots());
    const before = state();
    const sideFile = new SideFile(this.data);
    await this.copyFiles(basename(sideFile.path));
    // Notes come first, since they bar deleted events.
    const notes = await salvageNotes(tables, log);
    await keepIdentity(account, await recalledIdentity(shelf));
    const events = new EventSalvage(tables, log, reporter);
    await events.run();
    await this.takeListed(events);
    await inBatches(
      events.unproven.values(),
      ({ content }) => content.length,
      (batch) => sideFile.add(...batch),
    );
    const { named, count } = await events.losses(head);
    const lostBlobs = await salvageBlobs(join(this.damaged, 'blobs'), this.blobIndex, blobs, reporter);
    await recordLosses(stores, { tables, shelf, head, named, count, blobs: lostBlobs });
    await eraseAgain(log);
    await runHousekeeping(log);

    for (const loss of account.losses.open()) reporter.problem(describeLoss(loss));
    for (const { id, kind } of named)
      if (!account.losses.lists(id)) reporter.problem(`event ${id} of kind ${kind} is lost or damaged`);
    const doubts = [
      (count === undefined || notes.lost === undefined) &&
        'the event file no longer tells how much it held, so more may be lost than is listed',
      notes.hadAccount &&
        !(await readMark(shelf)) &&
        'the account is gone or damaged, so an earlier loss may not be seen',
      notes.wasRestoring && 'the old store was only partly filled',
      state() !== before && 'the old store was written to meanwhile; stop its server, and salvage again',
    ].filter((doubt) => doubt !== false);
    for (const doubt of doubts) reporter.problem(doubt);
    if (notes.lost || notes.old) {
      const [lost, old] = [counted(notes.lost ?? 0, 'note'), counted(notes.old)];
      reporter.problem(
        `of the deletions, moderation lists and origins, ${lost} could not be read and ${old} came from freed pages; look over the lists`,
      );
    }
    const totals = await blobs.totals();
    return {
      events: (await log.usage()).events,
      blobs: totals.blobs,
      blobBytes: totals.bytes,
      setAside: sideFile.count,
      lost: { ...account.losses.counts(), notes: notes.lost ?? 0 },
      isCounted: doubts.length === 0,
    };
  }

  /** The old account, too, can show that the store held a game event. */
  private async takeListed(events: EventSalvage): Promise<void> {
    for await (const entry of events.unproven.size > 0 ? readEntries(this.shelf, 'entries') : []) {
      const event = entry.what === 'event' && events.unproven.get(entry.id);
      if (event && events.unproven.delete(event.id)) await events.store([event]);
    }
  }

  /** Keys, and what was set aside earlier. */
  private async copyFiles(sideFile: string): Promise<void> {
    for (const name of await readdir(this.damaged)) {
      if (name !== sideFile && !name.endsWith('.key')) continue;
      await copyFile(join(this.damaged, name), join(this.data, name))
        .then(() => syncFile(join(this.data, name)))
        .catch((error: unknown) => this.reporter.problem(`cannot copy ${name}: ${fileFault(error)}`));
    }
    await syncDirectory(this.data);
  }
}

/** Until this resolves the new store is marked, and nothing opens it. */
export async function salvageStore(
  damaged: string,
  { data, role, sessionKinds }: LogOptions & { data: string },
  reporter: Reporter<string>,
): Promise<SalvageResult> {
  await checkDirectories(damaged, data);
  const [eventFile, blobIndex] = [
    openFile(join(damaged, EVENT_FILE)),
    openFile(join(damaged, BLOB_INDEX_FILE)),
  ];
  try {
    return await new Salvage(damaged, data, new OldTables(eventFile), blobIndex, reporter).run({
      role,
      sessionKinds,
    });
  } finally {
    eventFile.close();
    blobIndex.close();
  }
}
