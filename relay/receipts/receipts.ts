// When a timing relay signs: by itself soon after a conclusion, and whenever a game's receipts are asked for.

import { forEachAtOnce } from '../../shared/at-once.js';
import { unixSeconds } from '../../shared/clock.js';
import { messageOf } from '../../shared/failure.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import type { Filter } from '../../shared/nostr/filter.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { signEvent } from '../../shared/nostr/signature.js';
import { MAX_TIMER_KEYS } from '../../shared/receipt/addresses.js';
import { readReceipt } from '../../shared/receipt/format.js';
import { timingRelayOf } from '../../shared/receipt/selection.js';
import type { FoundedSession } from '../../shared/session/events.js';
import type { RelayContext } from '../context.js';
import { Turns } from '../fairness/turns.js';
import { pausesOfWithholding } from '../moderation.js';
import { ADOPTION_UNDER_WAY, Note, readNote, writeNote } from '../store/notes.js';
import { storedEvents } from '../store/queries.js';
import type { Attendance } from '../timer/attendance.js';
import { type KeyRing, readKeyRing } from './key-ring.js';
import { NewConclusions } from './new-conclusions.js';
import { Notary, type ServerKey, serverKeyOf } from './notary.js';
import { mayBeOutdated } from './outdated.js';

/** After a window closes. It lets a timely move reach the store from a node whose clock is a little behind. */
const GRACE_MS = 1000;
const TICK_MS = 100;
/** How soon a node learns of a key that another was given, or tries again to make one. */
const KEY_INTERVAL_MS = 2000;
const MAX_ASKED_GAMES = 256;
/** A request is answered after this at the latest, with the receipts that there are by then. */
const MAX_ASK_MS = 4000;
/** A game of many events holds its place for seconds, so no address may have them all. */
const PLACES = { inAll: 32, perAddress: 4 };
const CONCLUDED_AT_ONCE = 16;
const OWN_ADDRESS = 'receipts';

/** The sessions whose receipts these filters ask for by name. */
export function askedSessions(filters: readonly Filter[]): string[] {
  const sessions = new Set<string>();
  for (const { kinds, tags, limit } of filters) {
    if (!kinds?.has(Kind.receipt) || limit === 0) continue;
    for (const id of tags.get('e') ?? []) if (sessions.add(id).size >= MAX_ASKED_GAMES) return [...sessions];
  }
  return [...sessions];
}

export class Receipts {
  /** Where time may go back: the removal of the seals, after which a move that they have refused is tried again. */
  unsealing: Promise<unknown> | undefined;
  private keys: KeyRing | undefined;
  /** The key for which `signAnew` has begun. */
  private renewed: ServerKey | undefined;
  private readonly notary: Notary;
  private readonly conclusions: NewConclusions;
  private readonly asked: Turns = new Turns(PLACES);
  /** Concluded games that wait to be signed, and those that are being signed. */
  private readonly due: Set<string> = new Set();
  private readonly concluding: Set<string> = new Set();
  private readonly atWork: Set<Promise<unknown>> = new Set();
  private timer: NodeJS.Timeout | undefined;
  private isTicking: boolean = false;
  private isStopped: boolean = false;
  private keyReadAtMs: number = Number.NEGATIVE_INFINITY;
  private sweptAt: number | undefined;
  private stated: { text: string; events: NostrEvent[] } | undefined;
  private lastFault: string | undefined;

  constructor(
    private readonly context: RelayContext,
    private readonly attendance: Attendance,
  ) {
    const { log, losses, moderation, signatures, limits } = context;
    // A test must find the same events in a seeded store, however soon after the start it looks.
    this.conclusions = new NewConclusions(log, OWN_ADDRESS, !context.mayGoBackInTime);
    this.notary = new Notary({
      log,
      losses,
      isWithheld: (id) => moderation.isWithheld(id),
      signatures,
      checkSignature: signatures.check,
      roomBytes: {
        underWay: (limits.eventQuotaBytes * limits.ordinaryQuotaPercent) / 100,
        // A conclusion takes at most a quarter of what is left of the reserve, so there is room for its receipt.
        concluded: limits.eventQuotaBytes + limits.eventReserveBytes,
      },
    });
  }

  /** The server's public key. There is none while a store that is full or failing has yet to get one. */
  get key(): string | undefined {
    return this.keys?.present.pubkey;
  }

  isRetired(key: string): boolean {
    return this.keys?.retired.includes(key) === true;
  }

