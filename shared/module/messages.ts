// What passes between a host and the worker that holds its module.

export const RequestKind = { load: 0, abi: 1, call: 2 } as const;
/** A flag on a kind: the request goes to a new instance, which takes the place of the last. */
export const ANEW = 4;

export interface WorkerRequest {
  kind: number;
  /** The module to load, or a call's JSON. */
  bytes: Uint8Array;
}

export type WorkerReply = { text: string } | { noAnswer: string } | { breach: string };
