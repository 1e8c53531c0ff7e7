// Logs in to a relay (NIP-42), when a request needs it.

import { randomBytes } from '@noble/hashes/utils.js';
import { unixSeconds } from '../../../shared/clock.js';
import { Kind } from '../../../shared/nostr/kinds.js';
import { keySignatory, type Signatory } from '../../../shared/nostr/signer.js';
import { type RelaySocket, textIn } from './socket.js';

/** For a challenge that follows the demand, and for an OK that some relays never send. */
const PATIENCE_MS = 3_000;

export class Login {
  private challenge: string | undefined;
  /** No login has ended yet, well or badly. */
  isAnonymous = true;
  private last: { challenge: string; outcome: Promise<boolean> } | undefined;

  /** Without a signer, a key is made for this connection: many relays serve any key, once it has logged in. */
  constructor(
    private readonly socket: RelaySocket,
    private signer: Pick<Signatory, 'sign'> | undefined,
  ) {
    socket.listen({
      onFrame: ([type, challenge]) => {
        if (type === 'AUTH') this.challenge = textIn(challenge);
      },
      onEnd: () => {},
    });
  }

  /** The relay has sent a challenge. */
  get isInvited(): boolean {
    return this.challenge !== undefined;
  }

  /** Whether asking again may help. Each challenge is answered once. */
  async perform(): Promise<boolean> {
    const patienceMs = Math.min(this.socket.timeoutMs, PATIENCE_MS);
    if (this.challenge === undefined) {
      await this.socket.next(([type]) => type === 'AUTH', patienceMs);
    }
    const { challenge } = this;
    if (challenge === undefined) return false;
    if (this.last?.challenge !== challenge)
      this.last = { challenge, outcome: this.answer(challenge, patienceMs) };
    // A signer that has failed may do better when it is asked again.
    return this.last.outcome.catch((error: unknown) => {
      this.last = undefined;
      throw error;
    });
  }

  private async answer(challenge: string, patienceMs: number): Promise<boolean> {
    this.signer ??= keySignatory(randomBytes(32));
    const tags = [
      ['relay', this.socket.url.address],
      ['challenge', challenge],
    ];
    const event = await this.signer.sign({
      kind: Kind.relayAuth,
      created_at: unixSeconds(),
      tags,
      content: '',
    });
    this.socket.send(['AUTH', event]);
    const answer = await this.socket.next(([type, id]) => type === 'OK' && id === event.id, patienceMs);
    this.isAnonymous = false;
    return answer?.[2] !== false;
  }
}
