// What a node's sign of life does to the store's record, and which gaps it brings to light.

import type { Gap } from '../../shared/receipt/gaps.js';
import { firstDoubt, type NodeEntry, type TimerRecord, withGaps } from './record.js';

export const MIN_GAP_MS = 2000;
/** After so long, a store that nobody watched may have been put back in a way that leaves no trace. */
export const MAX_UNWATCHED_MS = 60_000;
export const MAX_CLEAN_STOP_MS = 900_000;
/** After so long, a copy of a move's backup may well have timed games elsewhere. */
export const MAX_MOVE_MS = 3_600_000;
const MIN_INTERVAL_MS = 1000;
const MAX_INTERVAL_MS = 3_600_000;
/** The wait for the next sign of life, as a part of the time since the store was last busy. */
const INTERVAL_SHARE = 1 / 20;

export interface FoundGap extends Gap {
  cause: string;
}

export interface SignOfLife {
  id: string;
  entry: NodeEntry;
  nowMs: number;
  busyAtMs: number;
  maxFutureSeconds: number;
  /** The node's own, since its last sign. */
  gaps: readonly FoundGap[];
  /** The nodes that are given up, unless they have written since this time. */
  silent: ReadonlyMap<string, number>;
  isLast: boolean;
}

export function secondOf(ms: number): number {
  return Math.floor(ms / 1000);
}

/** The first stamp that cannot have been taken by this time. */
export function stampBeyond(ms: number, maxFutureSeconds: number): number {
  return secondOf(ms) + maxFutureSeconds + 1;
}

export function pauseBetween(fromMs: number, toMs: number, cause: string): FoundGap[] {
  if (toMs - fromMs < MIN_GAP_MS) return [];
  return [{ kind: 'pause', from: secondOf(fromMs), to: Math.ceil(toMs / 1000), cause }];
}

/** Every node works this out for every other, so a silence can be told from a rest. */
export function isDue({ atMs }: NodeEntry, busyAtMs: number, nowMs: number): boolean {
  const intervalMs = (atMs - busyAtMs) * INTERVAL_SHARE;
  return nowMs - atMs >= Math.min(Math.max(intervalMs, MIN_INTERVAL_MS), MAX_INTERVAL_MS);
}

function gapsOfOthers(
  record: TimerRecord,
  sign: SignOfLife,
  dead: NodeEntry[],
  living: NodeEntry[],
): FoundGap[] {
  const watchedSinceMs = Math.min(...living.map(({ sinceMs }) => sinceMs));
  const absence = ({ atMs, from }: Omit<NodeEntry, 'sinceMs'>, maxMs: number, cause: string): FoundGap[] =>
    watchedSinceMs - atMs < maxMs
      ? pauseBetween(atMs, watchedSinceMs, cause)
      : [{ kind: 'break', from, to: stampBeyond(watchedSinceMs, sign.maxFutureSeconds), cause }];
  if (record.serial > 0 && Object.keys(record.nodes).length === 0)
    return absence(record, MAX_CLEAN_STOP_MS, 'it was stopped');
  return dead.flatMap((node) =>
    watchedSinceMs <= node.atMs
      ? pauseBetween(node.atMs, sign.nowMs, 'another node fell silent')
      : absence(node, MAX_UNWATCHED_MS, 'it ended without a clean stop'),
  );
}

/** `isMoved`: the store is not the one in which the record was last written, so the nodes in it are another's. */
export function withSignOfLife(
  record: TimerRecord,
  sign: SignOfLife,
  isMoved: boolean,
): { record: TimerRecord; found: FoundGap[] } {
  const { id, entry } = sign;
  const others = isMoved ? [] : Object.entries(record.nodes).filter(([other]) => other !== id);
  const living = others.filter(([other, { atMs }]) => sign.silent.get(other) !== atMs);
  const dead = others.filter((other) => !living.includes(other)).map(([, node]) => node);
  const atMs = Math.max(record.atMs, entry.atMs);

  const found = [...sign.gaps];
  if (!isMoved) found.push(...gapsOfOthers(record, sign, dead, [entry, ...living.map(([, node]) => node)]));
  const from = isMoved ? firstDoubt(record) : record.brokenFrom;
  const to = stampBeyond(Math.max(atMs, sign.nowMs), sign.maxFutureSeconds);
  const cause = isMoved ? 'its store was moved or put back' : 'its store may lack events';
  const { endedAtMs = 0, awayAtMs } = record.move ?? {};
  if (awayAtMs !== undefined && !isMoved && sign.nowMs - endedAtMs < MAX_MOVE_MS)
    found.push(...pauseBetween(awayAtMs, sign.nowMs, 'it was moving house'));
  else if (from !== undefined && from < to) found.push({ kind: 'break', from, to, cause });

  const next: TimerRecord = {
    ...record,
    serial: record.serial + 1,
    nodes: Object.fromEntries(sign.isLast ? living : [...living, [id, entry]]),
    atMs,
    from: entry.from,
    busyAtMs: Math.max(record.busyAtMs, sign.busyAtMs),
    brokenFrom: undefined,
    move: undefined,
  };
  const gaps = found.map(({ kind, from, to }) => ({ kind, from, to }));
  return { record: withGaps(next, gaps), found };
}

/** A gap that a wrong clock has stretched into the future would spoil every game until then. */
export function endedBy<T extends Gap>(gaps: readonly T[], end: number): T[] {
  return gaps.map((gap) => (gap.from < end ? { ...gap, to: Math.min(gap.to, end) } : gap));
}

/** The record once an operator has said that it is `nowMs`, whatever was noted before. */
export function withClockAccepted(record: TimerRecord, nowMs: number, maxFutureSeconds: number): TimerRecord {
  const byNow = (ms: number): number => Math.min(ms, nowMs);
  const upToNow = ({ atMs, from }: Omit<NodeEntry, 'sinceMs'>): Omit<NodeEntry, 'sinceMs'> => ({
    atMs: byNow(atMs),
    from: Math.min(from, secondOf(nowMs)),
  });
  const nodes = Object.entries(record.nodes).map(([id, node]) => [
    id,
    { ...upToNow(node), sinceMs: byNow(node.sinceMs) },
  ]);
  return {
    ...record,
    ...upToNow(record),
    nodes: Object.fromEntries(nodes),
    busyAtMs: byNow(record.busyAtMs),
    accepted: record.accepted + 1,
    gaps: endedBy(record.gaps, stampBeyond(nowMs, maxFutureSeconds)),
  };
}
