import type { EventLog } from '../relay/store/event-log.js';
import type { Stores } from './stores.js';

/** Set while a restore fills the store, which nothing else opens meanwhile. Its value names the backup. */
export const RESTORING_NOTE = 'restoring';
/** Set while `import --adopt` may be run again. */
export const ADOPTING_NOTE = 'adopting';

export async function readNote(log: EventLog, key: string): Promise<string | undefined> {
  for await (const [found, value] of log.notes(key)) if (found === key) return value;
  return undefined;
}

export function writeNote(log: EventLog, key: string, value: string | undefined): Promise<void> {
  return log.setNotes(new Map([[key, value]]));
}

export async function closing<T>(stores: Stores, work: (stores: Stores) => Promise<T>): Promise<T> {
  try {
    return await work(stores);
  } finally {
    await stores.close();
  }
}
