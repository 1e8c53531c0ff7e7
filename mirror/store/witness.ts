// An archive's receipts: its own, as a witness of what a timing relay held, and those that it keeps for others.

import { Notary, serverKeyOf } from '../../relay/receipts/notary.js';
import { Note, notesUnder } from '../../relay/store/notes.js';
import { applySeals } from '../../relay/store/seals.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import type { SignatureCheck } from '../../shared/nostr/signature.js';
import { type Receipt, readReceipt } from '../../shared/receipt/format.js';
import type { FoundedSession } from '../../shared/session/events.js';
import { ensureKey } from '../../storage/server-key.js';
import type { Stores } from '../../storage/stores.js';
import type { Witness } from '../target.js';

const OWN_ADDRESS = 'mirror';

export interface WitnessOptions {
  checkSignature: SignatureCheck;
  eventQuotaBytes: number;
  /** By default, what the store's lists withhold when it is opened. */
  isWithheld?(id: string): boolean;
}

export async function openWitness(
  { log, account, key: place }: Stores,
  options: WitnessOptions,
): Promise<Witness> {
  const { checkSignature, eventQuotaBytes } = options;
  const withheld = new Set<string>();
  for await (const [id] of options.isWithheld ? [] : notesUnder(log, `${Note.moderationList}event/`))
    withheld.add(id);
  const notary = new Notary({
    log,
    losses: account.losses,
    isWithheld: options.isWithheld ?? ((id) => withheld.has(id)),
    checkSignature: (event) => checkSignature(event),
    roomBytes: { underWay: eventQuotaBytes, concluded: eventQuotaBytes },
  });
  const key = serverKeyOf(await ensureKey(place));
  return {
    key: key.pubkey,
    sign: (session, { closed, timerKey, gaps }) =>
      notary.sign(session, {
        key,
        closed,
        address: OWN_ADDRESS,
        maySign: () => log.role === 'archive',
        roleIn: async () => ({ role: 'witness', timerKey, gaps }),
      }),
    async keep(event: NostrEvent, game?: FoundedSession): Promise<boolean> {
      if (!(await notary.keep(event, OWN_ADDRESS))) return false;
      if (game?.timingKey !== event.pubkey) return true;
      const seals = [
        { parent: game.founding.id, until: game.session.createdAt },
        { parent: game.session.id, until: (readReceipt(event) as Receipt).until },
      ];
      await log.changeNotes((view) => applySeals(view, seals));
      return true;
    },
  };
}
