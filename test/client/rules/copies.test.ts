import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { EXAMPLE_MODULE_PATH } from '../../../client/rules/example-game.js';
import { verify } from '../../../client/rules/verify.js';
import { publish } from '../../../publisher/publish/publish.js';
import { rulekeep } from '../../support/command.js';
import { account, ruleSystem, ruleSystemTags, sha256 } from '../../support/events.js';
import { deadServer } from '../../support/mock-http.js';
import { mockRelay } from '../../support/mock-relay.js';
import { scratchDirectory } from '../../support/scratch.js';
import { testServer } from '../../support/server.js';

const alice = account('alice');
const module = readFileSync(EXAMPLE_MODULE_PATH);
const common = { module, key: alice.secretKey, bits: 10 };
const originOf = ({ relayUrl }: { relayUrl: string }) => new URL(relayUrl.replace('ws', 'http')).origin;

it('stores a specification only when asked, also later, and verify shows it with the source', async () => {
  const server = await testServer();
  const [file, text] = [join(scratchDirectory(), 'rules.md'), '# Three in a row\n'];
  writeFileSync(file, text);
  const publishWith = (...more: string[]) =>
    rulekeep([
      'publish',
      EXAMPLE_MODULE_PATH,
      '--relay',
      server.relayUrl,
      '--key',
      Buffer.from(alice.secretKey).toString('hex'),
      '--bits',
      '10',
      '--json',
      '--spec',
      file,
      '--source',
      'https://example.org/t3',
      '--commit',
      'v1.0',
      ...more,
    ]);
  const hashed = await publishWith();
  expect(hashed.stderr).toContain('--upload-spec');
  const { id } = JSON.parse(hashed.stdout);
  const options = { id, relays: [server.relayUrl] };
  expect(await verify(options)).toMatchObject({
    status: 'verified',
    spec: { digest: sha256(text), servedAt: null },
  });

  expect(JSON.parse((await publishWith('--upload-spec')).stdout)).toMatchObject({
    id,
    status: 'already-published',
  });
  const { code, stdout } = await rulekeep(['verify', id, '--relay', server.relayUrl]);
  expect(code).toBe(0);
  expect(stdout).toContain(`ok     spec      ${originOf(server)}/${sha256(text)} serves it`);
  expect(stdout).toContain('source    https://example.org/t3 at v1.0');
});

it.each([
  ['in UTF-16', Buffer.from('\ufeffThe rules of the game', 'utf16le')],
  ['that begins as a bitmap does', Buffer.from('BMX racing: the rules')],
])('names and serves a specification %s as text', async (_, bytes) => {
  const { relayUrl } = await testServer();
  const { event } = await publish({ ...common, relays: [relayUrl], spec: { digest: sha256(bytes), bytes } });
  const [, , url = ''] = event.tags.find(([name]) => name === 'spec') ?? [];
  const response = await fetch(url);
  expect([url.slice(-4), response.headers.get('content-type')]).toEqual([
    '.txt',
    'text/plain; charset=utf-8',
  ]);
  expect(Buffer.from(await response.arrayBuffer())).toEqual(bytes);
});

it.each(['# Rules\n', '%PDF-1.7\n\0\x01', '\0\x01\x02', '<?xml version="1.0"?><svg/>'])(
  'links to the uploaded specification %j',
  async (text) => {
    const { relayUrl } = await testServer();
    const spec = { digest: sha256(text), bytes: Buffer.from(text) };
    const { event } = await publish({ ...common, relays: [relayUrl], spec });
    const [, digest, url = ''] = event.tags.find(([name]) => name === 'spec') ?? [];
    expect([digest, await (await fetch(url)).text()]).toEqual([spec.digest, text]);
    const other = { ...spec, digest: sha256('other') };
    await expect(publish({ ...common, relays: [relayUrl], spec: other })).rejects.toThrow(
      /do not have the digest/,
    );
  },
);

it('asks every url, listed server and relay, and fails for too few origins', async () => {
  const [first, lost, later, empty] = await Promise.all([1, 2, 3, 4].map(() => testServer()));
  const { id } = await publish({ ...common, relays: [first.relayUrl], servers: [first, lost].map(originOf) });
  await publish({ ...common, relays: [first.relayUrl], servers: [originOf(later)] });
  await lost.close();
  const args = [
    'verify',
    id,
    '--relay',
    `${first.relayUrl},${empty.relayUrl}`,
    '--allow-private',
    '--min-copies',
  ];
  const [enough, tooFew] = await Promise.all([rulekeep([...args, '2', '--json']), rulekeep([...args, '3'])]);
  const { status, copies } = JSON.parse(enough.stdout);
  expect([enough.code, status, copies.origins]).toEqual([0, 'verified', 2]);
  expect(copies.servers.map(({ url, holds }) => [new URL(url).origin, holds])).toEqual(
    [first, lost, later, empty].map((server) => [originOf(server), server === first || server === later]),
  );
  expect(copies.relays).toMatchObject([
    { holds: true },
    { holds: false, reason: 'it does not hold the event' },
  ]);
  expect(tooFew).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('FAILED copies    2 origins serve the module, of 3 wanted'),
  });
});

it("covers all of a publisher's Rule Systems, and counts those without a module in a metric", async () => {
  const [server, dead] = [await testServer({ publishers: [alice.pubkey] }), await deadServer()];
  const all = (...more: string[]) =>
    rulekeep(['verify', '--publisher', alice.pubkey, '--relay', server.relayUrl, '--json', ...more]);
  const lacking = async () =>
    (await (await fetch(`${originOf(server)}/metrics`)).text()).match(
      /(?<=^rulekeep_rule_systems_without_module).*/gm,
    );
  expect(await all()).toMatchObject({
    code: 3,
    stderr: expect.stringContaining('no Rule System of that key'),
  });
  const { id } = await publish({ ...common, relays: [server.relayUrl] });
  expect(await all('--min-copies', '1')).toMatchObject({ code: 0, stdout: expect.stringContaining(id) });
  expect(await all('--relay', dead.url)).toMatchObject({
    code: 3,
    stderr: expect.stringContaining('may hold more'),
  });
  expect(await lacking()).toEqual(['{publisher="own"} 0', '{publisher="other"} 0']);

  const [own, strangers] = [ruleSystem(alice), ruleSystem(account('stranger'))];
  await (await server.connect()).publishAll([own, strangers]);
  const { code, stdout } = await all('--min-copies', '1');
  const origins = stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
    .map((result) => [result.id, result.copies.origins]);
  expect([code, Object.fromEntries(origins)]).toEqual([1, { [id]: 1, [own.id]: 0 }]);
  await expect.poll(lacking, { timeout: 20_000 }).toEqual(['{publisher="own"} 1', '{publisher="other"} 1']);
});

it("does not pass over a damaged event among a publisher's", async () => {
  const [sound, damaged] = ['tictactoe', 'go'].map((game) =>
    ruleSystem(alice, { tags: ruleSystemTags(sha256(module), game) }),
  );
  const relay = await mockRelay({ events: [sound, { ...damaged, sig: 'cut' }], hints: true });
  relay.blobs.set(sha256(module), module);
  expect(await rulekeep(['verify', '--publisher', alice.pubkey, '--relay', relay.url])).toMatchObject({
    code: 3,
    stdout: expect.stringContaining(`verified ${sound.id}`),
    stderr: expect.stringContaining(damaged.id),
  });
});
