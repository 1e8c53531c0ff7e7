// Reads a store of format 1, as release 0.1.0 wrote it. Its index has the keys of index-keys.ts, its `ids` their tails,
// and its `events`, `notes` and `meta` hold plain text with no checksum.

import type { RootDatabase } from 'lmdb';
import { parseJson } from '../../../../shared/json.js';
import { isRecord, MAX_TIME, type NostrEvent, parseEvent } from '../../../../shared/nostr/event.js';
import { type Filter, matchesFilter } from '../../../../shared/nostr/filter.js';
import { hasTrueId } from '../../../write/admission.js';
import { BaseLog } from '../../base-log.js';
import { DamagedEvent } from '../../damaged-event.js';
import {
  type Counters,
  type EventHead,
  type LogUsage,
  MAX_SINCE_BYTES,
  type NewEvent,
  type Role,
  type StoredEvent,
} from '../../event-log.js';
import type { IndexFault } from '../../index-audit.js';
import { decodeKey, decodeTail, encodeTail, Prefix, timeKey } from '../../index-keys.js';
import { headMatches, isExactById, planScan } from '../../index-plan.js';
import type { LogSettings } from '../../log-settings.js';
import type { Lookup } from '../chain.js';
import { EXPIRY_TERM, encodeEntry, expiryEntry } from '../entries.js';
import { encodeRecord } from '../record.js';
import { FIRST_KEY, keysOf, openTable, type Table } from '../table.js';
import { lastSeq, notesIn } from '../tables.js';
import {
  type EarlierLog,
  lostEvents,
  type NamedPlace,
  plainLookup,
  refuseWrite,
  sizeOf,
} from './earlier-log.js';

const KEYS_PER_PAGE = 500;
const TAIL_DIGITS: readonly number[] = [100, 112];
/** Sorts behind what follows the time in any key. */
const AFTER_TAILS: string = 'ff'.repeat(64);

/** Signatures take too long to check here. `check` finds one that was damaged in format 1, as it did there. */
function soundEvent(json: string): NostrEvent | undefined {
  const event = parseEvent(parseJson(json));
  return 'id' in event && hasTrueId(event) ? event : undefined;
}

export class Format1Log extends BaseLog implements EarlierLog {
  readonly format: 1 = 1;
  readonly role: Role;
  readonly sessionKinds: ReadonlySet<number>;
  readonly tables: { events: Table<number>; notes: Lookup } & Record<'ids' | 'index' | 'meta', Table<string>>;

  constructor(
    readonly root: RootDatabase,
    readonly settings: LogSettings,
  ) {
    super();
    this.role = settings.role;
    this.sessionKinds = new Set(settings.sessionKinds);
    this.tables = root.transactionSync(() => ({
      events: openTable<number>(root, 'events', false),
      ids: openTable<string>(root, 'ids', true),
      index: openTable<string>(root, 'index', true),
      notes: plainLookup('notes', openTable(root, 'notes', true)),
      meta: openTable<string>(root, 'meta', false),
    }));
  }

  counters(): Counters | undefined {
    this.root.resetReadTxn();
    const stored = parseJson(this.tables.meta.get('counters')?.toString() ?? '');
    const { head, events, bytes } = isRecord(stored) ? stored : {};
    return [head, events, bytes].every(Number.isSafeInteger)
      ? ({ head, events, bytes } as Counters)
      : undefined;
  }

  private headOf(id: string): EventHead | undefined {
    const tail = this.tables.ids.get(id)?.toString('hex');
    return tail === undefined ? undefined : decodeTail(tail);
  }

  async has(id: string): Promise<boolean> {
    return this.tables.events.doesExist(this.headOf(id)?.seq ?? 0);
  }

  async head(): Promise<number> {
    return this.counters()?.head ?? lastSeq(this.tables.events);
  }

  async usage(): Promise<LogUsage> {
    const { events = 0, bytes = 0 } = this.counters() ?? {};
    return { events, bytes };
  }

  /** In order only within each range of the index, which is enough where no server runs. */
  async *scan(filter: Filter, upTo: number): AsyncGenerator<EventHead[]> {
    const { prefixes, isExact } = filter.ids
      ? { prefixes: [], isExact: isExactById(filter) }
      : planScan(filter);
    const isMatch = (head: EventHead): boolean => {
      if (head.seq > upTo || !headMatches(filter, head)) return false;
      return isExact || this.stored(head.seq).some(({ json }) => matchesFilter(filter, JSON.parse(json)));
    };
    if (filter.ids) yield [...filter.ids].flatMap((id) => this.headOf(id) ?? []).filter(isMatch);
    for (const prefix of prefixes) {
      const end = prefix + timeKey(filter.since ?? 0) + AFTER_TAILS;
      for (
        let start: string | undefined = prefix + timeKey(filter.until ?? MAX_TIME);
        start !== undefined;
      ) {
        const keys: string[] = [...this.tables.index.getKeys({ start, end, limit: KEYS_PER_PAGE })];
        start = keys.length < KEYS_PER_PAGE ? undefined : `${keys.at(-1)}00`;
        yield keys.map((key) => decodeKey(key, prefix.length)).filter(isMatch);
      }
    }
  }

