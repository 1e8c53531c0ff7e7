import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { npubEncode } from 'nostr-tools/nip19';
import { expect, it, onTestFinished, vi } from 'vitest';
import { publicKeyFlag, secretKeyFlag } from '../../cli/flags/keys.js';
import { EXAMPLE_MODULE_PATH } from '../../client/rules/example-game.js';
import { publish } from '../../publisher/publish/publish.js';
import { callMethod } from '../../server/operator/management-methods.js';
import { gatherSession } from '../../shared/session/events.js';
import { sourceOver } from '../../shared/session/source.js';
import { rulekeep, startCommand } from '../support/command.js';
import { account, mine, sha256 } from '../support/events.js';
import { addTags, GAME_START, signedGame } from '../support/game.js';
import { scratchDirectory } from '../support/scratch.js';
import { testServer } from '../support/server.js';

const [admin, user] = ['admin', 'user'].map((name) => account(name));
const hex = (bytes: Uint8Array) => Buffer.from(bytes).toString('hex');

function fileWith(name: string, content: string, mode = 0o644) {
  const path = join(scratchDirectory(), name);
  writeFileSync(path, content, { mode });
  return path;
}

it("never shortens a game silently when a ply's id is withheld as a blob", async () => {
  const server = await testServer({ limits: { maxPastSeconds: 600 } });
  const relay = await server.connect();
  const plies = ['1', '2'].map((content) => mine(user, { kind: 3423, content, tags: [['e', sha256('a')]] }));
  await relay.publishAll(plies);
  const call = (method: string) =>
    callMethod(server.backend, { admin: admin.pubkey, method, params: [plies[0].id], nowMs: 0 });
  const reread = () => relay.query({ kinds: [3423, 3425], '#e': [sha256('a')] });
  await call('withholdblob');
  await expect(reread()).rejects.toThrow(/^restricted: /);
  await call('releaseblob');
  expect(await reread()).toHaveLength(2);
});

it.each([
  ['my.key', 0o644],
  ['identity', 0o600],
  ['secret.txt', 0o666],
])('does not take the hex secret in %s for a public key, which would be shown to all', (name, mode) => {
  expect(() => publicKeyFlag(fileWith(name, hex(user.secretKey), mode))).toThrow(/may be a secret key/);
  expect(publicKeyFlag(fileWith(name, npubEncode(user.pubkey), mode))).toBe(user.pubkey);
});

it.each(['RULEKEEP_KEY', 'MY_SECRET', 'NOSTR_PRIVATE_KEY'])(
  'does not take the hex in $%s for a public key',
  (name) => {
    vi.stubEnv(name, hex(user.secretKey));
    for (const reference of [name, `env:${name}`])
      expect(() => publicKeyFlag(reference)).toThrow(/may be a secret key/);
  },
);

it('does not take a member of every object for a variable', () => {
  expect(() => secretKeyFlag('constructor')).toThrow(/that is no key/);
});

it('says in words why keygen cannot write', async () => {
  const { stderr } = await rulekeep(['keygen', '--out', join(scratchDirectory(), 'absent', 'my.key')]);
  expect(stderr).toMatch(/my\.key: its directory does not exist\n$/);
});

it('refuses an icon that is no URL', async () => {
  const data = fileWith('not-a-directory', '');
  expect(await rulekeep(['serve', '--port', '0', '--data', data, '--icon', 'logo.png'])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/^rulekeep: --icon: .*URL/),
  });
});

it('lets admin take a key from a file, and exit 2 for a method that does not exist', async () => {
  const { relayUrl, backend } = await testServer({ admins: [admin.pubkey] });
  const run = (...words: string[]) =>
    rulekeep(['admin', ...words, '--relay', relayUrl, '--key', hex(admin.secretKey)]);
  expect(await run('banpubkey', fileWith('user.pub', npubEncode(user.pubkey)))).toMatchObject({ code: 0 });
  expect([...backend.moderation.lists.get('banned-key').keys()]).toEqual([user.pubkey]);
  expect(await run('banpubky', user.pubkey)).toMatchObject({ code: 2 });
});

it('does not let admin take a second key, kind or address for the reason', async () => {
  const { relayUrl, backend } = await testServer({ admins: [admin.pubkey] });
  const calls = [
    ['allowpubkey', user.pubkey, npubEncode(admin.pubkey)],
    ['disallowkind', '1', '7'],
    ['blockip', '192.0.2.1', '192.0.2.2', 'scrapers'],
    ['banevent', sha256('a'), sha256('b')],
  ];
  for (const words of calls) {
    const result = await rulekeep(['admin', ...words, '--relay', relayUrl, '--key', hex(admin.secretKey)]);
    expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining('takes one at a time') });
  }
  expect(await backend.moderation.lists.records()).toEqual([]);
});

it('stops on SIGTERM while its start is stuck', async () => {
  const silent = createServer((socket) => socket.on('error', () => {})).listen(0, '127.0.0.1');
  onTestFinished(() => void silent.close());
  await once(silent, 'listening');
  const database = `postgres://someone@127.0.0.1:${(silent.address() as AddressInfo).port}/rules`;
  const running = startCommand([
    'serve',
    '--port',
    '0',
    '--data',
    scratchDirectory(),
    '--database',
    database,
  ]);
  await once(silent, 'connection');
  expect((await running.stop()).stderr).toContain('stopped before the start had finished');
  expect(running.child.signalCode).toBe('SIGTERM');
});

it('heeds the work that a relay announces for Rule Systems alone, before it uploads', async () => {
  const { relayUrl, backend } = await testServer({ limits: { minRuleSystemPow: 12 } });
  const module = readFileSync(EXAMPLE_MODULE_PATH);
  await expect(publish({ module, relays: [relayUrl], key: user.secretKey, bits: 10 })).rejects.toThrow(
    'asks for 12 bits of work',
  );
  expect((await backend.stores.blobs.totals()).blobs).toBe(0);
});

it.each([
  [GAME_START, []],
  [GAME_START + 60, [expect.stringContaining('start_at')]],
])('notes a start_at that moves the clocks (%i)', async (start, notes) => {
  const editSession = addTags(['start_at', String(start)]);
  const { session, events } = signedGame({ editSession, moves: [], verdict: null });
  expect((await gatherSession(session.id, sourceOver(events))).notes).toEqual(notes);
});
