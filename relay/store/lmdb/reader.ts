// The reading half of the embedded event store, which is the same in formats 2 and 3.

import type { Filter } from '../../../shared/nostr/filter.js';
import type { WireText } from '../../wire-text.js';
import { BaseLog } from '../base-log.js';
import {
  type EventHead,
  type LogUsage,
  MAX_SINCE_BYTES,
  type Match,
  type StoredEvent,
} from '../event-log.js';
import type { LogSettings } from '../log-settings.js';
import { decodeRecord, isSoundEvent } from './record.js';
import { Scan, type ScanSource } from './scan.js';
import { PLAIN_SETTINGS, readSettings } from './settings.js';
import {
  checkedNote,
  damageOf,
  holdsSound,
  notesIn,
  type ReadTables,
  readCounters,
  readHead,
  readRecord,
  textOf,
} from './tables.js';

export abstract class LmdbReader<Tables extends ReadTables> extends BaseLog implements ScanSource {
  private settingsBytes: number | undefined;

  constructor(
    readonly tables: Tables,
    settings: LogSettings,
  ) {
    super(settings);
  }

  async has(id: string): Promise<boolean> {
    // Every write asks this just before its kind is judged.
    this.learnSessionKinds();
    return holdsSound(this.tables, id);
  }

  async head(): Promise<number> {
    this.tables.root.resetReadTxn();
    return readHead(this.tables);
  }

  scan(filter: Filter, upTo: number, address?: string): AsyncIterable<EventHead[]> {
    return new Scan(this, filter, upTo, address, true).pages() as AsyncIterable<EventHead[]>;
  }

  override matches(filter: Filter, upTo: number, address?: string): AsyncIterable<Match[]> {
    return new Scan(this, filter, upTo, address, false).pages();
  }

  override tally(
    filter: Filter,
    upTo: number,
    address: string,
    onPlain: (count: number) => void,
  ): AsyncIterable<Match[]> {
    return new Scan(this, filter, upTo, address, false).tally(onPlain);
  }

  read(seqs: readonly number[], address?: string): Promise<StoredEvent[]> {
    return this.readAs('utf8', seqs, address);
  }

  override readUndecoded(seqs: readonly number[], address?: string): Promise<StoredEvent<WireText>[]> {
    return this.readAs('latin1', seqs, address) as Promise<StoredEvent<WireText>[]>;
  }

  private async readAs(
    encoding: 'utf8' | 'latin1',
    seqs: readonly number[],
    address?: string,
  ): Promise<StoredEvent[]> {
    if (this.slices.isSpent()) await this.slices.next(address);
    const events: StoredEvent[] = [];
    for (const seq of seqs) {
      const record = readRecord(this.tables, seq);
      if (record) events.push({ seq, json: textOf(record, encoding) });
    }
    return events;
  }

  async since(seq: number, maxEvents: number): Promise<StoredEvent[]> {
    this.tables.root.resetReadTxn();
    this.learnSessionKinds();
    const events: StoredEvent[] = [];
    let bytes = 0;
    for (const { key, value } of this.tables.events.getRange({ start: seq + 1, limit: maxEvents })) {
      if (!isSoundEvent(value, key)) {
        if (events.length > 0) break;
        throw damageOf(this.tables, this.placeOfDamage(key, value, seq), value);
      }
      events.push({ seq: key, json: textOf(value) });
      bytes += value.length;
      if (bytes >= MAX_SINCE_BYTES) break;
    }
    return events;
  }

  async usage(): Promise<LogUsage> {
    this.tables.root.resetReadTxn();
    const { events, bytes } = readCounters(this.tables);
    return { events, bytes };
  }

  notes(prefix: string): AsyncIterable<[string, string]> {
    return notesIn(this.tables.notes, prefix, checkedNote);
  }

  clockFault(): undefined {
    return undefined;
  }

  /** Kinds are only ever added, so the length of the settings tells whether they have changed. */
  protected learnSessionKinds(): void {
    const bytes = this.tables.meta.getBinaryFast(PLAIN_SETTINGS)?.length;
    if (bytes === this.settingsBytes) return;
    for (const kind of readSettings(this.tables.meta)?.sessionKinds ?? []) this.sessionKinds.add(kind);
    this.settingsBytes = bytes;
  }

  /** Where a walk can go on from. If it is the key that is damaged, going on from it would pass over sound records. */
  private placeOfDamage(key: number, record: Buffer, after: number): number {
    const seq = decodeRecord(record)?.seq ?? key;
    return seq > after && seq <= readHead(this.tables) ? seq : after + 1;
  }
}
