// Holds the tables of the embedded store against its events, and repairs them.

import { crc32 } from 'node:zlib';
import { commit } from '../../../../shared/lmdb.js';
import type { LogUsage } from '../../event-log.js';
import type { IndexAudit, IndexFault } from '../../index-audit.js';
import { FIRST_OWN_KEY } from '../chain.js';
import { bytesOf, ENTRY_BYTES, EXPIRY_TERM, IndexEntry } from '../entries.js';
import { keysOf } from '../table.js';
import { CHAINS, DISCARDED, type LmdbTables, lastSeq, readCounters } from '../tables.js';
import { withView } from '../write-view.js';
import { type Finding, type FoundBlock, type IndexTable, Inspector } from './findings.js';
import { brokenLinks, damagedEntries } from './links.js';

interface Audited {
  tables: LmdbTables;
  sessionKinds: ReadonlySet<number>;
}

/** What was seen of a run of consecutive records. */
interface Tally extends LogUsage {
  /** The checksums of the index entries that the events call for, less those of the entries that were found. */
  balance: number;
}

const SEQS_PER_TALLY = 256;
const INDEX_TABLES: readonly IndexTable[] = ['newest', 'older'];

/** One pass over the tables. */
class AuditRun {
  private readonly tables: LmdbTables;
  private readonly inspector: Inspector;
  private readonly tallies: Map<number, Tally> = new Map();
  private lastSeq: number = 0;

  constructor(
    private readonly store: Audited,
    private readonly repairs: boolean,
    private readonly onProgress?: (fraction: number) => void,
  ) {
    this.tables = store.tables;
    this.inspector = new Inspector(store.tables, store.sessionKinds);
  }

  async *faults(): AsyncGenerator<IndexFault> {
    const { inspector, tables } = this;
    tables.root.resetReadTxn();
    const discarded = [...tables.meta.getKeys({ start: DISCARDED, end: `${DISCARDED}:` })];
    // First, since no event can be stored while the head is too low.
    yield* await this.settle([0], () => this.inspectHead());
    for (const name of CHAINS) yield* damagedEntries(tables, tables[name], this.repairs);
    yield* this.fromEvents();
    for await (const ids of keysOf(tables.ids.table, FIRST_OWN_KEY))
      yield* await this.settle(ids, (id) => inspector.ofId(id));
    yield* await this.totals(discarded.length);
    if (this.repairs && discarded.length > 0)
      await commit(tables.root, () => discarded.map((key) => tables.meta.removeSync(key)));
    for await (const addresses of keysOf(tables.addresses.table, FIRST_OWN_KEY)) {
      yield* await this.settle(addresses, (address) => inspector.ofAddress(address));
    }
    if ([...this.tallies.values()].some(({ balance }) => balance !== 0)) {
      const isSuspect = (seq: number): boolean => this.tallyOf(seq).balance !== 0;
      yield* this.blocks((table, block) => inspector.ofEntries(table, block, isSuspect));
    }
    for (const name of CHAINS) yield* brokenLinks(tables, tables[name], this.repairs);
  }

  /** The first half: every event is where the index says. The second looks for what points at no event. */
  async *fromEvents(): AsyncGenerator<IndexFault> {
    yield* this.blocks(
      (table, block) => this.inspector.ofBlock(table, block),
      (block) => this.subtract(block),
    );
    yield* this.events();
    if ([...this.tallies.values()].some(({ balance }) => balance !== 0)) yield* this.lackingEntries();
  }

  /** A repair looks again under the write lock, since a writer may have come between. */
  private async settle<T>(
    items: readonly T[],
    inspect: (item: T) => Finding | undefined,
  ): Promise<IndexFault[]> {
    const { tables, sessionKinds } = this.store;
    const findings = items.map(inspect);
    const suspects = items.filter((_, index) => findings[index]);
    if (!this.repairs || suspects.length === 0) return findings.flatMap((finding) => finding?.fault ?? []);
    return commit(tables.root, () =>
      suspects.flatMap((item) =>
        withView(
          tables,
          sessionKinds,
          (view) => {
            const finding = inspect(item);
            finding?.fix?.(view);
            return finding?.fault ?? [];
          },
          true,
        ),
      ),
    );
  }

  private inspectHead(): Finding | undefined {
    const last = lastSeq(this.tables.events);
    const { head } = readCounters(this.tables);
    if (head >= last || typeof this.inspector.expectedOf(last) === 'string') return undefined;
    const detail = `the log is said to end at record ${head}, and holds record ${last}`;
    return {
      fault: { problem: 'counter', detail },
      fix: ({ counters }) => Object.assign(counters, { head: last }),
    };
  }

  private tallyOf(seq: number): Tally {
    const number = Math.floor(seq / SEQS_PER_TALLY);
    const tally = this.tallies.get(number) ?? { events: 0, bytes: 0, balance: 0 };
    this.tallies.set(number, tally);
    return tally;
  }

  private async *blocks(
    inspect: (table: IndexTable, block: FoundBlock) => Finding | undefined,
    onSound?: (block: FoundBlock) => void,
  ): AsyncGenerator<IndexFault> {
    for (const table of INDEX_TABLES) {
      for await (const keys of keysOf(this.tables[table].table, FIRST_OWN_KEY)) {
        yield* await this.settle(keys, (key) => {
          const block = this.inspector.block(table, key);
          const finding = block && inspect(table, block);
          if (block && !finding) onSound?.(block);
          return finding;
        });
      }
    }
  }

