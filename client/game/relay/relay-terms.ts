// What a client must learn of a relay before it can publish there: its clock, its window, its price in work and its key.

import type { Clock } from '../../../shared/clock.js';
import { parseJson } from '../../../shared/json.js';
import { isIntegerUpTo, isRecord } from '../../../shared/nostr/event.js';
import { DEFAULT_MIN_POW_BITS } from '../../../shared/nostr/proof-of-work.js';
import { announcementIn } from '../../../shared/receipt/announcement.js';
import { bodyOf } from './download.js';
import type { ReconnectingSocket } from './socket.js';

const MAX_DOCUMENT_BYTES = 256 * 1024;
const TIMEOUT_MS = 5_000;
/** Two clocks drift apart by a fraction of a second in this time. */
const MAX_AGE_MS = 3_600_000;
const RETRY_MS = 60_000;

/** The name in the NIP-11 document of `dev`, whose clock may jump at any time. */
export const DEV_NAME = 'rulekeep dev';

export class RelayTerms {
  // Sashité's values hold until the relay says otherwise.
  minPow: number = DEFAULT_MIN_POW_BITS;
  maxPastSeconds: number = 1;
  maxFutureSeconds: number = 5;
  /** The key that signs its games' receipts. To name one that never signs would leave a game unconfirmed for ever. */
  timingKey: string | undefined;
  private offsetMs: number = 0;
  private maxAgeMs: number = RETRY_MS;
  /** When the document was last asked for, by the local clock and by one that nobody can set. */
  private asked: { localMs: number; steadyMs: number } = { localMs: 0, steadyMs: 0 };

  constructor(
    private readonly url: string,
    readonly localClock: Clock,
    private readonly socket: ReconnectingSocket,
  ) {}

  now(): number {
    return Math.floor((this.localClock() + this.offsetMs) / 1000);
  }

  /** Whether either clock may have moved against the other, as when this machine has slept or its time was set. */
  isInDoubt(): boolean {
    const ageMs = performance.now() - this.asked.steadyMs;
    return ageMs >= this.maxAgeMs || Math.abs(this.localClock() - this.asked.localMs - ageMs) > 1000;
  }

  /** The relay's clock showed `seconds` at some moment since ours showed `askedAtMs`. */
  observe(seconds: number, askedAtMs: number): void {
    const least = seconds * 1000 - this.localClock();
    const most = seconds * 1000 + 999 - askedAtMs;
    // It is no time, or our own clock went back meanwhile.
    if (!(least <= most)) return;
    const nearest = Math.min(Math.max(this.offsetMs, least), most);
    // Small corrections add up to a better guess than any one reading gives.
    this.offsetMs = Math.abs(nearest - this.offsetMs) < 1000 ? nearest : (least + most) / 2;
  }

  /** Reads the NIP-11 document, and the clock from its `Date` header. Both are optional, so this never fails. */
  async refresh(): Promise<void> {
    const askedAtMs = this.localClock();
    this.asked = { localMs: askedAtMs, steadyMs: performance.now() };
    await this.socket
      .within(TIMEOUT_MS, async (signal) => {
        const headers = { accept: 'application/nostr+json' };
        const request = { headers, cache: 'no-store', redirect: 'error', signal } as const;
        const response = await fetch(this.url, request);
        if (response.ok && !response.headers.has('age')) {
          this.observe(Date.parse(response.headers.get('date') ?? '') / 1000, askedAtMs);
        }
        const document = parseJson(new TextDecoder().decode(await bodyOf(response, MAX_DOCUMENT_BYTES)));
        if (!isRecord(document)) return;
        this.maxAgeMs = document.name === DEV_NAME ? 0 : MAX_AGE_MS;
        const { key, signsReceipts, windowSeconds } = announcementIn(document);
        this.timingKey = signsReceipts && windowSeconds !== undefined ? key : undefined;
        if (isRecord(document.limitation)) this.adopt(document.limitation);
      })
      .catch(() => {});
  }

  private adopt(limits: Record<string, unknown>): void {
    const given = (name: string, max: number): number | undefined => {
      const value = limits[name];
      return isIntegerUpTo(value, max) ? value : undefined;
    };
    this.minPow = given('min_pow_difficulty', 256) ?? 0;
    this.maxPastSeconds = given('created_at_lower_limit', 60) ?? this.maxPastSeconds;
    this.maxFutureSeconds = given('created_at_upper_limit', 60) ?? this.maxFutureSeconds;
  }
}
