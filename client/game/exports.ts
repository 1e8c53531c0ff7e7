// What `rulekeep/client` exports alike in Node and in a browser.

export type { Certificate, Puzzle } from '../../shared/club/composition.js';
export { Failure, type FailureKind } from '../../shared/failure.js';
export type { Seat, Verdict } from '../../shared/module/abi.js';
export { ModuleError, NoAnswer } from '../../shared/module/errors.js';
export type { NostrEvent } from '../../shared/nostr/event.js';
export type { WireFilter as Filter } from '../../shared/nostr/filter.js';
export type {
  Connection,
  ConnectionOptions,
  Draft,
  Signer,
  SubscriptionHandlers,
} from '../network/connection/api.js';
export { Refused } from '../network/connection/publication.js';
export { keySigner } from '../network/connection/signing.js';
export type * from './api.js';
