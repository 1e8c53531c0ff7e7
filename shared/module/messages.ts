// What passes between a host and the worker that holds its module.

export const RequestKind = { load: 0, abi: 1, call: 2, renew: 3 } as const;

export interface WorkerRequest {
  kind: number;
  /** The module to load, or a call's JSON. */
  bytes: Uint8Array;
}

export type WorkerReply = { text: string } | { noAnswer: string } | { breach: string };
