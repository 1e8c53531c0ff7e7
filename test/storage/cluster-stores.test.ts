import { expect, it } from 'vitest';
import { alice, bob, digestOf, MIB, wasmModule } from '../blossom/support.js';
import { tamperWithObject } from '../support/cluster.js';
import { rulekeep } from '../support/command.js';
import { ruleSystem, ruleSystemTags, sha256, sign } from '../support/events.js';
import { servingServer } from '../support/mock-http.js';
import { testServer } from '../support/server.js';
import { describeWithServices, newDeployment } from '../support/services.js';
import { contentsOf, jsonLines, newPath, report, store, testStores } from './support.js';

const module = wasmModule('a', 2 * MIB);
const digest = sha256(module);
const rules = ruleSystem(alice, { tags: ruleSystemTags(digest) });

async function deployment() {
  const { location, flags } = await newDeployment();
  return { location, flags: [...flags, '--data', newPath()] };
}

describeWithServices('on PostgreSQL and S3', () => {
  it('backup and restore move a deployment there and back, whole', async () => {
    const source = await testStores({ role: 'archive', sessionKinds: [4100] });
    await source.blobs.put(module, { uploaders: [alice.pubkey, bob.pubkey], uploaded: 1234 });
    await source.blobs.put(new Uint8Array(0));
    // Together they overfill a page of the log.
    const large = ['é', '\u0000', '♞'].map((char) => sign(bob, { content: char.repeat(300_000) }));
    const deletion = sign(bob, { kind: 5, tags: [['e', sha256('unseen')]] });
    await store(source.log, ...large, rules, sign(alice, { kind: 4100 }), deletion);
    await source.log.setNotes(new Map([['origin/x', 'wss://é\u0000']]));
    const whole = await contentsOf(source);

    const [shared, there, back, data] = [await deployment(), newPath(), newPath(), newPath()];
    expect(await report(['backup', there, '--data', source.data])).toMatchObject({ code: 0 });
    expect(await report(['restore', there, ...shared.flags])).toMatchObject({ code: 0 });
    expect(await contentsOf(await testStores(shared.location))).toEqual(whole);
    expect(await report(['check', ...shared.flags])).toMatchObject({ code: 0, events: 6, blobs: 2 });
    expect(await report(['backup', back, ...shared.flags])).toMatchObject({ code: 0 });
    expect(await report(['restore', back, '--data', data])).toMatchObject({ code: 0 });
    expect(await contentsOf(await testStores({ data }))).toEqual(whole);
  });

  it('import, export and check --repair work beside a node', async () => {
    const { location, flags } = await deployment();
    expect(await rulekeep(['export', ...flags])).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/no store/),
    });
    const node = await testServer(location);
    const client = await node.connect();
    await client.subscribe('live', { kinds: [3417] });
    expect(await report(['import', ...flags], jsonLines([rules]))).toMatchObject({ code: 0, imported: 1 });
    expect(await client.nextEvent('live')).toEqual(rules);
    expect((await rulekeep(['export', ...flags])).stdout).toBe(jsonLines([rules]));

    const noRelay = { detail: expect.stringContaining('no WebSocket') };
    const repair = ['check', '--repair', '--source', (await servingServer(module)).url, ...flags];
    expect(await report(repair)).toMatchObject({
      code: 0,
      problems: [noRelay, { subject: 'module', repaired: true }],
    });
    await tamperWithObject(location.blobs, `sha256/${digest}`, 'rot');
    expect(await report(repair)).toMatchObject({
      code: 0,
      problems: [noRelay, { subject: 'blob', repaired: true }],
    });
    expect(await digestOf(await fetch(`${node.httpUrl}/${digest}`))).toBe(digest);
  });

  it('a refused restore does not bind a database to a bucket', async () => {
    const [source, backup, { location, flags }] = [await testStores(), newPath(), await deployment()];
    await report(['backup', backup, '--data', source.data]);
    await store((await testStores({ database: location.database })).log, rules);
    expect((await rulekeep(['restore', backup, ...flags])).stderr).toMatch(/needs an empty store/);
    expect((await rulekeep(['export', '--database', location.database, '--data', newPath()])).code).toBe(0);
  });
});
