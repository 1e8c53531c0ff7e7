import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { type AddressInfo, connect } from 'node:net';
import { join } from 'node:path';
import { type Duplex, pipeline } from 'node:stream';
import { createServer } from 'node:tls';
import { AsnConvert } from '@peculiar/asn1-schema';
import { Certificate, id_ce_nameConstraints } from '@peculiar/asn1-x509';
import { expect, it, onTestFinished, vi } from 'vitest';
import { connect as connectClient } from '../../../client/game/node.js';
import { nodePlatform } from '../../../client/game/node-platform.js';
import { guardedHost } from '../../../client/network/address-guard.js';
import { connectRelay, withRelay } from '../../../client/network/connect.js';
import { fetchBytes } from '../../../client/network/guarded-fetch.js';
import { proxyFor, tunnelTo } from '../../../client/network/proxy.js';
import { issueAuthority, issueServerCertificate, newKey } from '../../../dev/tls/certificates.js';
import { parseServerUrl } from '../../../shared/server-url.js';
import { rulekeep } from '../../support/command.js';
import { account, ruleSystem, ruleSystemTags, sha256, sign } from '../../support/events.js';
import { mockHttp } from '../../support/mock-http.js';
import { mockRelay } from '../../support/mock-relay.js';
import { kernelModule } from '../../support/modules.js';
import { scratchDirectory } from '../../support/scratch.js';
import { testServer } from '../../support/server.js';

const resolve = async () => ['127.0.0.1'];
const policy = { named: ['http://relay.test'], resolve };

function joinTo(socket: Duplex, port: number) {
  pipeline(socket, connect(port, '127.0.0.1'), socket, () => {});
  onTestFinished(() => void socket.destroy());
}

/** Whatever it is asked for, its tunnels lead to one port of loopback. With a status, it refuses; with 0, it is silent. */
async function testProxy(port: number, status = 200) {
  const proxy = await mockHttp(() => {});
  const asked: string[] = [];
  const logins: unknown[] = [];
  const closings: Promise<unknown>[] = [];
  proxy.server.on('connect', ({ url = '', headers }, socket) => {
    asked.push(url);
    logins.push(headers['proxy-authorization']);
    closings.push(new Promise((done) => socket.on('error', done).on('end', done)));
    if (status) socket.write(`HTTP/1.1 ${status} So\r\n\r\n`);
    if (status === 200) joinTo(socket, port);
    else socket.resume().on('end', () => socket.destroy());
  });
  return { ...proxy, asked, logins, closings };
}

it.each([
  ['https://relay.test', '', 'secure'],
  ['http://relay.test', '', 'plain'],
  ['http://localhost:1', '', undefined],
  ['http://[::1]:1', '', undefined],
  ['https://relay.test', '*', undefined],
  ['https://a.relay.test', 'x, .RELAY.test', undefined],
  ['https://myrelay.test', 'relay.test', 'secure'],
  ['https://relay.test', 'relay.test:443', undefined],
  ['https://relay.test:8', 'relay.test:443', 'secure'],
  ['http://10.1.2.3', 'fd00::/8,10.0.0.0/8', undefined],
])('chooses for %s, with NO_PROXY=%s: %s', (url, exceptions, proxy) => {
  vi.stubEnv('https_proxy', 'secure').stubEnv('HTTP_PROXY', 'plain').stubEnv('NO_PROXY', exceptions);
  expect(proxyFor(new URL(url))).toBe(proxy);
});

it('carries a socket and a download, and gives the proxy its password', async () => {
  const note = sign(account());
  const relay = await mockRelay({ events: [note] });
  const proxy = await testProxy(Number(new URL(relay.url).port));
  vi.stubEnv('HTTP_PROXY', `me:p%40ss@127.0.0.1:${proxy.port}`);
  const { events } = await withRelay('ws://relay.test', { guard: policy }, (client) => client.query({}));
  expect([events, String(await fetchBytes('http://relay.test/', policy))]).toEqual([[note], '{}']);
  expect([proxy.asked, proxy.logins]).toEqual([
    Array(2).fill('relay.test:80'),
    Array(2).fill(`Basic ${btoa('me:p@ss')}`),
  ]);
});

it("is asked for the game client's socket and NIP-11 under HTTPS_PROXY", async () => {
  const proxy = await testProxy(0, 403);
  vi.stubEnv('https_proxy', proxy.url).stubEnv('HTTPS_PROXY', proxy.url);
  const platform = nodePlatform();
  const reading = platform.readInformation(parseServerUrl('wss://relay.test'), new AbortController().signal);
  await reading.catch(() => {});
  expect(proxy.asked).toEqual(['relay.test:443']);
  await expect(connectClient({ relay: 'wss://relay.test' })).rejects.toThrow('HTTP 403');
  expect(new Set(proxy.asked)).toEqual(new Set(['relay.test:443']));
});

