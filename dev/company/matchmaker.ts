// Keeps the pool of Open Challenges, and publishes a Pairing for each two that match, oldest first.

import type { Client } from '../../client/game/api.js';
import type { Signer } from '../../client/network/connection/api.js';

import { Failure } from '../../shared/failure.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { draftPairing } from '../../shared/session/drafts.js';
import { type OpenChallenge, readOpenChallenge } from '../../shared/session/founding.js';
import { tryReading } from '../../shared/session/sifter.js';
import { demand, NonConforming } from '../../shared/session/tags.js';
import { type DevAccount, signerOf } from '../accounts.js';
import { match, type Query, type Seating } from './matching.js';
import type { Complain, Opponent } from './opponent.js';

interface Entry {
  challenge: OpenChallenge;
  /** Those of its module. */
  pairings: string[];
  /** The last reason for its wait that was logged. */
  said?: string;
}

const MAX_ENTRIES = 256;
const FOUND_WITHIN_SECONDS = 120;
/** By the relay's clock. Two players who enter one after the other get each other, and not the opponent. */
const ALONE_SECONDS = 3;
/** A filter may come to be met with no new entry. */
const ROUND_MS = 500;

export class Matchmaker {
  private readonly signer: Signer;
  private readonly arrivals: NostrEvent[] = [];
  private readonly pool: Map<string, Entry> = new Map();
  private isBusy: boolean = false;
  private nextRoundAtMs: number = 0;

  constructor(
    private readonly client: Client,
    private readonly account: DevAccount,
    private readonly opponent: Opponent | undefined,
    private readonly log: { note(summary: string): void; complain: Complain },
  ) {
    this.signer = signerOf(account);
    const onEvent = (event: NostrEvent): void => void this.arrivals.push(event);
    client.connection.subscribe({ kinds: [Kind.openChallenge], '#p': [account.pubkey] }, { onEvent });
  }

  tick(): void {
    const isDue = this.arrivals.length > 0 || (this.pool.size > 0 && performance.now() >= this.nextRoundAtMs);
    if (this.isBusy || !isDue) return;
    this.isBusy = true;
    this.round()
      .catch((error) => this.log.complain('the matchmaker could not finish a round', error))
      .finally(() => {
        this.isBusy = false;
        this.nextRoundAtMs = performance.now() + ROUND_MS;
      });
  }

  /** A Pairing is stamped a second ahead. */
  private hasLapsed({ deadline }: OpenChallenge): boolean {
    return deadline <= this.client.connection.now();
  }

  private async admit(event: NostrEvent): Promise<void> {
    // The log has explained one that does not conform, and the opponent's are paired as they are made.
    const challenge = tryReading(event, readOpenChallenge);
    if (challenge instanceof NonConforming || event.pubkey === this.opponent?.pubkey) return;
    if (challenge.matchmaker !== this.account.pubkey || this.hasLapsed(challenge)) return;
    const own = await this.client.connection.query({
      kinds: [Kind.pairing],
      authors: [this.account.pubkey],
      '#e': [event.id],
    });
    if (own.length > 0) return;
    if (this.pool.size >= MAX_ENTRIES) throw new Failure('unavailable', `${MAX_ENTRIES} are waiting already`);
    const { game, description } = await this.client.loadRules(challenge.terms.rules);
    demand(game === challenge.terms.game, `its game is not ${game}, that of its Rule System`);
    for (const variant of challenge.variants.values()) {
      demand(Object.hasOwn(description.variants, variant), `its Rule System has no variant ${variant}`);
    }
    this.pool.set(event.id, { challenge, pairings: Object.keys(description.positions) });
  }

  private async round(): Promise<void> {
    // Also those that come while a module loads.
    for (let event = this.arrivals.shift(); event; event = this.arrivals.shift()) {
      const summary = `the matchmaker passes over ${event.id.slice(0, 8)}`;
      await this.admit(event).catch((error) => this.log.complain(summary, error));
    }
    const answers = new Map<string, Promise<NostrEvent[]>>();
    const query: Query = (filter) => {
      const key = JSON.stringify(filter);
      if (!answers.has(key)) answers.set(key, this.client.connection.query(filter));
      return answers.get(key) as Promise<NostrEvent[]>;
    };
    for (const [id, { challenge }] of this.pool) {
      if (this.hasLapsed(challenge) && this.pool.delete(id))
        this.log.note(`Open Challenge ${id.slice(0, 8)} has lapsed`);
    }
    for (const entry of this.pool.values()) await this.seek(entry, query);
  }

  private async seek(entry: Entry, query: Query): Promise<void> {
    const { challenge, pairings } = entry;
    let reason = 'nobody else is in the pool';
    for (const { challenge: other } of this.pool.values()) {
      if (other === challenge) continue;
      const found = await match(challenge, other, pairings, query);
      if (typeof found !== 'string') return this.pair(found);
      reason = `it does not match ${other.id.slice(0, 8)}, as ${found}`;
    }
    const found = await this.matchWithOpponent(entry, query);
    if (found) return this.pair(found);
    if (entry.said !== reason) this.log.note(`Open Challenge ${challenge.id.slice(0, 8)} waits: ${reason}`);
    entry.said = reason;
  }

  private async matchWithOpponent(
    { challenge, pairings }: Entry,
    query: Query,
  ): Promise<Seating | undefined> {
    const { opponent } = this;
    const { timing } = challenge.terms;
    const isAlone =
      this.arrivals.length === 0 &&
      this.client.connection.now() + 1 >= challenge.event.created_at + ALONE_SECONDS;
    if (!opponent || !isAlone || !('relay' in timing)) return undefined;
    const mirror: OpenChallenge = {
      ...challenge,
      player: opponent.pubkey,
      variants: new Map(),
      filter: { mode: 'everyone' },
    };
    if (typeof (await match(challenge, mirror, pairings, query)) === 'string') return undefined;
    const entered = readOpenChallenge(await opponent.enterBeside(challenge, timing.relay));
    const found = await match(challenge, entered, pairings, query);
    if (typeof found !== 'string') return found;
    this.pool.delete(challenge.id);
    throw new Failure(
      'failed',
      `the opponent cannot repeat the terms of ${challenge.id.slice(0, 8)}: ${found}`,
    );
  }

  private async pair({ entries, variants }: Seating): Promise<void> {
    const { first, second } = entries;
    // First, so that an event which may or may not be stored never leads to a second Pairing.
    for (const { id } of [first, second]) this.pool.delete(id);
    await this.client.connection.publish((createdAt) => {
      demand(createdAt <= Math.min(first.deadline, second.deadline), 'an entry lapsed as it was paired');
      const challenges = { first: first.event, second: second.event };
      return draftPairing(challenges, { variants, createdAt, foundUntil: createdAt + FOUND_WITHIN_SECONDS });
    }, this.signer);
  }
}
