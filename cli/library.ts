// The public surface of the package. Whatever is named here must keep working in every later release.

export { type Host, type HostOptions, ModuleError, NoAnswer, openHost } from '../rules/host.js';
export { type PublishOptions, type PublishResult, publish } from '../rules/publish.js';
export { type ReplayOptions, type ReplayResult, replay } from '../rules/replay.js';
export { type VerifyOptions, type VerifyResult, verify } from '../rules/verify.js';
export type { NostrEvent } from '../shared/event.js';
export { Failure, type FailureKind } from '../shared/failure.js';
export type { Logger } from '../shared/logger.js';
export type { DevAccount } from './dev/accounts.js';
export { type Dev, type DevOptions, startDev } from './dev/dev.js';
export type { Fault } from './dev/fault-shapes.js';
export type { LogEntry } from './dev/log-entry.js';
export type { Limits } from './limits.js';
export { type Server, startServer } from './server.js';
export type { ServerOptions } from './server-options.js';
