// An archive's receipts: its own, as a witness of what a timing relay held, and those that it keeps for others.

import { Notary, type Signed, serverKeyOf } from '../relay/receipts/notary.js';
import { Note, notesUnder } from '../relay/store/notes.js';
import type { NostrEvent } from '../shared/nostr/event.js';
import type { SignatureCheck } from '../shared/nostr/signature.js';
import { ensureKey } from './server-key.js';
import type { Stores } from './stores.js';

/** For a timing relay that announces no window. */
const SUPPOSED_WINDOW_SECONDS = 60;
/** For its clock, and for an event that it has taken and not yet stored. */
const MARGIN_SECONDS = 5;
const OWN_ADDRESS = 'mirror';

export interface WitnessOptions {
  checkSignature: SignatureCheck;
  eventQuotaBytes: number;
  /** By default, what the store's lists withhold when it is opened. */
  isWithheld?(id: string): boolean;
}

/** How a game was copied, whole and directly from its timing relay. */
export interface DirectCopy {
  /** Before the first of its events was asked for. If that relay's clock is known to be behind, by that clock. */
  copyBeganMs: number;
  /** `created_at_lower_limit` in that relay's NIP-11. */
  windowSeconds?: number;
  /** `self` in that relay's NIP-11. The receipt records it. */
  timerKey?: string;
}

export interface Witness {
  /** The archive's public key. */
  key: string;
  /** Signs for the events whose window had safely closed when the copy began, and seals the game up to them. */
  sign(session: string, copy: DirectCopy): Promise<Signed>;
  /** Stores another server's receipt, if it is authentic and true of the game as the archive holds it. */
  keep(receipt: NostrEvent): Promise<boolean>;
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
    sign: (session, { copyBeganMs, windowSeconds = SUPPOSED_WINDOW_SECONDS, timerKey }) =>
      notary.sign(session, {
        key,
        closed: Math.max(0, Math.floor(copyBeganMs / 1000) - windowSeconds - 1 - MARGIN_SECONDS),
        address: OWN_ADDRESS,
        maySign: () => log.role === 'archive',
        roleIn: async () => ({ role: 'witness', timerKey, gaps: [] }),
      }),
    keep: (receipt) => notary.keep(receipt, OWN_ADDRESS),
  };
}
