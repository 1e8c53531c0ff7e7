// Takes the events of a damaged store: first in order from its sound pages, then whatever lies loose on any page.

import { SignaturePool } from '../../../relay/signatures/pool.js';
import {
  type AppendOutcome,
  type LogReader,
  type LogWriter,
  NO_QUOTA,
} from '../../../relay/store/event-log.js';
import { asksToVanish } from '../../../relay/write/admission.js';
import { eventWriter } from '../../../relay/write/event-writer.js';
import { isHex64 } from '../../../shared/hex.js';
import { MAX_TIME, type NostrEvent } from '../../../shared/nostr/event.js';
import { isEphemeral } from '../../../shared/nostr/kinds.js';
import { retentionOf } from '../../../shared/nostr/retention.js';
import { inBatches } from '../../batches.js';
import { authenticate } from '../../log-walk.js';
import type { Reporter } from '../../reporter.js';
import { eventTextIn, looseEvents } from './loose.js';
import type { OldTables, Presence } from './old-tables.js';

interface Candidate {
  json: string;
  presence: Presence;
  isRecord: boolean;
}

/** An event that the old store's index names and the new store lacks. */
export interface UnsalvagedEvent {
  id: string;
  kind: number;
  createdAt?: number;
}

/** An id has a number and the kind. In format 1 it has a time that counts down, the id and the kind. */
function indexed(key: Buffer, value: Buffer): UnsalvagedEvent | undefined {
  const id = key.toString('hex');
  if (!isHex64(id) || value.length < 8) return undefined;
  if (value.length < 40) return { id, kind: value.readUInt16BE(6) };
  return { id, kind: value.readUInt16BE(38), createdAt: MAX_TIME - value.readUIntBE(0, 6) };
}

export class EventSalvage {
  /** Sound game events with nothing in this file to show that the store took them. */
  readonly unproven: Map<string, NostrEvent> = new Map();
  /** Held by the old store, and turned down by the new one's rules, as an event that was about to vanish is. */
  private readonly barred: Set<string> = new Set();
  private readonly signatures: SignaturePool = new SignaturePool();
  /** Every record of the last commit was read, and is sound. */
  private isExact: boolean = false;
  private damaged: number = 0;
  private unvouched: number = 0;

  constructor(
    private readonly tables: OldTables,
    private readonly log: LogReader & LogWriter,
    private readonly reporter: Pick<Reporter<unknown>, 'progress'>,
  ) {}

  async run(): Promise<void> {
    const sizeOf = ({ json }: Candidate): number => json.length;
    try {
      await inBatches(this.inOrder(), sizeOf, (batch) => this.take(batch));
      this.isExact = this.tables.wasReadWhole('events') && this.damaged === 0;
      // Even then, since the account may list what a sound tree has lost.
      await inBatches(this.loose(), sizeOf, (batch) => this.take(batch));
      for (const id of this.unproven.keys()) if (await this.log.has(id)) this.unproven.delete(id);
    } finally {
      await this.signatures.close();
    }
  }

  store(events: readonly NostrEvent[]): Promise<AppendOutcome[]> {
    const writer = eventWriter(this.log, NO_QUOTA);
    return Promise.all(
      events.map((event) =>
        writer.add({ event, json: JSON.stringify(event), vanishes: asksToVanish(event, () => false) }),
      ),
    );
  }

  /** Those that the index still names, and the most that there can be in all, if that can be told. */
  async losses(head: number | undefined): Promise<{ named: UnsalvagedEvent[]; count: number | undefined }> {
    if (this.isExact) return { named: [], count: 0 };
    const named: UnsalvagedEvent[] = [];
    for (const [key, value] of this.tables.entries('ids')) {
      const event = indexed(key, value);
      if (event && !this.barred.has(event.id) && !(await this.log.has(event.id))) named.push(event);
    }
    if (this.tables.wasReadWhole('ids')) return { named, count: named.length };
    const size = this.tables.sizeOf('events');
    if (size === undefined) return { named, count: undefined };
    // An event that no index vouches for may be one that was removed, and must not hide the loss of another.
    const held = (await this.log.usage()).events + this.barred.size;
    const most = Math.min(size - held + this.unvouched, (head ?? Number.POSITIVE_INFINITY) - held);
    return { named, count: Math.max(most, named.length) };
  }

  private *inOrder(): Generator<Candidate> {
    let done = 0;
    for (const [, value] of this.tables.entries('events')) {
      this.reporter.progress('reading events', ++done / (this.tables.sizeOf('events') ?? Number.NaN));
      yield { json: eventTextIn(value), presence: 'held', isRecord: true };
    }
  }

  private async *loose(): AsyncGenerator<Candidate> {
    const { file } = this.tables;
    const pages = file.bytes / file.pageBytes;
    for (const [number, page] of file.pages()) {
      this.reporter.progress('searching every page for events', number / pages);
      for (const event of looseEvents(file, number, page)) {
        if (!isHex64(event.id) || (await this.log.has(event.id))) continue;
        const json = event.json();
        const presence = this.tables.presence('ids', Buffer.from(event.id, 'hex'), page);
        if (json !== undefined) yield { json, presence, isRecord: event.isRecord() };
      }
    }
  }

  private async take(batch: readonly Candidate[]): Promise<void> {
    const read = await Promise.all(batch.map(({ json }) => authenticate(json, this.signatures.check)));
    const taken = batch.flatMap((candidate, index) => {
      const event = read[index] as NostrEvent | string;
      if (typeof event === 'string') this.damaged++;
      return typeof event === 'object' && this.admits(event, candidate) ? { ...candidate, event } : [];
    });
    const outcomes = await this.store(taken.map(({ event }) => event));
    for (const [index, { event, presence }] of taken.entries()) {
      // The unused middle of a page may hold the remains of a record that has moved.
      this.unproven.delete(event.id);
      if (outcomes[index] === 'duplicate') continue;
      if (outcomes[index] !== 'stored' && presence === 'held') this.barred.add(event.id);
      if (outcomes[index] === 'stored' && presence !== 'held') this.unvouched++;
    }
  }

  /** What a sound index lacks was deleted, replaced or never committed. Nothing permanent is ever removed. */
  private admits(event: NostrEvent, { presence, isRecord }: Candidate): boolean {
    const { sessionKinds } = this.log;
    if (!sessionKinds.has(event.kind))
      return (
        !isEphemeral(event.kind) &&
        (presence !== 'absent' || retentionOf(event.kind, sessionKinds) === 'permanent')
      );
    if (presence === 'held' || (presence === 'unknown' && isRecord)) return true;
    this.unproven.set(event.id, event);
    return false;
  }
}
