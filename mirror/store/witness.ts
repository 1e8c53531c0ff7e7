// An archive's receipts: its own, as a witness of what a timing relay held, and those that it keeps for others.

import { Notary, type ServerKey, type Signed, serverKeyOf } from '../../relay/receipts/notary.js';
import type { EventLog } from '../../relay/store/event-log.js';
import { Note, notesUnder } from '../../relay/store/notes.js';
import { applySeals } from '../../relay/store/seals.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import type { SignatureCheck } from '../../shared/nostr/signature.js';
import { type Claim, type Receipt, readReceipt } from '../../shared/receipt/format.js';
import type { FoundedSession } from '../../shared/session/events.js';
import { ensureKey } from '../../storage/server-key.js';
import type { Stores } from '../../storage/stores.js';

const OWN_ADDRESS = 'mirror';

export interface WitnessTerms {
  checkSignature: SignatureCheck;
  eventQuotaBytes: number;
  /** By default, what the store's lists withhold when it is opened. */
  isWithheld?(id: string): boolean;
}

export function notaryOf({ log, account }: Stores, terms: WitnessTerms): Notary {
  return new Notary({
    log,
    losses: account.losses,
    isWithheld: terms.isWithheld,
    checkSignature: (event) => terms.checkSignature(event),
    roomBytes: { underWay: terms.eventQuotaBytes, concluded: terms.eventQuotaBytes },
  });
}

/** From then on the store takes no move of the game up to that second, and no earlier session of its founding. */
export async function sealGame(
  log: EventLog,
  { session, founding }: FoundedSession,
  until: number,
): Promise<void> {
  const seals = [
    { parent: founding.id, until: session.createdAt },
    { parent: session.id, until },
  ];
  await log.changeNotes((view) => applySeals(view, seals));
}

export class Witness {
  private constructor(
    private readonly log: EventLog,
    private readonly notary: Notary,
    readonly key: ServerKey,
  ) {}

  static async open(stores: Stores, terms: WitnessTerms): Promise<Witness> {
    const withheld = new Set<string>();
    for await (const [id] of terms.isWithheld ? [] : notesUnder(stores.log, `${Note.moderationList}event/`))
      withheld.add(id);
    const notary = notaryOf(stores, { ...terms, isWithheld: terms.isWithheld ?? ((id) => withheld.has(id)) });
    return new Witness(stores.log, notary, serverKeyOf(await ensureKey(stores.key)));
  }

  /**
   * For a game that was copied directly from its timing relay, and is known to be whole up to the second `closed`. Signs
   * and seals it up to then. `timer` is that relay's announced key, and the gaps that its own receipts list.
   */
  sign(session: string, closed: number, timer: Pick<Claim, 'timerKey' | 'gaps'>): Promise<Signed> {
    return this.notary.sign(session, {
      key: this.key,
      closed,
      address: OWN_ADDRESS,
      maySign: () => this.log.role === 'archive',
      roleIn: async () => ({ role: 'witness', ...timer }),
    });
  }

  /**
   * Stores another server's receipt, if it is authentic and true of the game as the archive holds it. One by the key that
   * the players of `game` named also seals it, since anyone who gets that relay's address can announce its key.
   */
  async keep(event: NostrEvent, game?: FoundedSession): Promise<boolean> {
    if (!(await this.notary.keep(event, OWN_ADDRESS))) return false;
    if (game?.timingKey === event.pubkey)
      await sealGame(this.log, game, (readReceipt(event) as Receipt).until);
    return true;
  }
}
