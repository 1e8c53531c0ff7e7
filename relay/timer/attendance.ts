// Keeps this node's signs of life and its gaps in the store, and watches those of the other nodes.

import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../shared/failure.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import type { Gap } from '../../shared/receipt/gaps.js';
import { parentOf } from '../../shared/receipt/selection.js';
import { Batcher } from '../batcher.js';
import type { RelayContext } from '../context.js';
import { Note, readNote } from '../store/notes.js';
import { takesNoMoves } from '../store/room.js';
import { TimedAddresses } from './addresses.js';
import { hasMovedAway } from './move.js';
import {
  changeRecord,
  type NodeEntry,
  readTimerRecord,
  recordIn,
  type TimerRecord,
  UNKNOWN_PAST,
} from './record.js';
import {
  isDue,
  MIN_GAP_MS,
  type SignOfLife,
  secondOf,
  withClockAccepted,
  withSignOfLife,
} from './sign-of-life.js';
import { keepsTime, TimeWatch } from './time-watch.js';

const TICK_MS = 100;
const POLL_MS = 500;
/** A node is given up when it is overdue in so many polls. Counted so, our own stall is not taken for its silence. */
const SILENT_POLLS = 6;
/** Longer than it takes to give a node up. */
const MAX_WAIT_MS = 6000;
/** A node starts and reads while its store takes no writes. */
const MAX_START_MS = 2000;
/** A cluster's node learns within this time that its clock has left the database's, and then notes nothing by it. */
const AFTER_JUMP_MS = 1000;
/** A store that has failed to take a move is doubted for this long, unless it takes an event sooner. */
const MAX_STUCK_MS = 60_000;
const FAILING = 'its store took no writes';

export class Attendance {
  readonly time: TimeWatch;
  readonly addresses: TimedAddresses;
  /** The store's timing has been ended for a move. The write rules see that at once, and this follows. */
  hasMovedAway: boolean = false;
  /** The game events that have come and are not answered yet, oldest first. */
  private readonly arrivals: Set<{ parent: string; atMs: number; answer: Promise<unknown> }> = new Set();
  private readonly id: string = randomBytes(8).toString('hex');
  /** Each call says whether it is a poll. */
  private readonly rounds: Batcher<boolean> = new Batcher((polls) => this.round(polls.includes(true)));
  private readonly overdue: Map<string, { atMs: number; polls: number }> = new Map();
  private timer: NodeJS.Timeout | undefined;
  private isTicking: boolean = false;
  private polledAtMs: number = performance.now();
  private busyAtMs: number = 0;
  /** The record's serial and the log's head at this node's last sign of life. */
  private written: { serial: number; head: number } | undefined;
  private mustWrite: boolean = false;
  private isFailing: boolean = false;
  private isFull: boolean = false;
  /** When a move could not be stored. A note may be written where an event cannot. */
  private stuck: { head: number; atMs: number } | undefined;
  private stopping: Promise<void> | undefined;

  static async start(context: RelayContext): Promise<Attendance> {
    if (!keepsTime(context)) return new Attendance(context, UNKNOWN_PAST);
    const attendance = new Attendance(context, await readTimerRecord(context.log));
    await attendance.leaveIfMoved().catch(() => {});
    const joining = Promise.all([attendance.rounds.add(true), attendance.addresses.load()]);
    await Promise.race([joining, sleep(MAX_START_MS, undefined, { ref: false })]);
    if (!attendance.stopping) attendance.timer = setInterval(() => attendance.tick(), TICK_MS).unref();
    return attendance;
  }

  private constructor(
    private readonly context: RelayContext,
    private record: TimerRecord,
  ) {
    this.time = new TimeWatch(context, 1000 * secondOf(record.atMs));
    this.addresses = new TimedAddresses(context);
  }

  /** The number of the last event that came before a restore or the like. */
  get afterSeq(): number {
    return this.record.afterSeq;
  }

  /** Until its answer, which never rejects, a copy of the store may lack the event. Only a game's events matter. */
  awaitAnswer(event: NostrEvent, atMs: number, answer: Promise<unknown>): void {
    const parent = parentOf(event);
    if (!parent) return;
    const arrival = { parent, atMs, answer };
    this.arrivals.add(arrival);
    void answer.then(() => this.arrivals.delete(arrival));
  }

  /** Resolves once the events that have arrived so far for these sessions or foundings are answered. */
  async answersFor(parents: readonly string[]): Promise<void> {
    await Promise.all(
      [...this.arrivals].flatMap(({ parent, answer }) => (parents.includes(parent) ? answer : [])),
    );
  }

