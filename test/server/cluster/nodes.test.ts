import { expect, it } from 'vitest';
import type { BackendOptions } from '../../../server/parts.js';
import { newestFirst } from '../../../shared/nostr/event.js';
import { alice, digestOf, upload, wasmModule } from '../../blossom/support.js';
import { eventually } from '../../support/cluster.js';
import { rulekeep } from '../../support/command.js';
import { account, mine, now, ruleSystem, sha256, sign } from '../../support/events.js';
import { testServer } from '../../support/server.js';
import { describeWithServices, newDeployment } from '../../support/services.js';
import { idsOf } from '../../support/socket.js';

const range = (length: number) => Array.from({ length }, (_, n) => n);

async function threeNodes(options: Partial<BackendOptions> = {}) {
  const { location } = await newDeployment();
  const limits = { rateLimit: 0, ...options.limits };
  const nodes = await Promise.all(range(3).map(() => testServer({ ...location, ...options, limits })));
  return { nodes, clients: await Promise.all(nodes.map((node) => node.connect())) };
}

describeWithServices('three nodes', () => {
  it('give every subscriber every event once, ephemeral ones too', async () => {
    const { nodes, clients } = await threeNodes();
    const readers = await Promise.all(nodes.map((node) => node.connect()));
    for (const reader of readers) await reader.subscribe('all', {});
    const events = range(150).map((n) =>
      sign(alice, { kind: n % 2 ? 1 : 20_001, content: `${n}`.padEnd(n < 2 ? 500_000 : 0) }),
    );
    // Each stored event is sent to two nodes at once.
    const shareOf = (node: number) =>
      events.filter(({ kind }, n) => (kind === 1 ? n % 3 !== node : n % 3 === node));
    await Promise.all(clients.map((client, node) => client.publishAll(shareOf(node))));
    const last = [sign(alice, { content: 'last' }), sign(alice, { kind: 20_001, content: 'last' })];
    await clients[0].publishAll(last);
    const orders = [];
    for (const reader of readers) {
      for (const { id } of last) await reader.take((frame) => frame[2]?.id === id);
      const received = reader.eventsOf('all');
      expect(idsOf(received).sort()).toEqual(idsOf(events).sort());
      orders.push(idsOf(received.filter(({ kind }) => kind === 1)).join());
    }
    expect(new Set(orders).size).toBe(1);
  });

  it('answer for an event on any node as soon as one has said OK', async () => {
    const { clients } = await threeNodes();
    for (const n of range(20)) {
      const event = sign(alice, { content: `${n}` });
      await clients[n % 3].publish(event);
      expect(await clients[(n + 1) % 3].query({ ids: [event.id] })).toEqual([event]);
      expect(await clients[(n + 2) % 3].publish(event)).toEqual({
        ok: true,
        message: expect.stringMatching(/^duplicate:/),
      });
    }
  });

  it('keep the newest of versions that race for one address', async () => {
    const { clients } = await threeNodes();
    const versions = range(90).map((n) =>
      sign(alice, {
        kind: 30_000,
        created_at: 100 + (n % 2),
        tags: [['d', `${Math.floor(n / 3)}`]],
        content: `${n}`,
      }),
    );
    const winners = [];
    for (let n = 0; n < versions.length; n += 3) {
      const rivals = versions.slice(n, n + 3);
      await Promise.all(rivals.map((event, node) => clients[node].publish(event)));
      winners.push(rivals.sort(newestFirst)[0]);
    }
    for (const client of clients)
      expect(await client.query({ kinds: [30_000] })).toEqual(winners.sort(newestFirst));
  });

  it('let a deletion win its race with a note, and lose it with a Rule System', async () => {
    const { clients } = await threeNodes();
    const kept = [];
    for (const n of range(15)) {
      const [note, rules] = [sign(alice, { content: `${n}` }), ruleSystem(alice, { content: `${n}` })];
      const request = sign(alice, { kind: 5, tags: [note, rules].map(({ id }) => ['e', id]) });
      await Promise.all(
        [note, rules, request].map((event, place) => clients[(place + n) % 3].publish(event)),
      );
      kept.push(rules);
    }
    expect(await clients[0].query({ kinds: [1, 3417] })).toEqual(kept.sort(newestFirst));
  });

  it('create a blob once, and all serve it whole and in ranges', async () => {
    const { nodes } = await threeNodes();
    const module = wasmModule('shared', 300_000);
    const answers = await Promise.all(nodes.map(({ httpUrl }) => upload(httpUrl, module)));
    expect(answers.map(({ status }) => status).sort()).toEqual([200, 200, 201]);
    for (const { httpUrl } of nodes) {
      const part = await fetch(`${httpUrl}/${sha256(module)}`, { headers: { range: 'bytes=1-3' } });
      expect([part.status, await part.text()]).toEqual([206, 'asm']);
      expect(await digestOf(await fetch(`${httpUrl}/${sha256(module)}`))).toBe(sha256(module));
      expect(await (await fetch(`${httpUrl}/list/${alice.pubkey}`)).json()).toHaveLength(1);
    }
  });

  it('all obey a ban that one of them was given', async () => {
    const admin = account('admin');
    const { nodes, clients } = await threeNodes({ admins: [admin.pubkey] });
    const order = async (method: string, { relayUrl }: { relayUrl: string }) => {
      const env = { RULEKEEP_KEY: Buffer.from(admin.secretKey).toString('hex') };
      expect(await rulekeep(['admin', method, alice.pubkey, '--relay', relayUrl], { env })).toMatchObject({
        code: 0,
      });
    };
    const attempts = () =>
      Promise.all(
        nodes.map(async ({ httpUrl }, node) => {
          const content = `${Math.random()}`;
          return [
            (await clients[node].publish(sign(alice, { content }))).ok,
            (await upload(httpUrl, content)).status,
          ];
        }),
      );
    await order('banpubkey', nodes[0]);
    await eventually(async () => expect(await attempts()).toEqual(Array(3).fill([false, 403])));
    await order('unbanpubkey', nodes[1]);
    await eventually(async () => expect(await attempts()).toEqual(Array(3).fill([true, 201])));
  });

  it('share one quota for events and one for blobs', async () => {
    const { nodes, clients } = await threeNodes({
      limits: { eventQuotaBytes: 5000, ordinaryQuotaPercent: 100, blobQuotaBytes: 2500 },
    });
    const events = range(12).map((n) => sign(account(`${n}`), { content: 'x'.repeat(100) }));
    const answers = await Promise.all(events.map((event, n) => clients[n % 3].publish(event)));
    expect(answers.filter(({ ok }) => ok)).toHaveLength(
      Math.floor(5000 / (JSON.stringify(events[0]).length + 500)),
    );
    const uploads = await Promise.all(range(6).map((n) => upload(nodes[n % 3].httpUrl, `${n}`.repeat(1000))));
    expect(uploads.map(({ status }) => status).sort()).toEqual([201, 201, 507, 507, 507, 507]);
  });
});

describeWithServices('a node whose clock has drifted', () => {
  it.each([-3000, 3000])('by %i ms refuses timed kinds only, until its clock is right', async (drift) => {
    let driftMs = drift;
    const { location } = await newDeployment();
    const node = await testServer({ ...location, clock: () => Date.now() + driftMs });
    const client = await node.connect();
    const ply = () => mine(alice, { kind: 3423, created_at: now() + 2 });
    await eventually(() => expect(node.backend.stores.log.clockFault()).toBeDefined());
    const { ok, message } = await client.publish(ply());
    expect([ok, message]).toEqual([false, expect.stringMatching(/^unavailable: this node's clock/)]);
    expect(message).not.toMatch(/created_at|timestamp/);
    await client.publishAll([sign(alice), ruleSystem(alice)]);
    driftMs = 0;
    await eventually(async () => expect(await client.publish(ply())).toMatchObject({ ok: true }));
  });
});
