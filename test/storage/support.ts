import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { type EventLog, NO_QUOTA } from '../../relay/store/event-log.js';
import { Note } from '../../relay/store/notes.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { walkLog } from '../../storage/log-walk.js';
import { openStores, type StoreOptions, type Stores } from '../../storage/stores.js';
import { bytesOf, collect } from '../blossom/support.js';
import { rulekeep } from '../support/command.js';
import { sha256 } from '../support/events.js';
import { scratchDirectory } from '../support/scratch.js';

export const newPath = (name = 'new') => join(scratchDirectory(), name);
export const jsonLines = (events: unknown[]) => events.map((event) => `${JSON.stringify(event)}\n`).join('');
export const quiet = { progress() {}, problem() {} };

export async function testStores(options: Partial<StoreOptions> = {}) {
  const data = options.data ?? newPath('data');
  const stores = await openStores({ ...options, data });
  onTestFinished(() => stores.close());
  return { ...stores, data };
}

export const store = (log: EventLog, ...events: NostrEvent[]) =>
  log.append(
    events.map((event) => ({ event, json: JSON.stringify(event), vanishes: event.kind === 62 })),
    NO_QUOTA,
  );

export const eventsIn = async (log: EventLog): Promise<NostrEvent[]> =>
  (await collect(walkLog(log))).flat().map(({ json }) => JSON.parse(json));

/** All that a deployment is. */
export async function contentsOf({ log, blobs }: Pick<Stores, 'log' | 'blobs'>) {
  const described = (await collect(blobs.records())).map(async (record) => ({
    ...record,
    uploaders: await blobs.uploadersOf(record.sha256),
    hashed: sha256(await bytesOf(blobs.read(record.sha256))),
  }));
  return {
    role: log.role,
    sessionKinds: [...log.sessionKinds],
    events: await eventsIn(log),
    usage: await log.usage(),
    // A copy has a past and rolls of its own, and gets the key only on request.
    notes: (await collect(log.notes(''))).filter(
      ([key]) =>
        key !== 'timer' &&
        key !== 'history' &&
        key !== 'server-key' &&
        ![Note.roll, Note.backedUp].some((start) => key.startsWith(start)),
    ),
    blobs: await Promise.all(described),
  };
}

/** Runs a command with --json. */
export async function report(args: string[], input?: string | Uint8Array) {
  const { code, stdout, stderr } = await rulekeep([...args, '--json'], { input });
  if (stdout === '') throw new Error(`exit ${code}: ${stderr}`);
  return { code, stderr, ...JSON.parse(stdout) };
}

export const listIn = (backup: string, name: string) =>
  join(backup, readdirSync(backup).find((file) => file.startsWith(`${name}-`)) as string);

export function rewrite(path: string, change: (text: string) => string) {
  writeFileSync(path, change(readFileSync(path, 'latin1')), 'latin1');
}
