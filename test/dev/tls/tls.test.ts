import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { copyFileSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { type AddressInfo, connect as connectTcp } from 'node:net';
import { join as joinPath } from 'node:path';
import { connect as connectTls, createServer } from 'node:tls';
import { Agent, fetch as fetchWith } from 'undici';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { startDev } from '../../../dev/dev.js';
import { openAuthority } from '../../../dev/tls/authority.js';
import { issueServerCertificate } from '../../../dev/tls/certificates.js';
import { replay } from '../../../games/replay/replay.js';
import { rulekeep } from '../../support/command.js';
import { account } from '../../support/events.js';
import { scratchDirectory } from '../../support/scratch.js';
import { connect } from '../../support/socket.js';
import { join, PATIENT, testDev, upload, uploadToken } from '../support.js';

async function tlsDev(caDirectory = scratchDirectory()) {
  const dev = await testDev({ tls: true, caDirectory });
  return { dev, ca: readFileSync(dev.caFile as string) };
}

describe('with TLS', () => {
  it('serves the relay under both schemes on one port, also after a reset', async () => {
    const { dev, ca } = await tlsDev();
    expect([dev.relayUrl, dev.httpUrl]).toEqual([
      `wss://127.0.0.1:${dev.port}`,
      `https://127.0.0.1:${dev.port}`,
    ]);
    await dev.reset();
    for (const url of [dev.relayUrl, `wss://localhost:${dev.port}`, `ws://127.0.0.1:${dev.port}`]) {
      const client = await connect(url, { ca });
      const authors = dev.accounts.map(({ pubkey }) => pubkey);
      expect([(await client.logIn(account())).ok, await client.count({ authors })]).toEqual([true, 9]);
    }
  });

  it('is the timing relay of its games under either scheme', async () => {
    const { dev } = await tlsDev();
    const { source } = await replay({ session: dev.example.session, relays: [`ws://127.0.0.1:${dev.port}`] });
    expect(source.isTimingRelay).toBe(true);
  });

  it('links to a blob under the scheme of the request', async () => {
    const { dev, ca } = await tlsDev();
    const dispatcher = new Agent({ connect: { ca } });
    onTestFinished(() => dispatcher.destroy());
    const body = Buffer.alloc(3_000_000, 'large');
    const headers = { authorization: uploadToken(dev, body) };
    const sent = await fetchWith(`${dev.httpUrl}/upload`, { method: 'PUT', body, headers, dispatcher });
    const { url } = (await sent.json()) as { url: string };
    expect(url).toMatch(/^https:/);
    expect(body.equals(Buffer.from(await (await fetchWith(url, { dispatcher })).arrayBuffer()))).toBe(true);
    expect((await (await upload(dev, body)).json()).url).toBe(url.replace('https', 'http'));
  });

  it('tells the developer when a client does not trust it, and only then', async () => {
    const { dev, ca } = await tlsDev();
    const trusting = await connect(dev.relayUrl, { ca });
    trusting.socket.close();
    await expect.poll(() => dev.log().at(-1)?.summary, PATIENT).toBe('closed');
    await expect(connect(dev.relayUrl)).rejects.toThrow('certificate');
    await expect
      .poll(() => dev.log().flatMap(({ advice }) => advice ?? []), PATIENT)
      .toEqual([expect.stringContaining(`must trust ${dev.caFile}`)]);
  });

  it('outlives broken handshakes, and closes over silent ones', async () => {
    const { dev } = await tlsDev();
    const sockets = ['', '\x16', '\x16 not a handshake at all', '\0\0\0\r\n'].map((start) => {
      const socket = connectTcp(dev.port, '127.0.0.1').on('error', () => {});
      socket.resume().write(start);
      return new Promise((resolve) => socket.on('close', resolve));
    });
    await Promise.all(sockets.slice(2));
    expect(await (await join(dev)).count({})).toBe(9);
    await dev.close();
    await Promise.all(sockets);
  });

  it('has certificates that hold under a faked Date', async () => {
    vi.useFakeTimers({ toFake: ['Date'], now: new Date('2001-01-01') });
    onTestFinished(() => void vi.useRealTimers());
    const { dev, ca } = await tlsDev();
    expect(await (await connect(dev.relayUrl, { ca })).count({})).toBe(9);
  });
});

describe('the authority', () => {
  it('is made once when many processes start together, with a private key of its own', async () => {
    const directory = joinPath(scratchDirectory(), 'rulekeep');
    const file = joinPath(directory, 'ca.pem');
    const runs = Array.from({ length: 3 }, () =>
      rulekeep(['dev', '--print-ca'], { env: { RULEKEEP_CA_DIR: directory } }),
    );
    for (const run of await Promise.all(runs))
      expect(run).toEqual({ code: 0, stdout: `${file}\n`, stderr: '' });
    expect(readdirSync(directory).sort()).toEqual(['ca.key', 'ca.pem']);
    expect(statSync(joinPath(directory, 'ca.key')).mode & 0o077).toBe(0);

    const elsewhere = scratchDirectory();
    const racers = await Promise.all(Array.from({ length: 16 }, () => openAuthority(elsewhere)));
    expect(new Set(racers.map(({ certificate }) => certificate.fingerprint256)).size).toBe(1);
    expect(new X509Certificate(readFileSync(file)).checkPrivateKey(racers[0].key)).toBe(false);
  });

  it('vouches for no name but local ones', async () => {
    const authority = await openAuthority(scratchDirectory());
    const shake = async (name: object) => {
      const server = createServer(issueServerCertificate(authority, [name])).listen(0, '127.0.0.1');
      await once(server, 'listening');
      const { port } = server.address() as AddressInfo;
      const ca = authority.certificate.toString();
      const socket = connectTls({ host: '127.0.0.1', port, ca, checkServerIdentity: () => undefined });
      return once(socket, 'secureConnect')
        .then(() => 'trusted', String)
        .finally(() => socket.destroy() && server.close());
    };
    expect(await shake({ dNSName: 'localhost' })).toBe('trusted');
    expect(await shake({ dNSName: 'example.org' })).toContain('permitted subtree violation');
    expect(await shake({ iPAddress: '192.0.2.1' })).toContain('permitted subtree violation');
  });

  it('is never replaced behind the back of those who trust it', async () => {
    const [caDirectory, other] = [scratchDirectory(), scratchDirectory()];
    await Promise.all([openAuthority(caDirectory), openAuthority(other)]);
    const key = joinPath(caDirectory, 'ca.key');
    const start = () => startDev({ tls: true, caDirectory });
    copyFileSync(joinPath(other, 'ca.key'), key);
    await expect(start()).rejects.toThrow('ca.pem is not the authority of ca.key; remove ca.pem and ca.key');
    writeFileSync(key, 'garbage');
    await expect(start()).rejects.toThrow('ca.key is damaged');
    rmSync(key);
    await expect(start()).rejects.toThrow('has no ca.key beside it');
    expect(readdirSync(caDirectory)).toEqual(['ca.pem']);
  });
});
