// The hook by which `dev` sees, delays and drops a connection's frames.

import type { Refusal } from '../../shared/nostr/refusal.js';

/** Stands between a socket and the relay, and decides whether and when each frame passes. */
export interface FrameTap {
  inbound(frame: string, pass: () => void): void;
  /** `refusal` is the one that the frame carries, if it does. */
  outbound(frame: string, pass: () => void, refusal?: Refusal): void;
  closed(): void;
}

export interface TappedSocket {
  address: string;
  /** Writes a frame past the tap. */
  send(frame: string): void;
  /** Cuts the connection without a closing handshake. */
  drop(): void;
}

export type TapFactory = (socket: TappedSocket) => FrameTap;