  /** For NIP-11: where this timer is and has been, signed by each of its keys. Nothing, if it has no past. */
  whereabouts(present: readonly string[]): NostrEvent[] | undefined {
    const { addresses } = this.attendance;
    const keys = this.keys ? [this.keys.present, ...this.keys.former].slice(0, MAX_TIMER_KEYS) : [];
    if (addresses.former.length === 0 && keys.length < 2) return undefined;
    const statement = addresses.statement(present);
    const text = JSON.stringify([statement, keys.map(({ pubkey }) => pubkey)]);
    if (this.stated?.text !== text)
      this.stated = { text, events: keys.map(({ secret }) => signEvent(statement, secret)) };
    return this.stated.events;
  }

  /** A relay serves without receipts, so this never fails. */
  async start(): Promise<void> {
    await this.tolerate(this.readKey());
    if (this.context.mayGoBackInTime) await this.beginAgain();
    this.timer = setInterval(() => this.tick(), TICK_MS).unref();
  }

  async stop(): Promise<void> {
    this.isStopped = true;
    clearInterval(this.timer);
    while (this.atWork.size > 0) await Promise.all(this.atWork);
  }

  /** Signs what is due for these sessions, in the address's turns. It never rejects. */
  async ask(sessions: readonly string[], address: string, isWanted: () => boolean): Promise<void> {
    if (this.context.log.role !== 'timing') return;
    let isLate = false;
    let timer: NodeJS.Timeout | undefined;
    const deadline = new Promise<void>((resolve) => {
      timer = setTimeout(resolve, MAX_ASK_MS);
    });
    const signAll = forEachAtOnce(await this.worthSigning(sessions, address), PLACES.perAddress, (session) =>
      this.asked.run(address, async () => {
        await this.unsealing;
        if (!isLate && isWanted()) await this.tolerate(this.sign(session, address));
      }),
    );
    await Promise.race([signAll, deadline]);
    isLate = true;
    clearTimeout(timer);
  }

  /** A former key may have more to sign, and a game that the store has damaged is the notary's to judge. */
  private async worthSigning(sessions: readonly string[], address: string): Promise<readonly string[]> {
    await this.unsealing;
    const { keys } = this;
    if (!keys || keys.former.length > 0) return sessions;
    return mayBeOutdated(this.context.log, sessions, keys.present.pubkey, address).catch(() => sessions);
  }

  /** For a clock that is set at will, and has gone back: drops every seal, and the receipts for what is now to come. */
  async beginAgain(): Promise<void> {
    const { log, clock, limits } = this.context;
    const since = Math.max(0, unixSeconds(clock) - limits.maxPastSeconds);
    const unseal = async (earlier: Promise<unknown>[]): Promise<void> => {
      await Promise.all(earlier);
      const receipts: string[] = [];
      for await (const { id, pubkey } of storedEvents(log, { kinds: [Kind.receipt], since }, OWN_ADDRESS))
        if (pubkey === this.key) receipts.push(id);
      await log.remove(receipts);
      const seals = new Map<string, undefined>();
      for await (const [key] of log.notes(Note.sealed)) seals.set(key, undefined);
      if (seals.size > 0) await log.setNotes(seals);
    };
    this.unsealing = this.tolerate(unseal([...this.atWork]));
    await this.unsealing;
  }

  /** How long it is until a receipt can cover an event with that stamp. */
  msUntilDue(stamp: number): number {
    return (stamp + this.context.limits.maxPastSeconds + 1) * 1000 + GRACE_MS - this.attendance.time.now();
  }

  /** The last second whose window has closed on every node. */
  private get closed(): number {
    return Math.max(
      0,
      Math.floor((this.attendance.time.now() - GRACE_MS) / 1000) - this.context.limits.maxPastSeconds - 1,
    );
  }

  private async readKey(): Promise<void> {
    const { log, leavesSweeps } = this.context;
    this.keyReadAtMs = performance.now();
    const secret = await this.context.readSecretKey();
    const known = this.keys?.present;
    const present = known && Buffer.compare(secret, known.secret) === 0 ? known : serverKeyOf(secret);
    this.keys = await readKeyRing(log, present);
    if (this.renewed === present || this.keys.earlier.length === 0) return;
    if (log.role !== 'timing' || leavesSweeps || !this.maySignNow) return;
    this.renewed = present;
    void this.tolerate(this.signAnew(this.keys));
  }

