// Ways to send events to a relay and time them: in a flood, one at a time, or at a steady rate.

import { setTimeout as sleep } from 'node:timers/promises';
import type { WireFilter } from '../../shared/nostr/filter.js';
import { checkAnswer, checkOks, type Expected, fingerprint, type Outcome } from './checks.js';
import { eventFrame, messageFrame, type Wire, withWires } from './wire.js';
import { FRESH_START, idOf } from './work.js';

/** Unanswered events over all connections. */
const WINDOW = 2000;

/** A connection sends `step` events at a time, as long as at most `window` are then unanswered. */
export interface Pace {
  window: number;
  step: number;
}

export function expecting(lines: readonly Buffer[]): Expected {
  return { count: lines.length, events: fingerprint(lines.map((line) => JSON.parse(line.toString()))) };
}

/** Sends the frames as fast as they are answered, and adds the answers to `answers`. */
function pipeline(
  wire: Wire,
  frames: readonly Buffer[],
  { window, step }: Pace,
  answers: Buffer[],
): Promise<void> {
  let sent = 0;
  let answered = 0;
  const refill = (): void => {
    while (sent < frames.length && sent - answered + step <= window) {
      wire.send(Buffer.concat(frames.slice(sent, sent + step)));
      sent += step;
    }
  };
  const done = wire.read((message) => {
    answers.push(message);
    answered++;
    refill();
    return answered === frames.length;
  });
  refill();
  return done;
}

/** Events answered per second. */
export function flood(
  url: string,
  lines: readonly Buffer[],
  connections: number,
  outcome: Outcome,
  pace: Pace = { window: WINDOW / connections, step: Math.ceil(WINDOW / connections / 4) },
): Promise<number> {
  return withWires(url, connections, async (wires) => {
    const shares = wires.map((): Buffer[] => []);
    for (const [index, line] of lines.entries()) shares[index % connections]?.push(eventFrame(line));
    const answers: Buffer[] = [];
    const start = performance.now();
    await Promise.all(wires.map((wire, index) => pipeline(wire, shares[index] ?? [], pace, answers)));
    const seconds = (performance.now() - start) / 1000;
    checkOks(answers, lines.map(idOf), outcome);
    return lines.length / seconds;
  });
}

/** The milliseconds from each EVENT to its OK, one at a time with a pause between. */
export async function timesToOk(wire: Wire, lines: readonly Buffer[]): Promise<number[]> {
  const times: number[] = [];
  for (const line of lines) {
    const request = eventFrame(line);
    await sleep(2);
    const start = performance.now();
    const answer = await wire.ask(request);
    times.push(performance.now() - start);
    checkOks(answer, [idOf(line)], 'stored');
  }
  return times;
}

/** Sends at a steady rate, however slow the answers are. Returns when each event left, by id. */
export async function publishSteadily(
  wires: readonly Wire[],
  lines: readonly Buffer[],
  perSecond: number,
): Promise<Map<string, number>> {
  const frames = lines.map(eventFrame);
  const answers: Buffer[] = [];
  const answered = wires.map((wire, place) => {
    let owed = Math.ceil((lines.length - place) / wires.length);
    return wire.read((message) => answers.push(message) > 0 && --owed === 0);
  });
  const sentAt = new Map<string, number>();
  const sendAll = async (): Promise<void> => {
    const start = performance.now();
    for (const [index, line] of lines.entries()) {
      while (performance.now() < start + (index * 1000) / perSecond) await sleep(1);
      sentAt.set(idOf(line), performance.now());
      wires[index % wires.length]?.send(frames[index] as Buffer);
    }
  };
  await Promise.all([sendAll(), ...answered]);
  checkOks(answers, lines.map(idOf), 'stored');
  return sentAt;
}

/** Opens a subscription to new events only. */
export async function subscribe(
  wire: Wire,
  filter: WireFilter = { since: FRESH_START },
  id: string = 'live',
): Promise<void> {
  checkAnswer(await wire.ask(messageFrame('REQ', id, { ...filter, limit: 0 })), expecting([]));
}
