// How `check --repair` asks a mirror or another relay for lost events. It asks by id, so nothing else can come.

import { withRelay } from '../../client/network/connect.js';
import { ClosedFailure } from '../../client/network/relay/client.js';
import { hasTrueId } from '../../relay/true-id.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import type { SignatureCheck } from '../../shared/nostr/signature.js';
import { NO_ID } from '../../storage/recovery/account/entry.js';
import type { LossRecord } from '../../storage/recovery/account/loss-record.js';
import { inPortions } from '../selection.js';

const IDS_PER_QUERY = 100;

/** Throws a `Failure` if the relay cannot be asked at all. */
export async function mendFromRelay(
  losses: LossRecord,
  url: string,
  checkSignature: SignatureCheck,
): Promise<void> {
  const ids = losses
    .all()
    .flatMap((loss) =>
      (loss.what === 'event' || loss.what === 'record') && loss.id !== NO_ID ? loss.id : [],
    );
  if (ids.length === 0) return;
  await withRelay(url, {}, async (relay) => {
    const ask = async (wanted: string[]): Promise<void> => {
      let events: NostrEvent[];
      try {
        ({ events } = await relay.query({ ids: wanted, limit: wanted.length }));
      } catch (error) {
        if (!(error instanceof ClosedFailure && /^blocked:|damaged/.test(error.reason))) throw error;
        // It has lost or withholds one of them, and may give the others.
        const half = wanted.length >> 1;
        if (half > 0) for (const some of [wanted.slice(0, half), wanted.slice(half)]) await ask(some);
        return;
      }
      await Promise.all(events.map((event) => hasTrueId(event) && losses.takeBack(event, checkSignature)));
      // A relay may cut its answer short, so the rest is asked for as long as something comes.
      const sent = new Set(events.map(({ id }) => id));
      const rest = wanted.filter((id) => !sent.has(id));
      if (sent.size > 0 && rest.length > 0) await ask(rest);
    };
    for (const some of inPortions(ids, IDS_PER_QUERY)) await ask(some);
  });
}