  async read(seqs: readonly number[]): Promise<StoredEvent[]> {
    return seqs.flatMap((seq) => this.stored(seq));
  }

  async since(seq: number, maxEvents: number): Promise<StoredEvent[]> {
    this.root.resetReadTxn();
    const events: StoredEvent[] = [];
    let bytes = 0;
    for (const { key, value } of this.tables.events.getRange({ start: seq + 1, limit: maxEvents })) {
      const json = value.toString();
      if (!soundEvent(json)) {
        if (events.length > 0) break;
        throw this.damageOf(key, json);
      }
      events.push({ seq: key, json });
      bytes += value.length;
      if (bytes >= MAX_SINCE_BYTES) break;
    }
    return events;
  }

  private stored(seq: number): StoredEvent[] {
    const json = this.tables.events.get(seq)?.toString();
    if (json !== undefined && !soundEvent(json)) throw this.damageOf(seq, json);
    return json === undefined ? [] : [{ seq, json }];
  }

  private damageOf(seq: number, remains: string): DamagedEvent {
    const id = /"id":"([0-9a-f]{64})"/.exec(remains)?.[1];
    return new DamagedEvent(seq, id !== undefined && this.headOf(id)?.seq === seq ? id : undefined);
  }

  notes(prefix: string): AsyncIterable<[string, string]> {
    return notesIn(this.tables.notes, prefix, this.noteIn);
  }

  /** Records grow by a header, notes repeat their key, and the index shrinks to under a half. */
  bytesOfCopy(): number {
    const { events, notes, ids, index } = this.tables;
    return 1.1 * sizeOf(events) + 4 * sizeOf(notes.table) + sizeOf(ids) + sizeOf(index) / 2;
  }

  eventIn(seq: number, value: Buffer): { seq: number } & ({ entry: NewEvent } | { remains: Buffer }) {
    const json = value.toString();
    const event = soundEvent(json);
    if (event) return { seq, entry: { event, json } };
    return { seq, remains: encodeRecord('unsound', seq, json.replaceAll('\0', ' ')) };
  }

  noteIn(value: Buffer, key: string): [key: string, value: string] {
    return [Buffer.from(key, 'hex').toString(), value.toString()];
  }

  async *places(): AsyncGenerator<NamedPlace[]> {
    for await (const ids of keysOf(this.tables.ids, FIRST_KEY)) {
      yield ids.flatMap((id) => {
        const head = this.headOf(id);
        return head?.id === id && head.bytes > 0 ? { ...head, cost: head.bytes } : [];
      });
    }
  }

  async *entriesOf(places: readonly NamedPlace[]): AsyncGenerator<[term: string, entry: string][]> {
    const heads = places.flatMap(({ id }) => this.headOf(id) ?? []);
    const byTail = new Map(heads.map((head) => [encodeTail(head), head]));
    for await (const keys of keysOf(this.tables.index, FIRST_KEY)) {
      yield keys.flatMap((key) =>
        TAIL_DIGITS.flatMap((digits): [string, string][] => {
          const head = byTail.get(key.slice(-digits));
          if (!head || key.startsWith(Prefix.author(''))) return [];
          const entry = encodeEntry(head, head.seq, head.bytes, head.expiresAt !== undefined);
          if (!key.startsWith(EXPIRY_TERM)) return [[key.slice(0, -digits), entry]];
          return [[EXPIRY_TERM, expiryEntry(entry, head.expiresAt ?? 0)]];
        }),
      );
    }
  }

  compare(): AsyncIterable<IndexFault> {
    return lostEvents(this);
  }

  clockFault(): undefined {
    return undefined;
  }

  close(): Promise<void> {
    return this.root.close();
  }

  readonly broadcast: () => never = refuseWrite;
  readonly discard: () => never = refuseWrite;
  readonly expired: () => never = refuseWrite;
  readonly rebuild: () => never = refuseWrite;
  readonly setNotes: () => never = refuseWrite;
  protected readonly write: () => never = refuseWrite;
}
