// What every later release must find in a fixture's store, whichever backend holds it.
import { expect } from 'vitest';
import { serveCommand } from '../../support/command.js';
import { account, sha256, sign } from '../../support/events.js';
import { connect, idsOf, type TestClient } from '../../support/socket.js';
import { jsonLines, succeed } from '../command-output.js';
import { manage, relayInformation, upload } from '../signed-requests.js';
import type { storeContents } from './contents.js';

/** `contents.json`, with what the server that filled this store said of its uploads and changes. */
export type Contents = Omit<ReturnType<typeof storeContents>, 'changes'> & {
  uploaded: Record<string, number>;
  changes: unknown[];
};

const [admin, publisher, author] = [account('admin'), account('publisher'), account('author')];
const BLOCKED = { ok: false, message: expect.stringMatching(/^blocked:/) };

async function expectEventsServed(client: TestClient, { kept }: Contents) {
  const { withheld, directMessage, giftWrap, ...open } = kept;
  const served = await client.query({});
  expect(idsOf(served).sort()).toEqual(idsOf(Object.values(open)).sort());
  // One filter for each index.
  for (const event of Object.values(open)) {
    const tags = event.tags.filter(([name]) => /^(.|game|abi)$/.test(name));
    const filters = [
      { ids: [event.id] },
      { kinds: [event.kind] },
      { authors: [event.pubkey] },
      { authors: [event.pubkey], kinds: [event.kind] },
      { since: event.created_at, until: event.created_at },
      ...tags.map(([name, value]) => ({ [`#${name}`]: [value] })),
    ];
    const answers = await Promise.all(filters.map((filter) => client.query(filter)));
    for (const [index, answer] of answers.entries()) {
      expect(answer, JSON.stringify(filters[index])).toContainEqual(event);
    }
  }
  await client.logIn(account('recipient'));
  expect(await client.query({ kinds: [4] }, { kinds: [1059] })).toEqual([directMessage, giftWrap]);
}

async function expectRemovalsHold(client: TestClient, { gone, deletedBeforeArrival }: Contents) {
  for (const [name, event] of Object.entries({ ...gone, deletedBeforeArrival })) {
    expect(await client.publish(event), name).toEqual(BLOCKED);
  }
}

async function expectModerationHolds(client: TestClient, httpUrl: string, { lists, changes }: Contents) {
  for (const [method, entries] of Object.entries({ ...lists, listchanges: changes })) {
    expect(await manage(httpUrl, admin, method), method).toMatchObject(entries);
  }
  expect(await client.publish(sign(account('banned')))).toMatchObject({ ok: false });
  expect(await client.publish(sign(author, { kind: lists.listdisallowedkinds[0] }))).toEqual(BLOCKED);
  const headers = { 'X-Forwarded-For': lists.listblockedips[0].ip };
  expect((await fetch(httpUrl, { headers })).status).toBe(403);
  expect((await fetch(`${httpUrl}/${lists.listwithheldblobs[0].sha256}`)).status).toBe(451);
}

async function expectBlobsServed(httpUrl: string, { blobs, uploaded }: Contents) {
  const listed = await (await fetch(`${httpUrl}/list/${publisher.pubkey}`)).json();
  for (const blob of blobs) {
    const response = await fetch(`${httpUrl}/${blob.sha256}`);
    expect(response.headers.get('Content-Type')?.split(';')[0]).toBe(blob.type);
    expect(sha256(Buffer.from(await response.arrayBuffer()))).toBe(blob.sha256);
    expect(listed).toContainEqual(expect.objectContaining({ ...blob, uploaded: uploaded[blob.sha256] }));
  }
}

async function expectWritesTaken(client: TestClient, httpUrl: string, { kept }: Contents) {
  const { regular, declaredSessionKind, replaceable, addressable, withheld } = kept;
  expect(await client.publish(regular)).toEqual({ ok: true, message: expect.stringMatching(/^duplicate:/) });
  const added = [
    sign(author, { kind: replaceable.kind }),
    sign(author, { kind: addressable.kind, tags: addressable.tags }),
    sign(author, { kind: 5, tags: [regular, declaredSessionKind].map(({ id }) => ['e', id]) }),
  ];
  await client.publishAll(added);
  await manage(httpUrl, admin, 'unbanevent', withheld.id);
  const ids = idsOf([regular, declaredSessionKind, replaceable, addressable, withheld, ...added]);
  expect(idsOf(await client.query({ ids })).sort()).toEqual(
    idsOf([declaredSessionKind, withheld, ...added]).sort(),
  );
  expect((await upload(httpUrl, publisher, 'a new blob')).status).toBe(201);
  expect(await (await fetch(`${httpUrl}/${sha256('a new blob')}`)).text()).toBe('a new blob');
}

/** `store` is the flags that name it. No flag repeats a setting that the store must remember. */
export async function expectWhole(store: string[], contents: Contents) {
  const kept = Object.values(contents.kept);
  const keys = ['--admin', admin.pubkey, '--publisher', publisher.pubkey];
  const [checked, exported, { relayUrl, httpUrl }] = await Promise.all([
    succeed('check', ...store, '--json'),
    succeed('export', ...store),
    serveCommand([...store, ...keys, '--trust-proxy', '127.0.0.1', '--public-url', 'wss://rules.example']),
  ]);
  const blobs = Object.keys(contents.uploaded).length;
  expect(JSON.parse(checked)).toMatchObject({ events: kept.length, ruleSystems: 1, blobs, problems: [] });
  expect(jsonLines(exported)).toEqual(kept);
  const { role, retention } = await relayInformation(httpUrl);
  expect(role).toBe('timing');
  expect(retention[0].kinds).toContain(contents.sessionKind);

  const client = await connect(relayUrl);
  const expectServed = async () => {
    await expectEventsServed(client, contents);
    await expectRemovalsHold(client, contents);
    await expectModerationHolds(client, httpUrl, contents);
    await expectBlobsServed(httpUrl, contents);
    await expectWritesTaken(client, httpUrl, contents);
  };
  const [replayed] = await Promise.all([
    succeed('replay', contents.session, '--relay', relayUrl, '--json', '--on-trust'),
    expectServed(),
  ]);
  expect(JSON.parse(replayed)).toMatchObject({
    outcome: 'confirmed',
    verdict: { result: { first: 100, second: 0 }, status: 'line' },
    dropped: [],
  });
}
