// What `rulekeep/client` exports alike in Node and in a browser.

export { Failure, type FailureKind } from '../../shared/failure.js';
export type { Seat, Verdict } from '../../shared/module/abi.js';
export { ModuleError, NoAnswer } from '../../shared/module/errors.js';
export type { NostrEvent } from '../../shared/nostr/event.js';
export type { WireFilter as Filter } from '../../shared/nostr/filter.js';
export type * from './api.js';
export type { Connection, ConnectionOptions, Draft, Signer, SubscriptionHandlers } from './relay/api.js';
export { Refused } from './relay/publisher.js';
export { keySigner } from './relay/signing.js';
