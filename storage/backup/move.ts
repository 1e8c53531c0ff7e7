// Moves a timing store: a last backup with the key, and a ticket that lets one restore go on where it has ended.

import { access, constants, readFile, unlink } from 'node:fs/promises';
import { join } from 'node:path';
import * as v from 'valibot';
import { replaceFile, syncDirectory } from '../../disk/durable-files.js';
import { Note, readNote } from '../../relay/store/notes.js';
import { endTiming, hasMovedAway } from '../../relay/timer/move.js';
import { MOVE_SCHEMA, type Move } from '../../relay/timer/record.js';
import { MAX_MOVE_MS } from '../../relay/timer/sign-of-life.js';
import { Failure, messageOf } from '../../shared/failure.js';
import { parseJson } from '../../shared/json.js';
import type { Reporter } from '../reporter.js';
import type { Stores } from '../stores.js';
import { type MadeBackup, makeBackup } from './backup.js';
import { checksumOf, type Manifest, readManifest } from './manifest.js';

const TICKET_FILE = 'move-ticket.json';
const TICKET = v.object({ backup: v.string(), move: MOVE_SCHEMA });

export interface MovedStore extends MadeBackup {
  /** If the new server starts before this time, the move is a pause. Without it, it is a break. */
  pauseUntil?: string;
}

export function pauseUntilOf(move: Move | undefined): string | undefined {
  if (move?.awayAtMs === undefined || Date.now() >= move.endedAtMs + MAX_MOVE_MS) return undefined;
  return new Date(move.endedAtMs + MAX_MOVE_MS).toISOString();
}

async function handOver(stores: Stores, path: string, reporter: Reporter<string>): Promise<MovedStore> {
  const { log, place } = stores;
  const move = await endTiming(log, place);
  const made = await makeBackup(stores, path, reporter, { withKey: true });
  if (made.openLosses > 0 || made.account.state === 'missing') move.awayAtMs = undefined;
  const backup = checksumOf(await readManifest(path));
  // The note comes first, so that no kill and no second run gives a second ticket.
  const isFirst = await log.changeNotes((view) => {
    const wasGiven = view.note(Note.ticket) !== undefined;
    view.setNote(Note.ticket, backup);
    return !wasGiven;
  });
  if (!isFirst) return made;
  await replaceFile(join(path, TICKET_FILE), `${JSON.stringify({ backup, move })}\n`);
  return { ...made, pauseUntil: pauseUntilOf(move) };
}

/** If it is cut short, it can be run again. */
export async function moveStore(
  stores: Stores,
  path: string,
  reporter: Reporter<string>,
): Promise<MovedStore> {
  const { log } = stores;
  const instead = 'for a copy of it, use "rulekeep backup --with-key"';
  if (log.role !== 'timing') throw new Failure('usage', `an archive times no games; ${instead}`);
  if ((await readNote(log, Note.ticket)) !== undefined)
    throw new Failure('usage', `this store has moved already; ${instead}`);
  if (!(await stores.key.read()))
    throw new Failure('usage', 'this store has no key yet; its server makes one when it starts');
  // Games go on during this one. It copies the blobs, and shows that the target will do before anything is final.
  if (!(await hasMovedAway(log))) await makeBackup(stores, path, reporter);
  return handOver(stores, path, reporter).catch(async (error: unknown) => {
    if (!(await hasMovedAway(log).catch(() => true))) throw error;
    const advice = 'This store times no more games; run "rulekeep move" again';
    throw new Failure('unavailable', `${messageOf(error)}. ${advice}`, { cause: error });
  });
}

/** Nothing, unless it is this backup's, is recent, and can be spent. */
export async function readTicket(path: string, manifest: Manifest): Promise<Move | undefined> {
  const text = await access(path, constants.W_OK)
    .then(() => readFile(join(path, TICKET_FILE), 'utf8'))
    .catch(() => '');
  const ticket = parseJson(text);
  if (!v.is(TICKET, ticket) || ticket.backup !== checksumOf(manifest)) return undefined;
  return Date.now() < ticket.move.endedAtMs + MAX_MOVE_MS ? ticket.move : undefined;
}

/** Of two restores at once, only one succeeds. */
export async function spendTicket(path: string): Promise<void> {
  try {
    await unlink(join(path, TICKET_FILE));
    await syncDirectory(path);
  } catch (error) {
    const cause = `another restore may have taken it: ${messageOf(error)}`;
    throw new Failure('unavailable', `cannot spend the move's ticket, and ${cause}`);
  }
}
