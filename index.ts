// The public surface of the package. Whatever is named here must keep working in every later release.

export type { VerifyOptions, VerifyResult } from './client/rules/check.js';
export { type Host, type HostOptions, ModuleError, NoAnswer, openHost } from './client/rules/run/host.js';
export { verify } from './client/rules/verify.js';
export type { DevAccount } from './dev/accounts.js';
export type { OpponentScript } from './dev/company/script.js';
export { type Dev, type DevOptions, startDev } from './dev/dev.js';
export type { Fault } from './dev/faults/shapes.js';
export type { LogEntry } from './dev/log/entry.js';
export type { ReplayResult } from './games/replay/reading.js';
export { type ReplayOptions, replay } from './games/replay/replay.js';
export { type PublishOptions, type PublishResult, publish } from './publisher/publish/publish.js';
export type { Limits } from './server/limits.js';
export type { ServerOptions } from './server/options.js';
export { type Server, startServer } from './server/server.js';
export { Failure, type FailureKind } from './shared/failure.js';
export type { Logger } from './shared/logger.js';
export type { NostrEvent } from './shared/nostr/event.js';
