// Measures how soon a new event reaches one subscriber, and a thousand.

import { setTimeout as sleep } from 'node:timers/promises';
import { cpuSeconds } from '../proc.js';
import { checkEvents, checkOks, WrongAnswer } from './checks.js';
import { expecting, flood, publishSteadily, subscribe } from './load.js';
import type { RunningRelay } from './relays.js';
import { rowsByWorkers } from './report.js';
import { type Bench, interleave, median, percentile, type Row } from './rounds.js';
import { warmUp, withContenders, withPair } from './rows-writes.js';
import { eventFrame, type Wire, withWires } from './wire.js';
import { idOf } from './work.js';

const SUBSCRIBERS = 1000;

function idleDelivery(url: string, lines: readonly Buffer[]): Promise<number> {
  return withWires(url, 2, async ([writer, second]) => {
    const reader = second as Wire;
    await subscribe(reader);
    const times: number[] = [];
    for (const line of lines) {
      const request = eventFrame(line);
      const delivered: Buffer[] = [];
      await sleep(5);
      const start = performance.now();
      const [answer] = await Promise.all([
        writer.ask(request),
        reader.read((message) => times.push(performance.now() - start) > 0 && delivered.push(message) > 0),
      ]);
      checkOks(answer, [idOf(line)], 'stored');
      checkEvents(delivered, expecting([line]));
    }
    return median(times);
  });
}

function loadedDelivery(url: string, lines: readonly Buffer[]): Promise<number> {
  return withWires(url, 11, async ([reader, ...writers]) => {
    await subscribe(reader);
    const messages: Buffer[] = [];
    const arrivals: number[] = [];
    const [sentAt] = await Promise.all([
      publishSteadily(writers, lines, 1000),
      reader.read(
        (message) => arrivals.push(performance.now()) > 0 && messages.push(message) === lines.length,
      ),
    ]);
    checkEvents(messages, expecting(lines));
    const sent = messages.map((message) => sentAt.get(JSON.parse(message.toString())[2].id) as number);
    return percentile(
      arrivals.map((arrival, index) => arrival - (sent[index] as number)),
      99,
    );
  });
}

/** One subscriber's events are checked in full, and every other must get as many bytes in as many messages. */
function fanOut({ url, pid }: RunningRelay, bursts: readonly Buffer[][], unit: Row['unit']): Promise<number> {
  return withWires(url, SUBSCRIBERS, async (wires) => {
    await Promise.all(wires.map((wire) => subscribe(wire)));
    const before = cpuSeconds(pid);
    // From each burst's first arrival to its last, which leaves out the 100 ms that strfry waits by design.
    let spreadMs = 0;
    for (const lines of bursts) {
      let firstAtMs: number | undefined;
      const sample: Buffer[] = [];
      const received = wires.map(async (wire, index) => {
        let count = 0;
        let bytes = 0;
        await wire.read((message) => {
          firstAtMs ??= performance.now();
          if (index === 0) sample.push(message);
          bytes += message.length;
          return ++count === lines.length;
        });
        return bytes;
      });
      const arrived = Promise.all(received).finally(() => {
        spreadMs += performance.now() - (firstAtMs ?? 0);
      });
      const [, sizes] = await Promise.all([flood(url, lines, 1, 'stored'), arrived]);
      checkEvents(sample, expecting(lines));
      if (new Set(sizes).size > 1) throw new WrongAnswer('subscribers got different events');
    }
    const seconds = unit === '/s' ? spreadMs / 1000 : cpuSeconds(pid) - before;
    return (bursts.flat().length * SUBSCRIBERS) / seconds;
  });
}

export function deliveryRows(bench: Bench): Promise<Row[]> {
  const { work } = bench;
  return withContenders(bench, async (relays) => {
    await warmUp(bench, relays);
    const few = work.scale.burst / 500;
    const idle = await interleave(bench, relays, few, async () => {
      const lines = await work.fresh(few);
      return ({ url }) => idleDelivery(url, lines);
    });
    const many = work.scale.burst / 4;
    const loaded = await interleave(bench, relays, many, async () => {
      const lines = await work.fresh(many);
      return ({ url }) => loadedDelivery(url, lines);
    });
    const underLoad = 'Publish to delivery, 1,000 writes a second, p99';
    return [
      ...rowsByWorkers(
        { work: 'Publish to delivery, idle, p50', unit: 'ms', target: { atMost: 1 / 25 } },
        idle,
      ),
      ...rowsByWorkers({ work: underLoad, unit: 'ms', target: { atMost: 1 / 5 } }, loaded),
    ];
  });
}

async function fanOutAt(
  bench: Bench,
  relays: readonly RunningRelay[],
  [bursts, size]: [number, number],
  row: Pick<Row, 'work' | 'unit' | 'target'>,
): Promise<Row[]> {
  const rates = await interleave(bench, relays, bursts * size * SUBSCRIBERS, async () => {
    const lines: Buffer[][] = [];
    while (lines.length < bursts) lines.push(await bench.work.fresh(size));
    return (relay) => fanOut(relay, lines, row.unit);
  });
  return rowsByWorkers({ ...row, work: `Deliveries to 1,000 subscribers, ${row.work}` }, rates);
}

export function fanOutRows(bench: Bench): Promise<Row[]> {
  const row = { work: 'one event at a time', unit: '/s', target: { atLeast: 1 } } as const;
  return withContenders(bench, (relays) => fanOutAt(bench, relays, [bench.work.scale.burst / 400, 1], row));
}

export function burstRows(bench: Bench): Promise<Row[]> {
  const row = { work: 'in bursts of 50 events', unit: '/CPU s', target: { atLeast: 1.5 } } as const;
  return withPair(bench, (all) => {
    const relays = all.filter(({ pid }) => pid !== undefined);
    return fanOutAt(bench, relays, [bench.work.scale.burst / 1000, 50], row);
  });
}
