// Measures how many events a relay takes in a second, and how soon it says `OK`.

import { flood, publishSteadily, timesToOk } from './load.js';
import { type RunningRelay, rulekeep, startEcho, withRelays } from './relays.js';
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
  const { burst, smallStore } = bench.work.scale;
  const release = bench.release && rulekeep(bench.work, bench.release, 'auto');
  const starts = [bench.ours, bench.peer, release].map((start) => [start, smallStore] as const);
  return withRelays(starts, async (all) => {
    const relays = bench.peer ? all.slice(0, 2) : [all[0]];
    const rows: Row[] = [];
    for (const connections of [1, 50]) {
      const [ours, ...others] = await ingestRates(bench, all, connections);
      const work = `Events made durable, ${connections === 1 ? '1 connection' : '50 connections'}`;
      for (const reference of others.length > 0 ? others : [undefined]) {
        const atLeast = reference?.name === bench.release?.name ? 1.5 : 1;
        rows.push({ work, unit: '/s', ours, reference, target: { atLeast } });
      }
    }
    const ingest = { ...(rows.at(-1) as Row).ours, name: 'our own ingest', cpuMicros: undefined };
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
      [all[0]],
      burst,
      async () =>
        ({ url }) =>
          flood(url, unmined, 50, 'unmined'),
    );
    rows.push({
      work: 'Unmined kind 3417 refused',
      unit: '/s',
      ours: refused,
      reference: ingest,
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
        row(
          'WebAssembly signatures: events made durable',
          '/s',
          await ingestRates(bench, relays, 50, burst / 2),
        ),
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
