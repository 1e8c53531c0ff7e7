// What a source has shown, and now says that it withholds. That may be a legal order or a cover for a loss, and nobody
// else can tell which. So it is no alarm and ends none, but is named wherever an alarm would be.

import { attempt } from '../../client/network/attempt.js';
import { fetchBytes, StatusFailure } from '../../client/network/guarded-fetch.js';
import { KIB } from '../../shared/limit.js';
import { fetchOptionsOf } from '../settings.js';
import type { Source } from '../source/source.js';
import { type Withholdable, withheldText } from './alarms.js';

/** Of each sort, in a source's record. */
const MAX_RECORDED = 10_000;

/** `ids` take the place of those that the last pass found. */
export async function enterWithheld(source: Source, what: Withholdable, ids: string[]): Promise<void> {
  const recorded = ids.sort().slice(0, MAX_RECORDED);
  if (ids.length > 0) source.ledger.note(`${source.address}: ${withheldText(what, recorded)}`);
  await source.watch.change((record) => {
    record.withheld = { ...record.withheld, [what]: recorded };
  });
}

/** A relay only leaves a withheld Rule System out of its answers. Its page says why. */
export async function withheldRuleSystems({ relay, settings }: Source, ids: string[]): Promise<string[]> {
  const options = { ...fetchOptionsOf(settings), maxBytes: 64 * KIB };
  const withheld: string[] = [];
  for (const id of ids) {
    const answer = await attempt(fetchBytes(`${relay.url.http}/rules/${id}/event.json`, options));
    if (!(answer instanceof StatusFailure)) break;
    if (answer.status === 451) withheld.push(id);
  }
  return withheld;
}
