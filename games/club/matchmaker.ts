// Keeps the pool of Open Challenges, and publishes a Pairing for each two that match, oldest first.

import { Refused } from '../../client/network/connection/publication.js';
import { Failure } from '../../shared/failure.js';
import type { Description } from '../../shared/module/abi.js';
import type { EventTemplate, NostrEvent } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { draftPairing } from '../../shared/session/drafts.js';
import { type OpenChallenge, readOpenChallenge } from '../../shared/session/founding.js';
import { tryReading } from '../../shared/session/sifter.js';
import { demand, NonConforming } from '../../shared/session/tags.js';
import type { Desk } from './desk.js';
import { match, type Query, type Seating } from './matching.js';

/** A player who enters the pool for one who has waited there alone. */
interface StandIn {
  pubkey: string;
  enterBeside(challenge: OpenChallenge, timingRelay: string): Promise<NostrEvent>;
}

export interface MatchmakerDesk extends Pick<Desk, 'connection' | 'signer' | 'pubkey'> {
  /** Throws for a Rule System that is not served. */
  describe(rules: string): Promise<Description>;
  standIn?: StandIn;
  /** Why an entry waits, or has left. */
  note?(summary: string): void;
  onPaired?(pairing: NostrEvent): void;
  complain(summary: string, cause: unknown): void;
}

interface Entry {
  challenge: OpenChallenge;
  /** Those of its module. */
  pairings: string[];
  /** The last round in which a partner was sought for it. */
  round: number;
  /** Entries that it has not matched, while it takes more than one round to try them all. */
  tried: WeakSet<OpenChallenge>;
  /** The last reason for its wait that was logged. */
  said?: string;
}

const MAX_ENTRIES = 256;
/** So many of the latest Open Challenges are read on connecting, and may wait to be admitted. */
const MAX_ARRIVALS = 1000;
const FOUND_WITHIN_SECONDS = 120;
/** By the relay's clock. Two players who enter one after the other get each other, and not the stand-in. */
const ALONE_SECONDS = 3;
/** A filter may come to be met with no new entry. */
const PAUSE_MS = 500;
/** Filters cost queries. After this, a round tries no more of them, and leaves their entries to the next. */
const ROUND_MS = 500;
const TICK_MS = 100;
const MINUTE_MS = 60_000;

const hasFilter = ({ filter }: OpenChallenge): boolean => filter.mode !== 'everyone';

export class Matchmaker {
  private readonly arrivals: NostrEvent[] = [];
  private readonly pool: Map<string, Entry> = new Map();
  private rounds: number = 0;
  /** Of the Pairings of the last minute. */
  private pairedAtMs: number[] = [];

  /** It works until the connection is closed. */
  constructor(private readonly desk: MatchmakerDesk) {
    desk.connection.subscribe(
      { kinds: [Kind.openChallenge], '#p': [desk.pubkey], limit: MAX_ARRIVALS },
      {
        onEvent: (event) => this.arrivals.push(event) > MAX_ARRIVALS && this.arrivals.shift(),
        onRefusal: (failure) => desk.complain('the matchmaker gets no Open Challenges', failure),
      },
    );
    void this.work();
  }

  private async work(): Promise<void> {
    const { link } = this.desk.connection;
    for (let nextAtMs = 0; !link.isClosed; await link.waitFor(TICK_MS).catch(() => {})) {
      const beganMs = performance.now();
      const isDue = this.arrivals.length > 0 || (this.pool.size > 0 && beganMs >= nextAtMs);
      if (!isDue || !link.trusted) continue;
      await this.round().catch((error) => this.complain('the matchmaker could not finish a round', error));
      nextAtMs = performance.now() + Math.max(PAUSE_MS, 2 * Math.min(performance.now() - beganMs, ROUND_MS));
    }
  }

  private complain(summary: string, cause: unknown): void {
    if (!this.desk.connection.link.isClosed) this.desk.complain(summary, cause);
  }

  /** A Pairing is stamped a second ahead. */
  private hasLapsed({ deadline }: OpenChallenge): boolean {
    return deadline <= this.desk.connection.now();
  }

  private async admit(event: NostrEvent): Promise<void> {
    const { connection, pubkey, standIn } = this.desk;
    // The stand-in's are paired as they are made.
    const challenge = tryReading(event, readOpenChallenge);
    if (challenge instanceof NonConforming || event.pubkey === standIn?.pubkey) return;
    if (challenge.matchmaker !== pubkey || this.hasLapsed(challenge)) return;
    const { game, variants, positions } = await this.desk.describe(challenge.terms.rules);
    demand(game === challenge.terms.game, `its game is not ${game}, that of its Rule System`);
    for (const variant of challenge.variants.values())
      demand(Object.hasOwn(variants, variant), `its Rule System has no variant ${variant}`);
    const filter = { kinds: [Kind.pairing], authors: [pubkey], '#e': [event.id] };
    if ((await connection.link.persist(() => connection.query(filter))).length > 0) return;
    this.pool.set(event.id, { challenge, pairings: Object.keys(positions), round: 0, tried: new WeakSet() });
    if (this.pool.size > MAX_ENTRIES) this.makeRoom();
  }

  /** Entries that match nothing and never lapse must not close the pool. Whoever has most loses their oldest. */
  private makeRoom(): void {
    const challenges = [...this.pool.values()].map(({ challenge }) => challenge);
    const counts = new Map<string, number>();
    for (const { player } of challenges) counts.set(player, (counts.get(player) ?? 0) + 1);
    const most = Math.max(...counts.values());
    this.leave(
      challenges.find(({ player }) => counts.get(player) === most)?.id ?? '',
      'gives way in a full pool',
    );
  }

