// The other end of write-thread.ts.

import { parentPort, workerData } from 'node:worker_threads';
import { Failure, messageOf } from '../../../shared/failure.js';
import { applyRemovals, applyWrites } from '../write-rules.js';
import type { WriteView } from '../write-view.js';
import { DATA_FILE, endNativeLine, fileNumber, openEnvironment } from './environment.js';
import { readSettings } from './settings.js';
import { type LmdbTables, openTables } from './tables.js';
import type { WriteCall, WriteReply, WriteThreadData } from './write-thread.js';
import { withView } from './write-view.js';

const { directory, file } = workerData as WriteThreadData;
if (fileNumber(directory) !== file)
  throw new Error(`${DATA_FILE} has been moved or replaced since it was opened`);
const root = openEnvironment(directory);
const tables: LmdbTables = root.transactionSync(() => openTables(root));

function changeFor(call: WriteCall): (view: WriteView) => unknown {
  if ('ids' in call) return (view) => applyRemovals(view, call.ids);
  const batch = call.batch.map((entry) => Object.assign(entry, { event: JSON.parse(entry.json) }));
  return (view) => applyWrites(view, batch, call.quota);
}

function write(call: WriteCall): WriteReply {
  const change = changeFor(call);
  try {
    root.readerCheck();
    return root.transactionSync(() => {
      const sessionKinds = new Set(readSettings(tables.meta)?.sessionKinds);
      return { results: withView(tables, sessionKinds, change) };
    });
  } catch (error) {
    endNativeLine(error);
    const kind = error instanceof Failure ? error.kind : undefined;
    return { message: messageOf(error), code: (error as { code?: unknown }).code, kind };
  }
}

parentPort?.on('message', (call: WriteCall | 'close') => {
  if (call !== 'close') parentPort?.postMessage(write(call));
  else void root.close().then(() => parentPort?.close());
});
