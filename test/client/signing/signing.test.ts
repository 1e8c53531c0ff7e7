import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { EncryptedSecretKey, loadWasmSync } from '@rust-nostr/nostr-sdk';
import { encrypt } from 'nostr-tools/nip49';
import { getPublicKey } from 'nostr-tools/pure';
import { describe, expect, it } from 'vitest';
import { publicKeyFlag, secretKeyFlag } from '../../../cli/flags/keys.js';
import { EXAMPLE_MODULE_PATH } from '../../../client/rules/example-game.js';
import { publish } from '../../../publisher/publish/publish.js';
import { MAIN, rulekeep, startProgram, startShipped } from '../../support/command.js';
import { account } from '../../support/events.js';
import { deadServer } from '../../support/mock-http.js';
import { describeWith, findProgram } from '../../support/requirements.js';
import { scratchDirectory } from '../../support/scratch.js';
import { testServer } from '../../support/server.js';

const alice = account('alice');
const SIGNER = fileURLToPath(new URL('ndk-signer.mjs', import.meta.url));
const module = readFileSync(EXAMPLE_MODULE_PATH);

const addressAt = (relay: string, secret = 'Once') =>
  `bunker://${alice.pubkey}?relay=${encodeURIComponent(relay)}&secret=${secret}`;
const publishTo = (relay: string, key: string, env = {}, ...more: string[]) =>
  rulekeep(['publish', EXAMPLE_MODULE_PATH, '--relay', relay, '--key', key, '--bits', '10', ...more], {
    env,
  });

async function withRemoteSigner(manner: string) {
  const server = await testServer({ publishers: [alice.pubkey], admins: [alice.pubkey] });
  const signer = startProgram(process.execPath, [
    SIGNER,
    server.relayUrl,
    Buffer.from(alice.secretKey).toString('hex'),
    manner,
  ]);
  await signer.waitFor(/listening/);
  return { server, signer, key: addressAt(server.relayUrl) };
}

describe("NDK's remote signer", () => {
  it('signs the token, the server list and the event, and again in later runs with a secret that it takes once', async () => {
    const { server, signer, key } = await withRemoteSigner('asks');
    const published = await publishTo(server.relayUrl, key);
    expect(published).toMatchObject({
      code: 0,
      stderr: 'The remote signer asks for approval at https://signer.invalid/ok\n',
    });
    const held = await (await server.connect()).query({ authors: [alice.pubkey] });
    expect(held.map(({ kind }) => kind).sort()).toEqual([10063, 3417]);
    expect(signer.output.stdout.match(/\d+/g)).toEqual(['24242', '10063', '3417']);

    const admin = await rulekeep(['admin', 'listbannedpubkeys', '--relay', server.relayUrl], {
      env: { RULEKEEP_KEY: key },
    });
    expect(admin).toMatchObject({ code: 0, stdout: 'none\n' });

    const friend = await testServer({ publishers: [alice.pubkey] });
    const pushed = await rulekeep(['mirror', server.relayUrl, '--to', friend.relayUrl, '--key', key]);
    expect(pushed).toMatchObject({ code: 0, stdout: expect.stringContaining('The copy is whole.') });
  });

  it.each([
    ['refuses', 'the remote signer did not sign an event of kind 3417: Not authorized'],
    ['edits', 'the remote signer changed the event of kind 3417, or signed it with another key'],
  ])('that %s ends the run, and nothing is published', async (manner, message) => {
    const { server, key } = await withRemoteSigner(manner);
    await expect(publish({ module, relays: [server.relayUrl], key, bits: 10 })).rejects.toMatchObject({
      kind: 'failed',
      message,
    });
    expect(await (await server.connect()).query({ kinds: [3417] })).toEqual([]);
  });
});