  /** So that exports and backups have the new key's receipts too. A pass that is cut short is made again at the next start. */
  private async signAnew({ present, earlier }: KeyRing): Promise<void> {
    const { log } = this.context;
    if ((await readNote(log, Note.signedAnew)) === present.pubkey) return;
    for await (const event of storedEvents(log, { kinds: [Kind.receipt], authors: earlier }, OWN_ADDRESS)) {
      const session = readReceipt(event)?.session;
      if (session) await this.sign(session, OWN_ADDRESS);
      if (!this.maySignNow) return;
    }
    await writeNote(log, Note.signedAnew, present.pubkey);
    this.context.logger('info', 'the games of earlier keys are signed with the present one');
  }

  private tick(): void {
    const isKeyDue = performance.now() - this.keyReadAtMs >= KEY_INTERVAL_MS;
    const { closed } = this;
    const isSweepDue = closed !== this.sweptAt && this.context.log.role === 'timing' && this.maySignNow;
    if (this.isTicking || !(isSweepDue || isKeyDue)) return;
    this.isTicking = true;
    if (isSweepDue) this.sweptAt = closed;
    const work = isSweepDue ? this.sweep(closed) : this.readKey();
    void this.tolerate(work).then(() => {
      this.isTicking = false;
    });
  }

  private async sweep(closed: number): Promise<void> {
    for (const session of await this.conclusions.sweep(closed, this.attendance.afterSeq))
      this.due.add(session);
    this.signDue();
  }

  /** No game waits for a slow one to end. One that fails is tried again after the next sweep. */
  private signDue(): void {
    for (const session of this.due) {
      if (this.concluding.size >= CONCLUDED_AT_ONCE || !this.maySignNow) return;
      if (this.concluding.has(session)) continue;
      this.due.delete(session);
      this.concluding.add(session);
      void this.signConcluded(session);
    }
  }

  private async signConcluded(session: string): Promise<void> {
    await this.unsealing;
    const isDone = await this.tolerate(this.sign(session, OWN_ADDRESS));
    this.concluding.delete(session);
    if (isDone) this.signDue();
    else this.due.add(session);
  }

  private get maySignNow(): boolean {
    if (!this.keys || this.isStopped || this.context.takesNoEvents) return false;
    return !this.attendance.hasMovedAway && this.attendance.time.fault() === undefined;
  }

  /** With the present key, and with a former one if the players named that. */
  private async sign(session: string, address: string): Promise<void> {
    const { keys, closed } = this;
    if (!keys || !this.maySignNow) return;
    const all = [keys.present.pubkey, ...keys.earlier];
    let named: string | undefined;
    const signWith = (key: ServerKey): Promise<unknown> =>
      this.notary.sign(session, {
        key,
        otherKeys: all.filter((other) => other !== key.pubkey),
        closed,
        address,
        maySign: (game) => {
          named = game.timingKey;
          return this.maySign(game);
        },
        roleIn: async ({ to }) => ({
          role: 'timer',
          gaps: [
            ...(await this.attendance.gapsUpTo(to - 1)),
            ...(await pausesOfWithholding(this.context.log, session)),
          ],
        }),
      });
    await signWith(keys.present);
    const former = keys.former.find(({ pubkey }) => pubkey === named);
    if (former) await signWith(former);
  }

  private async maySign({ session, founding }: FoundedSession): Promise<boolean> {
    const { log, mayGoBackInTime } = this.context;
    if (!this.attendance.addresses.has(timingRelayOf(session))) return false;
    // An adoption that has not ended may have brought half of this game.
    const isAdopting = (await readNote(log, Note.adopting)) === ADOPTION_UNDER_WAY;
    if (isAdopting && !(await this.hasTimed(founding.createdAt))) return false;
    // A move that came in time and still waits for the store must not lose to the seal.
    if (!mayGoBackInTime) await this.attendance.answersFor([session.id, founding.id]);
    return true;
  }

  /** Whether a game that was founded then began after the store's unknown past. */
  private async hasTimed(foundedAt: number): Promise<boolean> {
    const gaps = await this.attendance.gapsUpTo(foundedAt);
    return !gaps.some(({ from, to }) => from === 0 && foundedAt < to);
  }

  /** Says whether the work has succeeded. A fault is logged once, however often it is met. */
  private tolerate(work: Promise<void>): Promise<boolean> {
    const report = (error: unknown): boolean => {
      const cause = messageOf(error);
      if (cause !== this.lastFault && !this.isStopped)
        this.context.logger('warn', 'receipts cannot be signed just now', { cause });
      this.lastFault = cause;
      return false;
    };
    const ended: Promise<boolean> = work.then(() => true, report).finally(() => this.atWork.delete(ended));
    this.atWork.add(ended);
    return ended;
  }
}
