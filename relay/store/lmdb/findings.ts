import { parseJson } from '../../../shared/json.js';
import { type NostrEvent, newestFirst, parseEvent } from '../../../shared/nostr/event.js';
import { expiryOf } from '../../../shared/nostr/retention.js';
import { hasTrueId } from '../../write/admission.js';
import type { Counters } from '../event-log.js';
import type { IndexFault } from '../index-audit.js';
import { decodeTail, encodeTail, indexKeys } from '../index-keys.js';
import { addressKey, headFor, storageCost } from '../write-view.js';
import { type LmdbTables, readCounters, readTail } from './tables.js';

export interface Finding extends IndexFault {
  /** Holds only inside the write transaction that made the finding. */
  fix(): void;
}

/** All that the tables should say of one stored event. */
export interface Expected {
  seq: number;
  event: NostrEvent;
  tail: string;
  keys: ReadonlySet<string>;
  address: string | undefined;
  cost: number;
}

const NO_VALUE: Buffer = Buffer.alloc(0);
const NO_KINDS: ReadonlySet<number> = new Set();
const PREFIX_DIGITS: Readonly<Record<string, number>> = { '01': 2, '02': 6, '03': 66, '04': 70, '06': 14 };

function afterText(key: string, start: number): number {
  const first = Number.parseInt(key.slice(start, start + 2), 16);
  return start + 2 + 2 * (first >= 0xfe ? 32 : first);
}

/** The event that an index key points at. NaN if the key has no form that we write. */
export function seqOfKey(key: string): number {
  const start = PREFIX_DIGITS[key.slice(0, 2)] ?? afterText(key, afterText(key, 2));
  return decodeTail(key.slice(start)).seq;
}

/** Judges single entries. Each call is synchronous, so it sees one state of the store. */
export class Inspector {
  constructor(
    private readonly tables: LmdbTables,
    private readonly sessionKinds: ReadonlySet<number>,
  ) {}

  /** A damaged record says nothing of what its entries should be, so they are left as they are. */
  expectedOf(seq: number): Expected | 'absent' | 'damaged' {
    const json = Number.isNaN(seq) ? undefined : this.tables.events.get(seq);
    if (json === undefined) return 'absent';
    const event = parseEvent(parseJson(json));
    if (!('id' in event && hasTrueId(event))) return 'damaged';
    const head = headFor({ event, json }, seq, NO_KINDS);
    // An event stored before its kind was declared a session kind keeps the entries that it was given.
    if (head.expiresAt !== undefined && readTail(this.tables, event.id) !== encodeTail(head)) {
      head.expiresAt = expiryOf(event, this.sessionKinds);
    }
    return {
      seq,
      event,
      tail: encodeTail(head),
      keys: new Set(indexKeys(event, head)),
      address: addressKey(event, this.sessionKinds),
      cost: storageCost({ event, json }),
    };
  }

  ofEvent(expected: Expected): Finding | undefined {
    const { ids, index, addresses } = this.tables;
    const { event, tail, address } = expected;
    const lacksId = readTail(this.tables, event.id) !== tail;
    const lacksAddress = address !== undefined && addresses.get(address) !== event.id;
    const surplus = lacksId || lacksAddress ? this.surplusBeside(expected) : undefined;
    const lackingKeys = [...expected.keys].filter((key) => !index.doesExist(key));
    const lacking = lackingKeys.length + Number(lacksId) + Number(lacksAddress);
    if (lacking === 0) return undefined;
    return {
      problem: surplus ? 'stray' : 'missing',
      detail: surplus
        ? `event ${surplus.event.id} is stored twice, or beside the version that replaced it`
        : `event ${event.id} lacks ${lacking} of its index entries`,
      fix: () => {
        if (surplus) this.drop(surplus);
        if (surplus === expected) return;
        ids.putSync(event.id, Buffer.from(tail, 'hex'));
        if (address !== undefined) addresses.putSync(address, event.id);
        for (const key of lackingKeys) index.putSync(key, NO_VALUE);
      },
    };
  }

  ofId(id: string): Finding | undefined {
    if (!this.tables.ids.doesExist(id)) return undefined;
    const found = this.named(id);
    if (found === 'damaged' || (found !== 'absent' && found.event.id === id)) return undefined;
    const detail = `the entry for the id ${id} points at no such event`;
    return { problem: 'stray', detail, fix: () => this.tables.ids.removeSync(id) };
  }

  ofAddress(address: string): Finding | undefined {
    const id = this.tables.addresses.get(address);
    if (id === undefined) return undefined;
    const found = this.named(id);
    if (found === 'damaged' || (found !== 'absent' && found.address === address)) return undefined;
    const detail = `the address with digest ${address} names no event of that address`;
    return { problem: 'stray', detail, fix: () => this.tables.addresses.removeSync(address) };
  }

  ofKey(key: string, found: ReturnType<Inspector['expectedOf']>): Finding | undefined {
    if (found === 'damaged' || (found !== 'absent' && found.keys.has(key))) return undefined;
    if (!this.tables.index.doesExist(key)) return undefined;
    const detail = `an index entry for record ${seqOfKey(key)} matches no stored event`;
    return { problem: 'stray', detail, fix: () => this.tables.index.removeSync(key) };
  }

  /** Counters that cannot be read count as nothing. */
  counters(): Counters {
    const zero = { head: 0, events: 0, bytes: 0 };
    try {
      const { head, events, bytes } = readCounters(this.tables);
      return [head, events, bytes].every(Number.isSafeInteger) ? { head, events, bytes } : zero;
    } catch {
      return zero;
    }
  }

  addToCounters(change: Partial<Counters>): void {
    const counters = this.counters();
    for (const name of ['head', 'events', 'bytes'] as const) counters[name] += change[name] ?? 0;
    this.tables.meta.putSync('counters', JSON.stringify(counters));
  }

  private named(id: string): ReturnType<Inspector['expectedOf']> {
    const tail = /^[0-9a-f]+$/.test(id) ? readTail(this.tables, id) : undefined;
    return tail === undefined ? 'absent' : this.expectedOf(decodeTail(tail).seq);
  }

  /** While an entry was lost, a write may have kept what it would otherwise have turned down or replaced. */
  private surplusBeside(expected: Expected): Expected | undefined {
    const { seq, event, address } = expected;
    const twin = this.named(event.id);
    if (typeof twin === 'object' && twin.seq !== seq && twin.event.id === event.id) {
      // Of two copies whose signatures differ, one may be damaged: the later was checked more recently.
      return twin.seq > seq ? expected : twin;
    }
    const holder = address === undefined ? 'absent' : this.named(this.tables.addresses.get(address) ?? '');
    if (typeof holder !== 'object' || holder.address !== address || holder.event.id === event.id)
      return undefined;
    return newestFirst(holder.event, event) < 0 ? expected : holder;
  }

  private drop({ seq, event, tail, keys, cost }: Expected): void {
    this.tables.events.removeSync(seq);
    if (readTail(this.tables, event.id) === tail) this.tables.ids.removeSync(event.id);
    for (const key of keys) this.tables.index.removeSync(key);
    this.addToCounters({ events: -1, bytes: -cost });
  }
}
