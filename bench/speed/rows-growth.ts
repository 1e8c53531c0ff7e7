// Measures what a larger store, more subscriptions and a greedy client cost.

import { setTimeout as sleep } from 'node:timers/promises';
import { MAX_UNION_COUNT } from '../../relay/read/stored-answer.js';
import { DEFAULT_LIMITS } from '../../server/limits.js';
import type { WireFilter } from '../../shared/nostr/filter.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { sha256 } from '../../test/support/events.js';
import { memoryMib } from '../proc.js';
import { WrongAnswer } from './checks.js';
import { subscribe, timesToOk } from './load.js';
import { withRelays } from './relays.js';
import { type Bench, interleave, percentile, type Row } from './rounds.js';
import { ingestRates, warmUp } from './rows-writes.js';
import { hasVerb, messageFrame, type Wire, withWires } from './wire.js';
import { HISTORY_START } from './work.js';

const SETTLE_MS = 1000;

/** What players and followers leave open, about games and keys that never turn up. */
async function subscribeIdly(wires: readonly Wire[]): Promise<void> {
  const filterFor = (index: number): WireFilter => {
    const absent = [sha256(`absent ${index}`)];
    return [{ kinds: [Kind.ply], '#e': absent }, { '#p': absent }, { authors: absent }][index % 3] ?? {};
  };
  await Promise.all(wires.map((wire, index) => subscribe(wire, filterFor(index))));
}

export async function growthRows(bench: Bench): Promise<Row[]> {
  const { smallStore, largeStore, shortRounds } = bench.work.scale;
  const [[large, small], [ours, reference]] = await withRelays(
    [
      [bench.ours, largeStore],
      [bench.ours, smallStore],
    ],
    async (relays) => {
      const rates = await ingestRates(bench, relays, 50);
      // Restarts, since a first start follows the copying of its store, and the larger copy slows the machine more.
      const sides = relays.map(({ timeRestart }, index) => {
        return { name: index === 0 ? 'rulekeep' : 'the small store', timeRestart };
      });
      const restart = async (side: (typeof sides)[number]): Promise<number> =>
        side.timeRestart?.() ?? Number.NaN;
      return [rates, await interleave(bench, sides, 1, async () => restart, shortRounds)] as const;
    },
  );
  const smaller = small && { ...small, name: 'the small store' };
  return [
    {
      work: 'Growth: events stored',
      unit: '/s',
      ours: large,
      reference: smaller,
      target: { atLeast: 0.8 },
    },
    // No growth, as far as two starts of one program agree.
    { work: 'Growth: start-up', unit: 'ms', ours, reference, target: { atMost: 1.1 } },
  ];
}

export function subscriptionRows(bench: Bench): Promise<Row[]> {
  const { smallStore, idleConnections } = bench.work.scale;
  return withRelays(
    [
      [bench.ours, smallStore],
      [bench.ours, smallStore],
    ],
    (relays) =>
      withWires(relays[0].url, idleConnections, async (wires) => {
        await subscribeIdly(wires);
        const [ours, without] = await ingestRates(bench, relays, 50);
        const work = `Events stored beside ${idleConnections.toLocaleString('en')} idle subscriptions`;
        return [
          {
            work,
            unit: '/s',
            ours,
            reference: without && { ...without, name: 'none' },
            target: { atLeast: 0.9 },
          },
        ];
      }),
  );
}

/** On an empty store, since the resident size also counts a store's pages in the system's file cache. */
export async function memoryRows(bench: Bench): Promise<Row[]> {
  const { idleConnections, rounds } = bench.work.scale;
  const idle: number[] = [];
  const connected: number[] = [];
  while (idle.length < Math.min(rounds, 3)) {
    await withRelays([[bench.ours, 0]], async ([{ url, pid }]) => {
      await sleep(SETTLE_MS);
      idle.push(memoryMib(pid));
      await withWires(url, idleConnections, async (wires) => {
        await subscribeIdly(wires);
        connected.push(memoryMib(pid));
      });
    });
  }
  const work = `Memory with ${idleConnections.toLocaleString('en')} subscribed connections`;
  return [
    {
      work: 'Memory of an idle server',
      unit: 'MiB',
      ours: { name: 'rulekeep', values: idle },
      target: { under: 100 },
    },
    { work, unit: 'MiB', ours: { name: 'rulekeep', values: connected }, target: { under: 300 } },
  ];
}

/** The most that the default limits allow, in each direction in which a request can be heavy. */
function heavyRequests(): Map<string, Buffer> {
  const { maxFilters, maxLimit } = DEFAULT_LIMITS;
  const most = (filter: (index: number) => WireFilter): WireFilter[] =>
    Array.from({ length: maxFilters }, (_, index) => filter(index));
  const authors = Array.from({ length: 7500 }, (_, index) => sha256(`absent ${index}`));
  const requests: [string, string, WireFilter[]][] = [
    ['REQ', 'search', most((index) => ({ search: `absent${index}` }))],
    ['REQ', 'bulk', most((index) => ({ until: HISTORY_START + (index + 1) * maxLimit }))],
    ['REQ', 'authors', [{ authors }]],
    [
      'COUNT',
      'union',
      most((index) => ({ since: HISTORY_START + index, until: HISTORY_START + MAX_UNION_COUNT / 2 })),
    ],
  ];
  return new Map(requests.map(([verb, id, filters]) => [id, messageFrame(verb, id, ...filters)]));
}

/** Keeps all the heavy requests running for as long as `measure` takes. */
async function underHeavyQueries(wire: Wire, measure: () => Promise<number>): Promise<number> {
  const requests = heavyRequests();
  const looping = wire.read((message) => {
    if (hasVerb(message, 'EVENT')) return false;
    const [verb, id] = JSON.parse(message.toString());
    const request = verb === 'EOSE' || verb === 'COUNT' ? requests.get(id) : undefined;
    if (request) wire.send(request);
    return !request;
  });
  for (const request of requests.values()) wire.send(request);
  const value = await Promise.race([measure(), looping]);
  if (value === undefined) throw new WrongAnswer('a heavy query was refused');
  return value;
}

export function fairnessRows(bench: Bench): Promise<Row[]> {
  const { work } = bench;
  return withRelays([[bench.ours, work.scale.largeStore]], async (relays) => {
    await warmUp(bench, relays);
    const count = work.scale.burst / 50;
    const [times] = await interleave(bench, relays, count, async () => {
      const lines = await work.fresh(count);
      return ({ url }) =>
        withWires(url, 2, ([player, reader]) =>
          underHeavyQueries(reader as Wire, async () => percentile(await timesToOk(player, lines), 99)),
        );
    });
    const ours = { ...times, cpuMicros: undefined };
    return [
      { work: 'Publish to OK beside the heaviest queries, p99', unit: 'ms', ours, target: { under: 50 } },
    ];
  });
}
