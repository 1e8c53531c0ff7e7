/** Stands between a socket and the relay, and decides whether and when each frame passes. */
export interface FrameTap {
  inbound(frame: string, pass: () => void): void;
  outbound(frame: string, pass: () => void): void;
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
