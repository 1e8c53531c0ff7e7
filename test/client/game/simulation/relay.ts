// A timing relay in memory, in rulekeep's manner or in Sashité's.

import { matchFilter } from 'nostr-tools/filter';
import type { NostrEvent } from '../../../../shared/nostr/event.js';

export interface Manner {
  /** It says `finish`, its role and its rate. Sashité's does none of that. */
  isRulekeep: boolean;
  rate: number;
  /** Refused events count against the rate too. */
  countsEverySend: boolean;
}

const TIMED = [3418, 3419, 3420, 3422, 3423, 3425];

interface Peer {
  reply(...frame: unknown[]): void;
  filters: Map<string, object>;
}

export class ModelRelay {
  readonly events: NostrEvent[] = [];
  rateRefusals = 0;
  private readonly sends = new Map<string, number[]>();
  private readonly peers = new Set<Peer>();

  constructor(private readonly manner: Manner) {}

  get document() {
    const { isRulekeep, rate } = this.manner;
    const limitation = { created_at_lower_limit: 1, created_at_upper_limit: 5, min_pow_difficulty: 0 };
    return isRulekeep
      ? { role: 'timing', limitation: { ...limitation, max_events_per_minute: rate } }
      : { limitation };
  }

  accept(send: (text: string) => void) {
    const peer: Peer = { reply: (...frame) => send(JSON.stringify(frame)), filters: new Map() };
    this.peers.add(peer);
    return {
      receive: (text: string) => this.receive(peer, JSON.parse(text)),
      end: () => this.peers.delete(peer),
    };
  }

  private receive({ reply, filters }: Peer, [type, subject, filter]) {
    if (type === 'CLOSE') filters.delete(subject);
    if (type === 'REQ') {
      filters.set(subject, filter);
      const matches = this.events
        .filter((event) => matchFilter(filter, event))
        .sort((a, b) => b.created_at - a.created_at);
      for (const event of matches.slice(0, filter.limit)) reply('EVENT', subject, event);
      reply('EOSE', subject, ...(this.manner.isRulekeep ? [['finish']] : []));
    }
    if (type !== 'EVENT') return;
    const refusal = this.refusalOf(subject);
    reply('OK', subject.id, !refusal, refusal ?? '');
    if (refusal) return;
    this.events.push(subject);
    for (const peer of this.peers)
      for (const [id, wanted] of peer.filters)
        if (matchFilter(wanted, subject)) peer.reply('EVENT', id, subject);
  }

  /** In the order and the words of Sashité's relay. */
  private refusalOf({ id, pubkey, kind, created_at }: NostrEvent) {
    const { rate, countsEverySend } = this.manner;
    const now = Math.floor(Date.now() / 1000);
    const recent = (this.sends.get(pubkey) ?? []).filter((atMs) => atMs > Date.now() - 60_000);
    let refusal: string | undefined;
    if (TIMED.includes(kind) && created_at < now - 1)
      refusal = `invalid: created_at ${created_at} is in the past (relay clock ${now}, tolerance 1s)`;
    else if (TIMED.includes(kind) && created_at > now + 5)
      refusal = `invalid: timestamp ${created_at} is too far in the future (relay clock ${now}, tolerance 5s)`;
    else if (recent.length >= rate) {
      refusal = `rate-limited: over ${rate} events per 60s from this signer`;
      this.rateRefusals++;
    } else if (this.events.some((event) => event.id === id)) refusal = 'duplicate: have it';
    this.sends.set(pubkey, refusal && !countsEverySend ? recent : [...recent, Date.now()]);
    return refusal;
  }
}
