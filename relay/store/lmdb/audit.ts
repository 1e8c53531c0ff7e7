import { setImmediate as nextTurn } from 'node:timers/promises';
import { crc32 } from 'node:zlib';
import type { Database } from 'lmdb';
import { commit } from '../../../shared/lmdb.js';
import type { IndexAudit, IndexFault } from '../index-audit.js';
import { type Finding, Inspector, seqOfKey } from './findings.js';
import type { LmdbLog } from './log.js';
import type { LmdbTables } from './tables.js';

/** What was seen of a run of consecutive records. */
interface Tally {
  events: number;
  /** NaN once a record is damaged, since its cost is then unknown. */
  bytes: number;
  /** The checksums of the index keys that the events call for, less those of the keys that were found. */
  balance: number;
}

const KEYS_PER_TRANSACTION = 500;
const FIRST_KEY = '00';
const SEQS_PER_TALLY = 256;

const tallyNumber = (seq: number): number => Math.floor(seq / SEQS_PER_TALLY);

/** One pass over the tables. */
class AuditRun {
  private readonly tables: LmdbTables;
  private readonly inspector: Inspector;
  private readonly tallies: Map<number, Tally> = new Map();
  private lastSeq: number = 0;

  constructor(
    log: LmdbLog,
    private readonly repairs: boolean,
  ) {
    this.tables = log.tables;
    this.inspector = new Inspector(log.tables, log.sessionKinds);
  }

  async *faults(): AsyncGenerator<IndexFault> {
    this.tables.root.resetReadTxn();
    // First, since a head that is too low lets the next write overwrite an event.
    yield* await this.settle([0], () => this.inspectHead());
    yield* this.events();
    yield* await this.totals();
    for await (const ids of this.pages(this.tables.ids, FIRST_KEY)) {
      yield* await this.settle(ids, (id) => this.inspector.ofId(id));
    }
    for await (const addresses of this.pages(this.tables.addresses, FIRST_KEY)) {
      yield* await this.settle(addresses, (address) => this.inspector.ofAddress(address));
    }
    yield* this.strayKeys();
  }

  private async *pages<K extends string | number>(
    table: Database<unknown, K>,
    first: K,
  ): AsyncGenerator<K[]> {
    for (let start = first, exclusiveStart = false; ; exclusiveStart = true) {
      await nextTurn();
      this.tables.root.resetReadTxn();
      const keys = [...table.getKeys({ start, exclusiveStart, limit: KEYS_PER_TRANSACTION })];
      if (keys.length > 0) yield keys;
      if (keys.length < KEYS_PER_TRANSACTION) return;
      start = keys.at(-1) as K;
    }
  }

  /** A repair looks again under the write lock, since a writer may have come between. */
  private async settle<T>(
    items: readonly T[],
    inspect: (item: T) => Finding | undefined,
  ): Promise<IndexFault[]> {
    const suspects = items.filter((item) => inspect(item) !== undefined);
    const judge = (): IndexFault[] =>
      suspects.flatMap((item) => {
        const finding = inspect(item);
        if (this.repairs) finding?.fix();
        return finding ? [{ problem: finding.problem, detail: finding.detail }] : [];
      });
    return this.repairs && suspects.length > 0 ? commit(this.tables.root, judge) : judge();
  }

  private inspectHead(): Finding | undefined {
    const [last = 0] = this.tables.events.getKeys({ reverse: true, limit: 1 });
    const { head } = this.inspector.counters();
    if (head >= last) return undefined;
    const detail = `the log is said to end at record ${head}, and holds record ${last}`;
    return { problem: 'counter', detail, fix: () => this.inspector.addToCounters({ head: last - head }) };
  }

  private async *events(): AsyncGenerator<IndexFault> {
    const inspect = (seq: number): Finding | undefined => {
      const expected = this.inspector.expectedOf(seq);
      return typeof expected === 'object' ? this.inspector.ofEvent(expected) : undefined;
    };
    for await (const seqs of this.pages(this.tables.events, 0)) {
      const suspects = seqs.filter((seq) => {
        const expected = this.inspector.expectedOf(seq);
        if (expected === 'absent') return false;
        const tally = this.tallies.get(tallyNumber(seq)) ?? { events: 0, bytes: 0, balance: 0 };
        this.tallies.set(tallyNumber(seq), tally);
        this.lastSeq = seq;
        tally.events++;
        tally.bytes += expected === 'damaged' ? Number.NaN : expected.cost;
        if (expected === 'damaged') return false;
        for (const key of expected.keys) tally.balance = (tally.balance + crc32(key)) | 0;
        return this.inspector.ofEvent(expected) !== undefined;
      });
      yield* await this.settle(suspects, inspect);
    }
  }

  private recount(range: { start: number; end?: number }): Omit<Tally, 'balance'> {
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
   * from a run, so a run with as many as before is unchanged, and one snapshot need read only the others.
   */
  private async totals(): Promise<IndexFault[]> {
    this.tables.root.resetReadTxn();
    const stated = this.inspector.counters();
    const actual = this.recount({ start: this.lastSeq + 1 });
    for (const [number, tally] of this.tallies) {
      const start = number * SEQS_PER_TALLY;
      const end = Math.min(start + SEQS_PER_TALLY, this.lastSeq + 1);
      const isUnchanged = this.tables.events.getKeysCount({ start, end }) === tally.events;
      const { events, bytes } = isUnchanged ? tally : this.recount({ start, end });
      actual.events += events;
      actual.bytes += bytes;
    }
    const error = { events: actual.events - stated.events, bytes: actual.bytes - stated.bytes || 0 };
    if (error.events === 0 && error.bytes === 0) return [];
    // Writers add to the counters, so the error stays the same whatever they have done since.
    if (this.repairs) await commit(this.tables.root, () => this.inspector.addToCounters(error));
    const said = `${stated.events} events of ${stated.bytes} bytes`;
    const held = `${actual.events} of ${stated.bytes + error.bytes}`;
    return [{ problem: 'counter', detail: `the counters say ${said}, and the store holds ${held}` }];
  }

  /** Reading the event of every key would take many times longer, so only runs that do not balance get that. */
  private async *strayKeys(): AsyncGenerator<IndexFault> {
    const inspect = (key: string): Finding | undefined =>
      this.inspector.ofKey(key, this.inspector.expectedOf(seqOfKey(key)));
    const tallyOf = (key: string): Tally | undefined => {
      const seq = seqOfKey(key);
      return seq <= this.lastSeq ? this.tallies.get(tallyNumber(seq)) : undefined;
    };
    for await (const keys of this.pages(this.tables.index, FIRST_KEY)) {
      const untallied = keys.filter((key) => {
        const tally = tallyOf(key);
        if (tally) tally.balance = (tally.balance - crc32(key)) | 0;
        return !tally;
      });
      yield* await this.settle(untallied, inspect);
    }
    if ([...this.tallies.values()].every(({ balance }) => balance === 0)) return;
    for await (const keys of this.pages(this.tables.index, FIRST_KEY)) {
      yield* await this.settle(
        keys.filter((key) => tallyOf(key)?.balance),
        inspect,
      );
    }
  }
}

export function lmdbAudit(log: LmdbLog): IndexAudit {
  return {
    compare: () => new AuditRun(log, false).faults(),
    rebuild: () => new AuditRun(log, true).faults(),
  };
}