it('names a remote signer that is silent or out of reach, and never shows its secret', async () => {
  const [{ relayUrl }, dead] = [await testServer(), await deadServer()];
  const [silent, away, mistyped] = await Promise.all([
    publishTo(relayUrl, addressAt(relayUrl, 'hush'), {}, '--timeout', '1'),
    publishTo(relayUrl, addressAt(dead.url.replace('http', 'ws'), 'hush')),
    rulekeep(['publish', 'x', '--relay', relayUrl, `--kye=${addressAt(relayUrl, 'hush')}`]),
  ]);
  expect(silent).toMatchObject({
    code: 3,
    stderr: expect.stringMatching(/did not connect: it gave no answer/),
  });
  expect(away).toMatchObject({ code: 3, stderr: expect.stringMatching(/did not connect: .*127\.0\.0\.1/) });
  expect(mistyped.code).toBe(2);
  expect(silent.stderr + away.stderr + mistyped.stderr).not.toContain('hush');
  expect(() => secretKeyFlag(`bunker://${alice.pubkey}`)).toThrow(/names 1 to 16 relays/);
  expect(() => publicKeyFlag(addressAt(relayUrl))).toThrow(/give the npub/);
});

describe('an encrypted key', () => {
  const env = { RULEKEEP_KEY_PASSWORD: 'pässword' };

  it('from keygen opens in rust-nostr, and its file stands for the public key too', async () => {
    const file = join(scratchDirectory(), 'my.key');
    // The other tests' commands run without the optimizer, which makes scrypt take a minute.
    const keygen = startShipped(['keygen', '--encrypt', '--out', file, '--json'], { env });
    const { pubkey } = JSON.parse((await keygen.finished).stdout);
    loadWasmSync();
    const opened = EncryptedSecretKey.fromBech32(secretKeyFlag(file) as string).asSecretKey('pässword');
    expect([getPublicKey(Buffer.from(opened.toHex(), 'hex')), publicKeyFlag(file)]).toEqual([pubkey, pubkey]);
    expect(readFileSync(file, 'utf8')).not.toContain('nsec1');
  });

  it('publishes with its password, and otherwise names the cause', async () => {
    const { relayUrl } = await testServer({ publishers: [alice.pubkey] });
    const key = encrypt(alice.secretKey, 'pässword', 4);
    const runs = await Promise.all([
      publishTo(relayUrl, key.toUpperCase(), env),
      publishTo(relayUrl, key, { RULEKEEP_KEY_PASSWORD: 'password' }),
      publishTo(relayUrl, key),
      publishTo(relayUrl, key.slice(0, -3), env),
      publishTo(relayUrl, key, env, '--notes', key),
    ]);
    expect(runs.map(({ code, stderr }) => [code, stderr])).toEqual([
      [0, ''],
      [2, 'rulekeep: the password does not open that key\n'],
      [2, expect.stringContaining('set RULEKEEP_KEY_PASSWORD')],
      [2, expect.stringContaining('cut short')],
      [2, expect.stringContaining('hold a secret key')],
    ]);
  });

  it('is opened before a mirror begins to copy', async () => {
    const source = await deadServer();
    let connections = 0;
    source.server.on('connection', () => connections++);
    const relay = source.url.replace('http', 'ws');
    const key = encrypt(alice.secretKey, 'another', 4);
    const { code, stderr } = await rulekeep(['mirror', relay, '--to', `${relay}/on`, '--key', key], { env });
    expect([code, stderr, connections]).toEqual([2, 'rulekeep: the password does not open that key\n', 0]);
  });
});

const SCRIPT = process.platform === 'linux' && findProgram('script');

describeWith("util-linux's script", SCRIPT, 'the prompt for a password', () => {
  async function type(first: string, second: string) {
    const args = ['-qec', '"$NODE" "$MAIN" keygen --encrypt', '/dev/null'];
    const terminal = startProgram(SCRIPT as string, args, {
      keepsInput: true,
      env: { NODE: process.execPath, MAIN, SHELL: '/bin/sh' },
    });
    await terminal.waitFor(/A password/);
    terminal.child.stdin.write(`${first}\r`);
    await terminal.waitFor(/again/);
    terminal.child.stdin.write(second);
    return terminal.finished;
  }

  it('shows nothing that is typed, and ends on a second password that differs, or on Ctrl-C', async () => {
    const runs = await Promise.all([
      type('tulip', 'tulipx\x7f\r'),
      type('tulip', 'tulips\r'),
      type('tulip', '\x03'),
    ]);
    expect(runs.map(({ code, stdout }) => [code, /ncryptsec1|differ|no password/.exec(stdout)?.[0]])).toEqual(
      [
        [0, 'ncryptsec1'],
        [2, 'differ'],
        [2, 'no password'],
      ],
    );
    expect(runs.map(({ stdout }) => stdout).join()).not.toContain('tulip');
  });
});
