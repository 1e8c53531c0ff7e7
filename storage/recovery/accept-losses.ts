// What `check --accept-loss` does with the losses that could not be mended.

import type { LogNotes, LogReader } from '../../relay/store/event-log.js';
import { noteBreak, noteBreaksIn } from '../../relay/timer/record.js';
import type { Stores } from '../stores.js';
import { ANY_TRAITS, type Loss } from './account/entry.js';
import { seqsOf } from './account/lookup.js';

/** The account has the stamp of an event that it listed. Anything else that is lost may have been a move of any time. */
async function noteBreaksFor(log: LogNotes & LogReader, losses: readonly Loss[]): Promise<void> {
  const stamps = losses.flatMap((loss) => {
    if (loss.what === 'blob' || (loss.what === 'event' && !log.sessionKinds.has(loss.kind))) return [];
    return loss.what === 'event' && loss.references !== ANY_TRAITS ? loss.createdAt : Number.NaN;
  });
  if (stamps.some(Number.isNaN)) return noteBreak(log, 0);
  const seconds = stamps.map((from) => ({ from, to: from + 1 }));
  return noteBreaksIn(log, seconds);
}

/** Gives up every open loss. What is left of a damaged event goes, so that it fails no query that passes it. */
export async function acceptLosses({ log, audit, account }: Stores): Promise<void> {
  const { losses } = account;
  await noteBreaksFor(log, losses.open());
  // Nothing is known of a gap that could be of use later.
  for (const loss of losses.open()) losses.set(loss, loss.what === 'gap' ? 'held' : 'accepted');
  // The record must say which games lack a move before the store stops saying so.
  if (!(await account.save())) return;
  const events = losses.all().filter((loss) => loss.what === 'event' || loss.what === 'record');
  for (const loss of events) {
    const seq = loss.what === 'record' ? loss.seq : (await seqsOf(log, [loss.id])).get(loss.id);
    if (seq !== undefined) await log.discard(seq);
  }
  if (events.length > 0) for await (const _ of audit.rebuild());
  for (const loss of events) await losses.recheck(loss);
}
