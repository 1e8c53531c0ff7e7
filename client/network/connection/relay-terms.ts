// What a client must learn of a relay before it can publish there: its clock, window, rate, price in work and key.

import type { Clock } from '../../../shared/clock.js';
import { isIntegerUpTo, isRecord } from '../../../shared/nostr/event.js';
import { DEFAULT_MIN_POW_BITS } from '../../../shared/nostr/proof-of-work.js';
import type { Whereabouts } from '../../../shared/receipt/addresses.js';
import { announcementIn } from '../../../shared/receipt/announcement.js';
import type { ServerUrl } from '../../../shared/server-url.js';
import type { RelayLink } from '../relay/link.js';

/** A relay's answer to the request for its NIP-11 document. */
interface Information {
  document: unknown;
  /** The `Date` header, unless the answer came from a cache. */
  date?: string;
}

export type ReadInformation = (relay: ServerUrl, signal: AbortSignal) => Promise<Information>;

/** By the local clock, and by one that nobody can set. */
export interface LocalMoment {
  localMs: number;
  steadyMs: number;
}

const TIMEOUT_MS = 5_000;
/** Two clocks drift apart by a fraction of a second in this time. */
const MAX_AGE_MS = 3_600_000;
const RETRY_MS = 60_000;
/** Sashité's relay does not announce it. */
const SASHITE_EVENTS_PER_MINUTE = 30;

/** The name in the NIP-11 document of `dev`, whose clock may jump or stand still at any time. */
export const DEV_NAME = 'rulekeep dev';

export class RelayTerms {
  // Sashité's values hold until the relay says otherwise.
  minPow: number = DEFAULT_MIN_POW_BITS;
  maxPastSeconds: number = 1;
  maxFutureSeconds: number = 5;
  /** The key that signs its games' receipts. To name one that never signs would leave a game unconfirmed for ever. */
  timingKey: string | undefined;
  whereabouts: Whereabouts[] | undefined;
  /** As it announces them, unchecked. */
  mirrors: unknown;
  /** Unknown until a document has come. */
  hasWindow: boolean | undefined;
  /** The clock of `dev` is frozen, so no wait for it would end. */
  standsStill: boolean = false;
  private rates: { announced: number; enforced: number } = { announced: Infinity, enforced: Infinity };
  private offsetMs: number = 0;
  private maxAgeMs: number = RETRY_MS;
  /** When the document was last asked for. */
  private asked: LocalMoment = { localMs: 0, steadyMs: 0 };
  /** The last second that the relay has named, and when it first did. */
  private reading?: { seconds: number; steadyMs: number };

  constructor(
    private readonly link: RelayLink,
    private readonly readInformation: ReadInformation,
    private readonly localClock: Clock,
  ) {}

  get eventsPerMinute(): number {
    return Math.min(this.rates.announced, this.rates.enforced);
  }

  /** The last second that the relay has named. */
  get toldTime(): number | undefined {
    return this.reading?.seconds;
  }

  now(): number {
    return Math.floor((this.localClock() + this.offsetMs) / 1000);
  }

  moment(): LocalMoment {
    return { localMs: this.localClock(), steadyMs: performance.now() };
  }

  /** Whether either clock may have moved against the other, as when this machine has slept or its time was set. */
  isInDoubt(): boolean {
    const ageMs = performance.now() - this.asked.steadyMs;
    return ageMs >= this.maxAgeMs || Math.abs(this.localClock() - this.asked.localMs - ageMs) > 1000;
  }

  /** From a refusal in Sashité's words. Gives the relay's time, if it names that. */
  learnFrom(refusal: string, asked: LocalMoment): number | undefined {
    const named = (pattern: RegExp): number => Number(pattern.exec(refusal)?.[1]);
    this.minPow = Math.max(this.minPow, named(/^pow:.*minimum\D*(\d+)/) || 0);
    this.rates.enforced = named(/over (\d+) events per 60s/) || this.rates.enforced;
    return this.observe(named(/relay clock (\d+)/), asked);
  }

  /** Reads the NIP-11 document, and gives the time in its `Date` header. Both are optional, so this never fails. */
  async refresh(): Promise<number | undefined> {
    const [before, asked] = [this.asked, this.moment()];
    this.asked = asked;
    const answer = await this.link
      .within(TIMEOUT_MS, (signal) => this.readInformation(this.link.url, signal))
      .catch(() => undefined);
    // What was in doubt still is.
    if (!answer && this.asked === asked && this.hasWindow !== undefined) this.asked = before;
    if (isRecord(answer?.document)) this.adopt(answer.document);
    return this.observe(Date.parse(answer?.date ?? '') / 1000, asked);
  }

  /** The relay's clock showed `seconds` at some moment since it was asked. */
  private observe(seconds: number, asked: LocalMoment): number | undefined {
    if (Number.isNaN(seconds)) return undefined;
    if (this.reading?.seconds !== seconds) this.reading = { seconds, steadyMs: performance.now() };
    this.standsStill = this.maxAgeMs === 0 && asked.steadyMs - this.reading.steadyMs > 1100;
    const least = seconds * 1000 - this.localClock();
    const most = least + 999 + performance.now() - asked.steadyMs;
    const nearest = Math.min(Math.max(this.offsetMs, least), most);
    // Small corrections add up to a better guess than any one reading gives.
    this.offsetMs =
      Math.abs(nearest - this.offsetMs) < 1000 ? nearest : Math.min((least + most) / 2, least + 999);
    return seconds;
  }

  private adopt(document: Record<string, unknown>): void {
    this.maxAgeMs = document.name === DEV_NAME ? 0 : MAX_AGE_MS;
    const { key, signsReceipts, windowSeconds, whereabouts } = announcementIn(document, this.link.url.relay);
    this.whereabouts = whereabouts;
    this.hasWindow = windowSeconds !== undefined;
    this.timingKey = signsReceipts && this.hasWindow ? key : undefined;
    this.mirrors = document.mirrors;
    const limits = document.limitation;
    if (!isRecord(limits)) return;
    const given = (name: string, max: number): number | undefined => {
      const value = limits[name];
      return isIntegerUpTo(value, max) ? value : undefined;
    };
    this.minPow = given('min_pow_difficulty', 256) ?? 0;
    this.maxPastSeconds = given('created_at_lower_limit', 60) ?? this.maxPastSeconds;
    this.maxFutureSeconds = given('created_at_upper_limit', 60) ?? this.maxFutureSeconds;
    const usual = this.hasWindow && !signsReceipts ? SASHITE_EVENTS_PER_MINUTE : Infinity;
    this.rates.announced = given('max_events_per_minute', Number.MAX_SAFE_INTEGER) || usual;
  }
}