it.each([
  [407, /gave no connection: HTTP 407$/],
  [0, /within 0.3 s|silent for 0.3 s/],
])('fails, with no way round, if the proxy answers %i', async (status, message) => {
  const proxy = await testProxy(0, status);
  vi.stubEnv('HTTP_PROXY', `http://me:secret@127.0.0.1:${proxy.port}`);
  const timeoutMs = status ? undefined : 300;
  await expect(fetchBytes('http://relay.test/', { ...policy, idleTimeoutMs: timeoutMs })).rejects.toThrow(
    message,
  );
  await expect(connectRelay('ws://relay.test', { guard: policy, timeoutMs })).rejects.toThrow(message);
  await Promise.all(proxy.closings);
});

it("does not ask the proxy for a stranger's private address, after a redirect either", async () => {
  const origin = await mockHttp((_, response) =>
    response.writeHead(302, { location: 'http://inner.test/' }).end(),
  );
  const proxy = await testProxy(origin.port);
  vi.stubEnv('HTTP_PROXY', proxy.url);
  // The leave to reach our own loopback must not open the proxy's.
  const guard = { named: [...policy.named, origin.url], resolve };
  await expect(fetchBytes('http://relay.test/', guard)).rejects.toMatchObject({ kind: 'usage' });
  await expect(connectRelay('ws://inner.test', { guard })).rejects.toMatchObject({ kind: 'usage' });
  expect(proxy.asked).toEqual(['relay.test:80']);
});

it("asks for a stranger's server by the address that was checked, and not by its name", async () => {
  // Nothing is connected to.
  const hostFor = (...addresses: string[]) =>
    guardedHost(new URL('https://other.test'), { resolve: async () => addresses });
  expect([await hostFor('10.0.0.1', '11.0.0.1'), await hostFor('2600::1')]).toEqual([
    '11.0.0.1',
    '[2600::1]',
  ]);
});

it('carries a call of admin', async () => {
  const admin = account();
  const server = await testServer({ admins: [admin.pubkey], publicUrl: 'ws://relay.test' });
  const proxy = await testProxy(Number(new URL(server.httpUrl).port));
  const key = Buffer.from(admin.secretKey).toString('hex');
  const args = ['admin', 'listbannedpubkeys', '--relay', 'ws://relay.test/', '--key', key];
  expect(await rulekeep(args, { env: { http_proxy: proxy.url } })).toMatchObject({
    code: 0,
    stdout: 'none\n',
  });
  expect(proxy.asked).toEqual(['relay.test:80']);
});

it('verifies through HTTPS_PROXY, and checks the certificate of the server behind it', async () => {
  const module = kernelModule();
  const event = ruleSystem(account(), { tags: ruleSystemTags(sha256(module), 'tiny') });
  const relay = await mockRelay({ events: [event] });
  relay.blobs.set(sha256(module), module);
  const key = newKey();
  const authority = join(scratchDirectory(), 'authority.pem');
  // The authority of `dev` vouches only for loopback. Nobody checks the signature of a root, so that can be cut out.
  const root = AsnConvert.parse(new X509Certificate(issueAuthority(key)).raw, Certificate);
  const { extensions = [] } = root.tbsCertificate;
  extensions.splice(
    extensions.findIndex(({ extnID }) => extnID === id_ce_nameConstraints),
    1,
  );
  root.tbsCertificateRaw = undefined;
  const pem = new X509Certificate(Buffer.from(AsnConvert.serialize(root))).toString();
  writeFileSync(authority, pem);
  const pair = issueServerCertificate({ key, certificate: new X509Certificate(pem) }, [
    { dNSName: 'relay.test' },
  ]);
  const front = createServer(pair, (socket) => joinTo(socket, Number(new URL(relay.url).port)));
  await once(front.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void front.close());
  const proxy = await testProxy((front.address() as AddressInfo).port);
  const env = { HTTPS_PROXY: proxy.url, NODE_EXTRA_CA_CERTS: authority };
  const run = async (url: string) => (await rulekeep(['verify', event.id, '--relay', url], { env })).stdout;
  expect(await run('wss://relay.test')).toMatch(/^verified/);
  expect(await run('wss://other.test')).toMatch(/^unverified.*does not match certificate/s);
});

it('opens no socket to the proxy after an abort that comes as a tunnel starts', async () => {
  const proxy = await testProxy(0, 403);
  let connections = 0;
  proxy.server.on('connection', () => connections++);
  const tunnel = (signal?: AbortSignal) =>
    tunnelTo(new URL('http://relay.test'), proxy.url, policy, { signal, timeoutMs: 60_000 });
  const stop = new AbortController();
  const aborted = tunnel(stop.signal);
  stop.abort();
  await expect(aborted).rejects.toThrow('aborted');
  await expect(tunnel()).rejects.toThrow('HTTP 403');
  expect(connections).toBe(1);
});
