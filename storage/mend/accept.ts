import { breakHistory } from '../../relay/store/history.js';
import { seqsOf } from '../account/lookup.js';
import type { Stores } from '../stores.js';

/** Gives up every open loss. What is left of a damaged event goes, so that it fails no query that passes it. */
export async function acceptLosses({ log, audit, account }: Stores): Promise<void> {
  const { losses } = account;
  if (losses.open().some(({ what }) => what !== 'blob')) await breakHistory(log);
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
