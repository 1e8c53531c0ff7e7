// One player's way to the relay, as a phone on a train has it. It keeps a record of when it did not work.

import type { Random } from '../../../../bench/survival/random.js';
import type { Network } from '../../../../client/network/connection/connection.js';
import { RelayClient } from '../../../../client/network/relay/client.js';
import type { Dial } from '../../../../client/network/relay/socket.js';
import { parseServerUrl } from '../../../../shared/server-url.js';
import type { ModelRelay } from './relay.js';

/**
 * `tunnel`: nothing passes, and then all that was held does. `change`: sockets die in silence, and so does what is opened
 * meanwhile. `reset`: sockets are closed, and new ones refused. `lag`: each frame takes seconds.
 */
export const FAULTS = ['tunnel', 'change', 'reset', 'lag'] as const;
type Fault = { type: (typeof FAULTS)[number]; from: number; to: number };

export class TrainNetwork implements Network {
  readonly faults: Fault[] = [];
  private readonly sockets = new Set<(isSilent: boolean) => void>();

  constructor(
    private readonly relay: ModelRelay,
    private readonly random: Random,
    private readonly latencyMs: number,
    /** A browser may not see the `Date` header. */
    private readonly showsDate: boolean,
  ) {}

  suffer(type: Fault['type'], ms: number) {
    this.faults.push({ type, from: Date.now(), to: Date.now() + ms });
    if (type === 'change' || type === 'reset') for (const kill of this.sockets) kill(type === 'change');
  }

  /** The longest stretch without a fault. */
  longestCalmMs(from: number, to: number) {
    let [longest, since] = [0, from];
    for (const fault of [...this.faults, { from: to, to }]) {
      longest = Math.max(longest, Math.min(fault.from, to) - since);
      since = Math.max(since, fault.to);
    }
    return longest;
  }

  connect: Network['connect'] = (address, options) =>
    RelayClient.open(parseServerUrl(address), this.dial, options);

  readInformation: Network['readInformation'] = (_, signal) =>
    new Promise((resolve, reject) => {
      signal.addEventListener('abort', () => reject(signal.reason));
      const { up, down } = this.open(() => reject(new Error('refused')));
      up(() => {
        const date = this.showsDate ? new Date().toUTCString() : undefined;
        down(() => resolve({ document: this.relay.document, date }));
      });
    });

  private dial: Dial = (_, { onOpen, onText, onEnd }) => {
    const { up, down, kill } = this.open(() => onEnd('the connection was lost'));
    const peer = this.relay.accept((text) => down(() => onText(text)));
    // Two round trips, for TLS.
    up(() => down(() => up(() => down(onOpen))));
    return {
      send: (text) => up(() => peer.receive(text)),
      close: () => {
        peer.end();
        kill(true);
      },
    };
  };

  private endOf(type: Fault['type']) {
    return Math.max(0, ...this.faults.filter((fault) => fault.type === type).map(({ to }) => to));
  }

  /** A connection whose two directions each keep their order. */
  private open(onReset: () => void) {
    let isDead = false;
    const kill = (isSilent: boolean) => {
      isDead = true;
      this.sockets.delete(kill);
      if (!isSilent) setTimeout(onReset, this.latencyMs);
    };
    this.sockets.add(kill);
    if (this.endOf('change') > Date.now()) kill(true);
    else if (this.endOf('reset') > Date.now()) kill(false);
    const direction = () => {
      const queue: (() => void)[] = [];
      const arrive = () => {
        const heldMs = this.endOf('tunnel') - Date.now();
        if (heldMs > 0) setTimeout(arrive, heldMs);
        else if (!isDead) queue.shift()?.();
      };
      return (deliver: () => void) => {
        queue.push(deliver);
        const lagMs = Math.min(Math.max(this.endOf('lag') - Date.now(), 0), 500 + this.random.below(2500));
        setTimeout(arrive, lagMs + this.latencyMs / 2 + this.random.below(this.latencyMs));
      };
    };
    return { up: direction(), down: direction(), kill };
  }
}