  /** Call when a game event with this stamp goes to the store. */
  playedAt(stamp: number): void {
    this.busyAtMs = Math.max(this.busyAtMs, 1000 * stamp, this.time.now());
  }

  /** Call when the store has failed to take one. */
  async failedToStore(): Promise<void> {
    this.stuck = { head: await this.context.log.head().catch(() => 0), atMs: performance.now() };
    this.observe();
  }

  /** The store's gaps, once all that begin by this second are among them. It throws if that takes too long. */
  async gapsUpTo(second: number): Promise<Gap[]> {
    if (!keepsTime(this.context)) return [];
    for (const startMs = performance.now(); !this.stopping; await sleep(TICK_MS)) {
      await this.rounds.add(false);
      if (this.knowsAllUpTo(second)) return this.record.gaps;
      if (performance.now() - startMs > MAX_WAIT_MS) break;
      // The node that took the event may have died before it could rouse the others.
      if (this.record.busyAtMs < 1000 * second) this.playedAt(second);
    }
    throw new Error('it is not known yet when the relay was away');
  }

  /** The operator's word that the clock is right as it stands. The other nodes follow. */
  async acceptClock(): Promise<void> {
    const { log, clock, limits } = this.context;
    if (!keepsTime(this.context)) return;
    const { record } = await changeRecord(log, this.record, (held) => ({
      record: withClockAccepted(held, clock(), limits.maxFutureSeconds),
    }));
    this.adopt(record);
    await this.rounds.add(false);
  }

  /** Leaves, as of this moment. The last sign of life is written once the events that were taken are `answered`. */
  stop(answered: Promise<unknown>): Promise<void> {
    this.stopping ??= this.leave(answered);
    return this.stopping;
  }

  private async leaveIfMoved(): Promise<void> {
    if (!(await hasMovedAway(this.context.log))) return;
    this.hasMovedAway = true;
    this.context.logger(
      'warn',
      'this store has moved away: it serves what it holds, and times no more games',
    );
    void this.stop(Promise.resolve());
  }

  private async leave(answered: Promise<unknown>): Promise<void> {
    clearInterval(this.timer);
    this.time.stop();
    this.time.hindrance = undefined;
    this.time.observe();
    const { mayWrite } = this;
    await answered;
    await this.rounds.add(false);
    // A node that starts on a store which has moved away never was one of its timers.
    if (mayWrite && (this.written || !this.hasMovedAway)) await this.write(true);
  }

  private get mayWrite(): boolean {
    const { context, time } = this;
    return keepsTime(context) && !context.takesNoEvents && time.present !== undefined && !time.fault();
  }

  private get silent(): Map<string, number> {
    const given = [...this.overdue].filter(([, { polls }]) => polls >= SILENT_POLLS);
    return new Map(given.map(([id, { atMs }]) => [id, atMs]));
  }

  /** Whether the record in hand is not one that this node has written in, or lacks the end of a break. */
  private get isUnsettled(): boolean {
    const { nodes, serial, brokenFrom } = this.record;
    return !nodes[this.id] || serial < (this.written?.serial ?? 0) || brokenFrom !== undefined;
  }

  private get wantsToWrite(): boolean {
    const { time, record } = this;
    if (!this.mayWrite || performance.now() - time.jumpedAtMs < AFTER_JUMP_MS) return false;
    if (this.mustWrite || this.isUnsettled || time.gaps.length > 0 || this.silent.size > 0) return true;
    const busyAtMs = Math.max(record.busyAtMs, this.busyAtMs);
    return !time.hindrance && isDue(record.nodes[this.id] as NodeEntry, busyAtMs, time.now());
  }

  private knowsAllUpTo(second: number): boolean {
    const { gaps, sinceMs = Number.POSITIVE_INFINITY } = this.time;
    if (this.isUnsettled || this.isFailing || gaps.some(({ from }) => from <= second)) return false;
    // A node that has not written since this one began may be its forerunner, whose end may turn out a break.
    return Object.values(this.record.nodes).every(
      ({ atMs, from }) => second < (atMs >= sinceMs ? secondOf(atMs) : from),
    );
  }

  private observe(): void {
    if (this.stopping) return;
    this.time.hindrance =
      this.isFailing || this.stuck ? FAILING : this.isFull ? 'its store was full' : undefined;
    this.time.observe();
  }

  private tick(): void {
    const isPoll = performance.now() - this.polledAtMs >= POLL_MS;
    if (this.isTicking || !(isPoll || (this.wantsToWrite && !this.isFailing))) return;
    this.isTicking = true;
    void this.rounds.add(isPoll).then(() => {
      this.isTicking = false;
      if (isPoll) this.polledAtMs = performance.now();
    });
  }

