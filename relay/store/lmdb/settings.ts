// The settings are stored twice: as a record, and as the plain JSON in which every release looks for the format.
// A sound record is believed, so a later format must rewrite it.

import { Failure, refuseNewerFormat } from '../../../shared/failure.js';
import { parseJson } from '../../../shared/json.js';
import { isIntegerUpTo, isRecord, MAX_KIND } from '../../../shared/nostr/event.js';
import type { LogSettings } from '../log-settings.js';
import { decodeRecord, encodeRecord } from './record.js';
import type { Table } from './table.js';

export const FORMAT = 3;
export const PLAIN_SETTINGS = 'settings';
const SETTINGS_RECORD = 'settings record';

export interface StoredSettings extends LogSettings {
  /** The tables are being migrated, or were when a process died. */
  isMigrating?: boolean;
  /** Their format meanwhile. It is 1 if this is left out. */
  from?: number;
}

function isSettings(value: unknown): value is StoredSettings {
  if (!isRecord(value) || !Array.isArray(value.sessionKinds)) return false;
  const hasKinds = value.sessionKinds.every((kind) => isIntegerUpTo(kind, MAX_KIND));
  return (
    hasKinds &&
    (value.role === 'timing' || value.role === 'archive') &&
    [1, 2, FORMAT].includes(value.format as number)
  );
}

/** Nothing for a new store. */
export function readSettings(meta: Table<string>): StoredSettings | undefined {
  const [text, record] = [meta.get(PLAIN_SETTINGS)?.toString(), meta.get(SETTINGS_RECORD)];
  const found = record && decodeRecord(record);
  const stored = parseJson(found?.type === 'settings' ? found.json : (text ?? ''));
  if (isRecord(stored)) refuseNewerFormat('the event store', Number(stored.format), FORMAT);
  if (isSettings(stored)) return stored;
  if (text === undefined && !record && !meta.doesExist('counters')) return undefined;
  throw new Failure('failed', 'the settings of the event store are damaged; run "rulekeep salvage"');
}

/** The format that the tables are in. */
export function formatOf({ format, isMigrating, from = 1 }: StoredSettings): number {
  return isMigrating ? from : format;
}

/** Writes only what differs, so that opening a store changes nothing as a rule. */
export function writeSettings(meta: Table<string>, settings: StoredSettings, head: number): void {
  const json = JSON.stringify(settings);
  const record = meta.get(SETTINGS_RECORD);
  const found = record && decodeRecord(record);
  if (found?.type === 'settings' && found.json === json && meta.get(PLAIN_SETTINGS)?.toString() === json)
    return;
  meta.putSync(PLAIN_SETTINGS, Buffer.from(json));
  meta.putSync(SETTINGS_RECORD, encodeRecord('settings', head, json));
}
