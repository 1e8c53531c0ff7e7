// One process of `serve --workers`. Its settings come from the primary, so a replacement has those of the start.

import { WorkerLink } from '../server/workers/link.js';
import type { Logger } from '../shared/logger.js';
import { type ServeFlags, serveUntil } from './commands/serve.js';
import { stderrLogger } from './output/log-writer.js';
import { processIo } from './process-io.js';
import { reportFailure } from './run.js';

const io = processIo();
const link = new WorkerLink();
const stopped = Promise.race([io.stopSignal(), link.stopped.then(() => {})]);
const { number, isFirst, settings } = await link.assignment<ServeFlags>();
// A replacement must not accept a clock that has gone back since, nor put back a key that has been replaced.
const flags = isFirst ? settings : { ...settings, acceptClock: false, serverKey: undefined };
const write = stderrLogger(io, flags.logFormat);
const logger: Logger = (level, message, fields) => write(level, message, { ...fields, worker: number });
try {
  await serveUntil(stopped, io, flags, logger, { count: flags.workers, leads: number === 1, link });
} catch (error) {
  process.exitCode = reportFailure(error, io.stderr);
}
link.close();
