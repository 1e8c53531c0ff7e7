// Measures how many events a relay takes in a second, and how soon it says `OK`.

import { flood, publishSteadily, timesToOk } from './load.js';
import { type RunningRelay, startEcho, withRelays } from './relays.js';
import { rowsByWorkers } from './report.js';
import { type Bench, interleave, median, type Row, type Series } from './rounds.js';
import { withWires } from './wire.js';

export function ingestRates(
  bench: Bench,
  relays: readonly RunningRelay[],
  connections: number,
  count: number = bench.work.scale.burst,
): Promise<[Series, ...Series[]]> {
  return interleave(bench, relays, count, async () => {
    const lines = await bench.work.fresh(count);
    return ({ url }) => flood(url, lines, connections, 'stored');
  });
}

export async function idleTimesToOk(
  bench: Bench,
  relays: readonly RunningRelay[],
): Promise<[Series, ...Series[]]> {
  const count = bench.work.scale.burst / 200;
  const prepare = async (): Promise<(relay: RunningRelay) => Promise<number>> => {
    const lines = await bench.work.fresh(count);
    return ({ url }) => withWires(url, 1, async ([wire]) => median(await timesToOk(wire, lines)));
  };
  return interleave(bench, relays, count, prepare, bench.work.scale.shortRounds);
}

/** Ours and the peer, each on the small store. */
export function withPair<T>(
  bench: Bench,
  use: (relays: [RunningRelay, ...RunningRelay[]]) => Promise<T>,
): Promise<T> {
  const { smallStore } = bench.work.scale;
  return withRelays(
    [
      [bench.ours, smallStore],
      [bench.peer, smallStore],
    ],
    use,
  );
}

/** Ours with one worker and with more, and the peer. */
export function withContenders<T>(
  bench: Bench,
  use: (relays: [RunningRelay, ...RunningRelay[]]) => Promise<T>,
  storeSize: number = bench.work.scale.smallStore,
): Promise<T> {
  const starts = [bench.ours, bench.oursWithWorkers, bench.peer];
  return withRelays(
    starts.map((start) => [start, storeSize] as const),
    use,
  );
}

/** A server that has been up for a while has compiled its hot code. */
export async function warmUp({ work }: Bench, relays: readonly RunningRelay[]): Promise<void> {
  const lines = await work.fresh(work.scale.burst / 2);
  for (const { url } of relays) await withWires(url, 10, (wires) => publishSteadily(wires, lines, 2000));
}

export function okRows(bench: Bench): Promise<Row[]> {
  return withPair(bench, async (relays) => {
    await warmUp(bench, relays);
    const [ours, reference] = await idleTimesToOk(bench, relays);
    return [{ work: 'Publish to OK, idle, p50', unit: 'ms', ours, reference, target: { atMost: 1 } }];
  });
}

export function ingestRows(bench: Bench): Promise<Row[]> {
  return withContenders(bench, async (relays) =>
    rowsByWorkers(
      { work: 'Events stored, 50 connections', unit: '/s', target: { atLeast: 1 } },
      await ingestRates(bench, relays, 50),
    ),
  );
}

/** No code is compiled yet, no thread has started, and batches stay small. */
export function newProcessRows(bench: Bench): Promise<Row[]> {
  const { burst } = bench.work.scale;
  return withContenders(bench, async (all) => {
    const relays = all.filter(({ timeRestart }) => timeRestart);
    const rates = await interleave(bench, relays, burst, async () => {
      const lines = await bench.work.fresh(burst);
      for (const relay of relays) await relay.timeRestart?.();
      return ({ url }) => flood(url, lines, 50, 'stored', { window: 5, step: 5 });
    });
    const work = 'Events stored by a new process, 50 senders that each wait for their five';
    return rowsByWorkers({ work, unit: '/s', target: { atLeast: 0.8 } }, rates);
  });
}

export function otherWriteRows(bench: Bench): Promise<Row[]> {
  const { burst } = bench.work.scale;
  return withPair(bench, async (relays) => {
    const [ingest, peerIngest] = await ingestRates(bench, relays, 1);
    const rows: Row[] = [
      {
        work: 'Events stored, 1 connection',
        unit: '/s',
        ours: ingest,
        reference: peerIngest,
        target: { atLeast: 1 },
      },
    ];
    const known = await bench.work.fresh(burst);
    for (const { url } of relays) await flood(url, known, 50, 'stored');
    const [ours, reference] = await interleave(
      bench,
      relays,
      burst,
      async () =>
        ({ url }) =>
          flood(url, known, 50, 'duplicate'),
    );
    rows.push({ work: 'Resent duplicates', unit: '/s', ours, reference, target: { atLeast: 3 } });

    const unmined = await bench.work.unmined();
    const [refused] = await interleave(
      bench,
      [relays[0]],
      burst,
      async () =>
        ({ url }) =>
          flood(url, unmined, 50, 'unmined'),
    );
    rows.push({
      work: 'Unmined kind 3417 refused',
      unit: '/s',
      ours: refused,
      reference: { ...ingest, name: 'our own ingest', cpuMicros: undefined },
      target: { atLeast: 3 },
    });
    return rows;
  });
}

export function wasmRows(bench: Bench): Promise<Row[]> {
  const { smallStore, burst } = bench.work.scale;
  return withRelays(
    [
      [bench.oursOnWasm, smallStore],
      [bench.ours, smallStore],
    ],
    async (relays) => {
      const row = (work: string, unit: Row['unit'], [ours, native]: [Series, ...Series[]]): Row => {
        return { work, unit, ours, reference: native && { ...native, name: 'libsecp256k1' } };
      };
      return [
        row('WebAssembly signatures: events stored', '/s', await ingestRates(bench, relays, 50, burst / 2)),
        row('WebAssembly signatures: publish to OK, p50', 'ms', await idleTimesToOk(bench, relays)),
      ];
    },
  );
}

export function ceilingRows(bench: Bench): Promise<Row[]> {
  return withRelays([[startEcho, 0]], async ([{ name, url }]) => {
    const lines = await bench.work.fresh(bench.work.scale.burst);
    const [rate] = await interleave(
      bench,
      [{ name }],
      lines.length,
      async () => () => flood(url, lines, 50, 'stored'),
    );
    const few = lines.slice(0, 100);
    const [time] = await interleave(
      bench,
      [{ name }],
      few.length,
      async () => () => withWires(url, 1, async ([wire]) => median(await timesToOk(wire, few))),
    );
    return [
      { work: "The generator's ceiling: events answered", unit: '/s', ours: rate },
      { work: "The generator's floor: publish to OK, p50", unit: 'ms', ours: time },
    ];
  });
}
