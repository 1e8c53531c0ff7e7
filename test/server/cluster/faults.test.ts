import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, it } from 'vitest';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { alice, digestOf, upload } from '../../blossom/support.js';
import { newPath, report } from '../../storage/support.js';
import { eventually } from '../../support/cluster.js';
import { serveCommand } from '../../support/command.js';
import { sha256, sign } from '../../support/events.js';
import {
  describeWithServices,
  newDeployment,
  ownServices,
  runSql,
  type ServiceUrls,
} from '../../support/services.js';
import { connect, idsOf } from '../../support/socket.js';

const EPHEMERAL = 20_001;
const WRITERS_PER_NODE = 4;
const UNAVAILABLE = 'error: the event store is unavailable; try again later';

/** What the writers of all nodes have been told. */
class Ledger {
  isOpen = true;
  readonly events: NostrEvent[] = [];
  readonly blobs: string[] = [];
  readonly refusals = new Set<string>();
  readonly uploadFailures = new Set<number>();
  private made = 0;

  nextText = () => `number ${this.made++}`;
}

/** A real process with a subscriber, and writers of stored events, ephemeral events and blobs. */
async function loadedNode(flags: string[], ledger: Ledger) {
  const node = await serveCommand(['--data', newPath(), '--rate-limit', '0', '--publisher', 'any', ...flags]);
  const [reader, writer] = [await connect(node.relayUrl), await connect(node.relayUrl)];
  await reader.subscribe('all', { limit: 0 });
  const counts = { events: 0, blobs: 0, refusals: 0, uploadFailures: 0 };
  const publish = async (kind: number) => {
    const event = sign(alice, { kind, content: ledger.nextText() });
    const { ok, message } = await writer.publish(event);
    counts[ok ? 'events' : 'refusals']++;
    if (ok) ledger.events.push(event);
    else ledger.refusals.add(message);
  };
  const put = async () => {
    const body = ledger.nextText();
    const response = await upload(node.httpUrl, body);
    await response.text();
    counts[response.ok ? 'blobs' : 'uploadFailures']++;
    if (response.ok) ledger.blobs.push(body);
    else ledger.uploadFailures.add(response.status);
  };
  const repeat = async (pauseMs: number, work: () => Promise<void>) => {
    while (ledger.isOpen) await work().then(() => sleep(pauseMs));
  };
  const start = () =>
    Promise.allSettled([
      repeat(200, put),
      ...Array.from({ length: WRITERS_PER_NODE }, (_, n) => repeat(30, () => publish(n ? 1 : EPHEMERAL))),
    ]);
  const readiness = async () => {
    const response = await fetch(`${node.httpUrl}/readyz`);
    return `${response.status} ${(await response.text()).trim()}`;
  };
  return { ...node, reader, counts, start, readiness };
}

type LoadedNode = Awaited<ReturnType<typeof loadedNode>>;

/** Waits until each of these counts has risen on each node. */
async function progressOf(nodes: LoadedNode[], ...names: (keyof LoadedNode['counts'])[]) {
  const before = nodes.map(({ counts }) => ({ ...counts }));
  await eventually(() => {
    for (const [place, { counts }] of nodes.entries()) {
      for (const name of names)
        expect(counts[name], name).toBeGreaterThan(before[place][name] + (name === 'events' ? 20 : 0));
    }
  });
}

const readinessOf = (nodes: LoadedNode[], expected: string) =>
  eventually(async () => {
    for (const node of nodes) expect(await node.readiness()).toBe(expected);
  });

describeWithServices('three nodes under load', () => {
  const services = ownServices();
  let urls: ServiceUrls;
  beforeAll(async () => {
    urls = await services.start();
  });
  afterAll(() => services.control('remove'), 60_000);

  it('lose nothing and resume unaided through every fault', { timeout: 300_000 }, async () => {
    const { flags } = await newDeployment(urls);
    const ledger = new Ledger();
    const nodes = await Promise.all([0, 1, 2].map(() => loadedNode(flags, ledger)));
    const loads = nodes.map((node) => node.start());
    await progressOf(nodes, 'events', 'blobs');

    // The listening connections are cut, more than once.
    for (let cuts = 0; cuts < 2; cuts++) {
      const listeners = `FROM pg_stat_activity WHERE application_name = 'rulekeep listener'`;
      await eventually(async () =>
        expect(await runSql(urls.databaseUrl, `SELECT 1 ${listeners}`)).toHaveLength(3),
      );
      await runSql(urls.databaseUrl, `SELECT pg_terminate_backend(pid, 10000) ${listeners}`);
      await progressOf(nodes, 'events');
    }
    expect([...ledger.refusals]).toEqual([]);

    // PostgreSQL dies without a clean shutdown.
    await services.control('crash', 'postgres');
    await readinessOf(nodes, '503 the event store is unavailable');
    await progressOf(nodes, 'refusals', 'uploadFailures');
    const { end } = await (await connect(nodes[0].relayUrl)).subscribe('late', {});
    expect(end).toEqual(['CLOSED', 'late', UNAVAILABLE]);
    await services.control('start', 'postgres');
    await readinessOf(nodes, '200 ready');
    await progressOf(nodes, 'events', 'blobs');

    // S3 dies, and events flow on.
    await services.control('crash', 's3');
    await readinessOf(nodes, '503 the blob store is unavailable');
    await progressOf(nodes, 'events', 'uploadFailures');
    await services.control('start', 's3');
    await readinessOf(nodes, '200 ready');
    await progressOf(nodes, 'events', 'blobs');

    // A node is killed.
    const [victim, ...survivors] = nodes;
    await victim.stop('SIGKILL');
    await progressOf(survivors, 'events', 'blobs');
    ledger.isOpen = false;
    const [, ...outcomes] = await Promise.all(loads);
    expect(outcomes.flat().filter(({ status }) => status === 'rejected')).toEqual([]);
    expect([[...ledger.refusals], [...ledger.uploadFailures]]).toEqual([[UNAVAILABLE], [503]]);

    const successor = await serveCommand(['--data', newPath(), '--max-limit', '1000000', ...flags]);
    const client = await connect(successor.relayUrl);
    const stored = new Set(idsOf(await client.query({})));
    expect(ledger.events.filter(({ id, kind }) => kind !== EPHEMERAL && !stored.has(id))).toEqual([]);
    for (const body of ledger.blobs) {
      expect(await digestOf(await fetch(`${successor.httpUrl}/${sha256(body)}`))).toBe(sha256(body));
    }
    const last = [1, EPHEMERAL].map((kind) => sign(alice, { kind, content: 'last' }));
    await client.publishAll(last);
    for (const { reader } of survivors) {
      for (const { id } of last) await reader.take((frame) => frame[2]?.id === id);
      const received = idsOf(reader.eventsOf('all'));
      const distinct = new Set(received);
      expect(received).toHaveLength(distinct.size);
      expect([...stored, ...idsOf(ledger.events)].filter((id) => !distinct.has(id))).toEqual([]);
    }
    expect(await report(['check', '--data', newPath(), ...flags])).toMatchObject({
      unresolved: { event: 0, index: 0 },
    });
    for (const node of survivors) expect((await node.stop()).code).toBe(0);
  });
});