  private async round(isPoll: boolean): Promise<void> {
    if (this.stopping) return;
    const { log } = this.context;
    this.observe();
    const began = this.time.present;
    try {
      const record = recordIn(await readNote(log, Note.timer));
      if (record) this.adopt(record);
      else this.mustWrite = true;
      if (isPoll) await this.poll();
    } catch {
      this.mustWrite = true;
      this.overdue.clear();
      this.time.wasAwaySince(began, FAILING);
    }
    if (this.wantsToWrite && !this.hasMovedAway) await this.write(false);
  }

  private adopt(record: TimerRecord): void {
    if (record.accepted > this.record.accepted) {
      this.time.startAnew();
      this.busyAtMs = this.time.now();
    }
    this.record = record;
  }

  private async poll(): Promise<void> {
    const { log, limits } = this.context;
    await this.leaveIfMoved();
    const { nodes, busyAtMs } = this.record;
    for (const id of this.overdue.keys()) if (!nodes[id]) this.overdue.delete(id);
    for (const [id, node] of Object.entries(nodes)) {
      const seen = this.overdue.get(id);
      const polls = seen?.atMs === node.atMs ? seen.polls + 1 : 1;
      const isOverdue = id !== this.id && !this.time.hindrance && isDue(node, busyAtMs, this.time.now());
      this.overdue.set(id, { atMs: node.atMs, polls: isOverdue ? polls : 0 });
    }
    const [head, { stuck }] = [await log.head(), this];
    if (stuck && (head > stuck.head || performance.now() - stuck.atMs > MAX_STUCK_MS)) this.stuck = undefined;
    this.isFull = await takesNoMoves(log, limits).catch(() => false);
  }

  private signOfLife(isLast: boolean): SignOfLife {
    const { time, arrivals } = this;
    const { maxPastSeconds, maxFutureSeconds } = this.context.limits;
    const { sinceMs = 0, present: { atMs } = { atMs: 0 } } = time;
    const [oldest] = arrivals;
    const from = Math.max(0, secondOf(Math.min(atMs, oldest?.atMs ?? atMs)) - maxPastSeconds);
    return {
      id: this.id,
      entry: { sinceMs, atMs, from },
      nowMs: time.now(),
      busyAtMs: Math.max(this.busyAtMs, sinceMs),
      maxFutureSeconds,
      gaps: time.gaps,
      silent: this.silent,
      isLast,
    };
  }

  private async write(isLast: boolean): Promise<void> {
    const { logger } = this.context;
    this.observe();
    const [began, beganMs, sign] = [this.time.present, performance.now(), this.signOfLife(isLast)];
    this.mustWrite = false;
    try {
      await this.commit(sign);
      this.time.gaps = this.time.gaps.filter((gap) => !sign.gaps.includes(gap));
      this.isFailing = false;
      if (performance.now() - beganMs >= MIN_GAP_MS) this.time.wasAwaySince(began, 'its store was slow');
    } catch (error) {
      if (!this.isFailing)
        logger('warn', 'the time could not be kept in the store', { cause: messageOf(error) });
      this.isFailing = true;
      this.mustWrite = true;
      this.time.wasAwaySince(began, FAILING);
    }
    this.observe();
  }

  private async commit(sign: SignOfLife): Promise<void> {
    const { log, place, logger } = this.context;
    const { written } = this;
    const head = await log.head();
    // A new mark after each new event, so that no copy which lacks one has the mark that is here.
    const mark = await place.mark(head !== written?.head);
    const { record, found, oldMark } = await changeRecord(
      log,
      written ? UNKNOWN_PAST : this.record,
      (held) => {
        const hasGoneBack = held.serial < (written?.serial ?? 0);
        const isMoved = hasGoneBack || (held.place !== undefined && !place.has(held.place));
        const change = withSignOfLife(held, sign, isMoved);
        return { ...change, record: { ...change.record, place: mark ?? held.place }, oldMark: held.place };
      },
    ).catch(async (error: unknown) => {
      await place.erase(mark);
      throw error;
    });
    this.adopt(record);
    for (const id of sign.silent.keys()) this.overdue.delete(id);
    this.written = { serial: record.serial, head };
    for (const { kind, from, to, cause } of found)
      logger(kind === 'break' ? 'warn' : 'info', `the relay was away: ${cause}`, { gap: kind, from, to });
    if (mark !== undefined) await place.erase(oldMark);
  }
}