  private leave(id: string, why: string): void {
    if (this.pool.delete(id)) this.desk.note?.(`Open Challenge ${id.slice(0, 8)} ${why}`);
  }

  private async round(): Promise<void> {
    const { connection } = this.desk;
    for (const [id, { challenge }] of this.pool) if (this.hasLapsed(challenge)) this.leave(id, 'has lapsed');
    // Also those that come while a module loads, but not so many that one gives way before it was tried.
    for (let room = MAX_ENTRIES / 2; room > 0 && this.arrivals.length > 0; room--) {
      const event = this.arrivals.shift() as NostrEvent;
      const summary = `the matchmaker passes over ${event.id.slice(0, 8)}`;
      await this.admit(event).catch((error) => this.complain(summary, error));
    }
    const [endsAtMs, until] = [performance.now() + ROUND_MS, connection.now() + 1];
    const answers = new Map<string, Promise<NostrEvent[]>>();
    const query: Query = (filter) => {
      const key = JSON.stringify(filter);
      // What cannot be read meets no filter, and holds up no other entry.
      if (!answers.has(key))
        answers.set(
          key,
          connection.query({ ...filter, until }).catch(() => []),
        );
      return answers.get(key) as Promise<NostrEvent[]>;
    };
    this.rounds++;
    for (const entry of [...this.pool.values()].sort((a, b) => a.round - b.round)) {
      const { challenge } = entry;
      const isLate = performance.now() > endsAtMs;
      if (!this.pool.has(challenge.id) || (isLate && hasFilter(challenge))) continue;
      if (!isLate) entry.round = this.rounds;
      await this.seek(entry, query, endsAtMs);
      // A Pairing may have waited for the rate, and new entries with it.
      if (!this.pool.has(challenge.id) && performance.now() > endsAtMs) return;
    }
  }

  private async seek(entry: Entry, query: Query, endsAtMs: number): Promise<void> {
    const { challenge, pairings, tried } = entry;
    let reason = 'nobody else is in the pool';
    let isCutShort = false;
    for (const { challenge: other } of this.pool.values()) {
      if (other === challenge || tried.has(other) || this.hasLapsed(other)) continue;
      if (performance.now() > endsAtMs && [challenge, other].some(hasFilter)) {
        isCutShort = true;
        continue;
      }
      tried.add(other);
      const found = await match(challenge, other, pairings, query);
      if (typeof found !== 'string') return this.pair(found);
      reason = `it does not match ${other.id.slice(0, 8)}, as ${found}`;
    }
    if (isCutShort) return;
    entry.tried = new WeakSet();
    const found = await this.matchWithStandIn(entry, query);
    if (found) return this.pair(found);
    if (entry.said !== reason)
      this.desk.note?.(`Open Challenge ${challenge.id.slice(0, 8)} waits: ${reason}`);
    entry.said = reason;
  }

  private async matchWithStandIn({ challenge, pairings }: Entry, query: Query): Promise<Seating | undefined> {
    const { standIn, connection } = this.desk;
    const { timing } = challenge.terms;
    const isAlone =
      this.arrivals.length === 0 && connection.now() + 1 >= challenge.event.created_at + ALONE_SECONDS;
    if (!standIn || !isAlone || !('relay' in timing)) return undefined;
    const mirror: OpenChallenge = {
      ...challenge,
      player: standIn.pubkey,
      variants: new Map(),
      filter: { mode: 'everyone' },
    };
    if (typeof (await match(challenge, mirror, pairings, query)) === 'string') return undefined;
    const entered = readOpenChallenge(await standIn.enterBeside(challenge, timing.relay));
    const found = await match(challenge, entered, pairings, query);
    if (typeof found !== 'string') return found;
    this.pool.delete(challenge.id);
    throw new Failure(
      'failed',
      `the opponent cannot repeat the terms of ${challenge.id.slice(0, 8)}: ${found}`,
    );
  }

  private async pair({ entries, variants }: Seating): Promise<void> {
    const { connection, signer, onPaired } = this.desk;
    const { first, second } = entries;
    // First, so that an event which may or may not be stored never leads to a second Pairing.
    for (const { id } of [first, second]) this.pool.delete(id);
    const challenges = { first: first.event, second: second.event };
    const draft = (createdAt: number): EventTemplate => {
      demand(createdAt <= Math.min(first.deadline, second.deadline), 'an entry lapsed as it was paired');
      return draftPairing(challenges, { variants, createdAt, foundUntil: createdAt + FOUND_WITHIN_SECONDS });
    };
    const nowMs = performance.now();
    this.pairedAtMs = [...this.pairedAtMs.filter((atMs) => atMs > nowMs - MINUTE_MS), nowMs];
    // Anyone can ask for Pairings, so they go before ratings only while they have had under a third of the rate.
    const urgency = this.pairedAtMs.length <= connection.terms.eventsPerMinute / 3 ? 'game' : undefined;
    const pairing = await connection.publish(draft, signer, { urgency }).catch((error: unknown) => {
      // Nothing is stored, so an entry that still stands must not go with one that has lapsed.
      if (error instanceof NonConforming || (error instanceof Refused && error.kind === 'unavailable'))
        this.arrivals.push(first.event, second.event);
      throw error;
    });
    onPaired?.(pairing);
  }
}
