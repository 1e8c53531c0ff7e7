// The released types of the errors and events that the other parts share.

export interface Failure extends Error {
  readonly kind: FailureKind;
  readonly name: string;
}
export declare const Failure: new (kind: FailureKind, message: string, options?: ErrorOptions) => Failure;

export type FailureKind = 'failed' | 'usage' | 'unavailable';

export interface NostrEvent extends UnsignedEvent {
  id: string;
  sig: string;
}

export interface UnsignedEvent extends EventTemplate {
  pubkey: string;
}

export interface EventTemplate {
  kind: number;
  created_at: number;
  tags: string[][];
  content: string;
}
