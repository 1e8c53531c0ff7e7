// The public surface of the package. Whatever is named here must keep working in every later release.

export { Failure, type FailureKind } from '../shared/failure.js';
export type { Logger } from '../shared/logger.js';
export type { DevAccount } from './dev/accounts.js';
export { type Dev, type DevOptions, startDev } from './dev/dev.js';
export type { Limits } from './limits.js';
export { type Server, startServer } from './server.js';
export type { ServerOptions } from './server-options.js';