  private subtract({ term, entries }: FoundBlock): void {
    const start = crc32(term);
    const bytes = bytesOf(entries);
    for (let at = 0; at < entries.length; at += ENTRY_BYTES) {
      if (term === EXPIRY_TERM && this.inspector.isPermanent(IndexEntry.kind(bytes, at))) continue;
      const tally = this.tallyOf(IndexEntry.seq(bytes, at));
      tally.balance = (tally.balance - crc32(entries.slice(at, at + ENTRY_BYTES), start)) | 0;
    }
  }

  private inspectEvent(seq: number, looksUpTerms: boolean): Finding | undefined {
    const expected = this.inspector.expectedOf(seq);
    return typeof expected === 'object'
      ? this.inspector.ofEvent(expected, looksUpTerms)
      : this.inspector.ofMisplaced(seq);
  }

  private async *events(): AsyncGenerator<IndexFault> {
    const end = lastSeq(this.tables.events);
    for await (const seqs of keysOf(this.tables.events, 0)) {
      this.onProgress?.(this.lastSeq / end);
      const suspects = seqs.filter((seq) => {
        const expected = this.inspector.expectedOf(seq);
        if (expected === 'absent') return false;
        const tally = this.tallyOf(seq);
        this.lastSeq = seq;
        tally.events++;
        // The cost of a damaged record is unknown.
        tally.bytes += expected === 'damaged' ? Number.NaN : expected.cost;
        if (expected === 'damaged') return true;
        for (const [term, entry] of this.inspector.requiredOf(expected)) {
          tally.balance = (tally.balance + crc32(entry, crc32(term))) | 0;
        }
        return this.inspector.ofEvent(expected, false) !== undefined;
      });
      yield* await this.settle(suspects, (seq) => this.inspectEvent(seq, false));
    }
  }

  /** Only in the runs that do not balance. An event with a fault in its id or address has had its turn. */
  private async *lackingEntries(): AsyncGenerator<IndexFault> {
    for await (const seqs of keysOf(this.tables.events, 0)) {
      const suspects = seqs.filter(
        (seq) => this.tallyOf(seq).balance !== 0 && !this.inspectEvent(seq, false),
      );
      yield* await this.settle(suspects, (seq) => this.inspectEvent(seq, true));
    }
  }

  private recount(range: { start: number; end?: number }): LogUsage {
    const sum = { events: 0, bytes: 0 };
    for (const seq of this.tables.events.getKeys(range)) {
      const expected = this.inspector.expectedOf(seq);
      sum.events++;
      sum.bytes += typeof expected === 'object' ? expected.cost : Number.NaN;
    }
    return sum;
  }

  /**
   * The counters hold for one instant, and the tallies were made over many. But records are only ever removed
   * from a run or mended, so a sound run with as many as before is unchanged, and one snapshot need read only the others.
   */
  private held(): LogUsage {
    const actual = this.recount({ start: this.lastSeq + 1 });
    for (const [number, tally] of this.tallies) {
      const start = number * SEQS_PER_TALLY;
      if (start > this.lastSeq) continue;
      const end = Math.min(start + SEQS_PER_TALLY, this.lastSeq + 1);
      const isUnchanged =
        this.tables.events.getKeysCount({ start, end }) === tally.events && tally.bytes >= 0;
      const { events, bytes } = isUnchanged ? tally : this.recount({ start, end });
      actual.events += events;
      actual.bytes += bytes;
    }
    // A lost permanent event keeps its room, as a damaged one does, until it is mended or given up.
    const lost = [...this.inspector.lostSeqs].filter((seq) => !this.tables.events.doesExist(seq)).length;
    return { events: actual.events + lost, bytes: lost > 0 ? Number.NaN : actual.bytes };
  }

  private async totals(discarded: number): Promise<IndexFault[]> {
    const { tables, sessionKinds } = this.store;
    tables.root.resetReadTxn();
    const stated = readCounters(tables);
    const actual = this.held();
    const error = { events: actual.events - stated.events, bytes: actual.bytes - stated.bytes || 0 };
    if (error.events === 0 && error.bytes === 0) return [];
    // Writers add to the counters, so the error stays the same whatever they have done since.
    const correct = ({ counters }: { counters: LogUsage }): void => {
      counters.events += error.events;
      counters.bytes += error.bytes;
    };
    if (this.repairs) await commit(tables.root, () => withView(tables, sessionKinds, correct));
    const said = `${stated.events} events of ${stated.bytes} bytes`;
    const detail = `the counters say ${said}, and the store holds ${actual.events} of ${stated.bytes + error.bytes}`;
    const lostEvents = -error.events - discarded;
    return [{ problem: 'counter', detail, ...(lostEvents > 0 && { lostEvents }) }];
  }
}

/** Finds every event that a query would miss, and only some of the other faults. */
export function unindexedEvents(
  store: Audited,
  onProgress: (fraction: number) => void,
): AsyncIterable<IndexFault> {
  return new AuditRun(store, false, onProgress).fromEvents();
}

export function lmdbAudit(store: Audited): IndexAudit {
  return {
    compare: () => new AuditRun(store, false).faults(),
    rebuild: () => new AuditRun(store, true).faults(),
  };
}
