import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { connect as connectTcp } from 'node:net';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { rulekeep, serveCommand } from '../../support/command.js';
import { account, ruleSystem, sign } from '../../support/events.js';
import { scratchDirectory } from '../../support/scratch.js';
import { testServer } from '../../support/server.js';
import { connect, idsOf } from '../../support/socket.js';

const author = account('author');
const information = async (url: string) =>
  (await fetch(url, { headers: { Accept: 'application/nostr+json' } })).json();

describe('serve', () => {
  it('makes an archive of a new directory for --mirror --sessions, and no store if it is asked for another role', async () => {
    const { relayUrl } = await testServer();
    const data = join(scratchDirectory(), 'new');
    const flags = ['--data', data, '--mirror', relayUrl, '--from', 'any', '--sessions'];
    expect(await rulekeep(['serve', '--port', '0', ...flags, '--role', 'timing'])).toMatchObject({ code: 2 });
    expect(existsSync(data)).toBe(false);
    // An archive times nothing, so behind a proxy it needs no public address.
    const { httpUrl } = await serveCommand([...flags, '--trust-proxy', '127.0.0.1']);
    expect((await information(httpUrl)).role).toBe('archive');
    const timer = await testServer();
    expect(await rulekeep(['serve', '--port', '0', ...flags, '--data', timer.data])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('cannot take the archive role'),
    });
  });

  it('prints a publish command that works as printed, with a key that lasts', async () => {
    const cwd = scratchDirectory();
    const server = await serveCommand(['--local-key'], { cwd });
    const [, publish] = await server.waitFor(/rulekeep (publish .*)\n/);
    const published = await rulekeep([...publish.split(' '), '--bits', '10'], { cwd });
    expect(published).toMatchObject({ code: 0 });
    const keyFile = join(cwd, 'data', 'publisher.key');
    const key = readFileSync(keyFile, 'utf8');
    expect(statSync(keyFile).mode & 0o777).toBe(0o600);

    await server.stop();
    await serveCommand(['--local-key'], { cwd });
    expect(readFileSync(keyFile, 'utf8')).toBe(key);
  });

  it('takes each setting from its variable, ignores a blank one, and lets a flag win', async () => {
    const env = {
      RULEKEEP_DATA: scratchDirectory(),
      RULEKEEP_MAX_FRAME_BYTES: '64 KiB',
      RULEKEEP_MAX_TAGS: '5',
      RULEKEEP_SESSION_KINDS: '4100, 4102-4103',
      RULEKEEP_PUBLISHER: '',
      RULEKEEP_LOCAL_KEY: 'False',
    };
    const server = await serveCommand(['--max-tags', '9'], { env });
    await server.waitFor(/uploads +closed/);
    const { limitation } = await information(server.httpUrl);
    expect(limitation).toMatchObject({ max_message_length: 65_536, max_event_tags: 9 });
    expect(limitation.created_at_window_kinds.slice(6)).toEqual([4100, 4102, 4103]);
  });

  it('follows another relay with --mirror, and reports its lag', async () => {
    const source = await testServer();
    const rules = ruleSystem(author);
    await (await source.connect()).publishAll([rules]);
    const server = await serveCommand([
      '--data',
      scratchDirectory(),
      '--mirror',
      source.httpUrl,
      '--from',
      author.pubkey,
    ]);
    const relay = await connect(server.relayUrl);
    await expect.poll(() => relay.query({}), { timeout: 30_000 }).toEqual([rules]);
    const metrics = async () => (await fetch(`${server.httpUrl}/metrics`)).text();
    await expect
      .poll(metrics, { timeout: 30_000 })
      .toContain(`rulekeep_mirror_missing_modules{source="${source.relayUrl}"} 1`);
    expect(await metrics()).toContain(`rulekeep_mirror_lag_seconds{source="${source.relayUrl}"}`);
    expect((await server.stop()).code).toBe(0);
  });

  it('drains on SIGTERM: what is stored was answered, and the exit code is 0', async () => {
    const data = scratchDirectory();
    const server = await serveCommand(['--data', data, '--rate-limit', '0']);
    const silent = connectTcp(server.port, '127.0.0.1').on('error', () => {});
    const relay = await connect(server.relayUrl);
    const events = Array.from({ length: 800 }, (_, n) => sign(author, { created_at: n }));
    for (const event of events) relay.send('EVENT', event);
    await relay.okFor(events[0].id);
    expect(await server.stop()).toMatchObject({ code: 0, stderr: '' });
    expect(await relay.closed).toBe(1001);
    silent.destroy();

    const answered = relay.frames.filter(([verb]) => verb === 'OK').map(([, id]) => id);
    const stored = await (await (await testServer({ data })).connect()).query({});
    expect(idsOf(stored).reverse()).toEqual([events[0].id, ...answered]);
  });

  it('loses no acknowledged event to kill -9 in the middle of writes', async () => {
    const data = scratchDirectory();
    const acknowledged: string[] = [];
    for (const killAfter of [1, 40, 300]) {
      const server = await serveCommand(['--data', data, '--rate-limit', '0']);
      const relay = await connect(server.relayUrl);
      const events = Array.from({ length: 1000 }, (_, n) =>
        n % 100 ? sign(author, { content: `${killAfter}/${n}` }) : ruleSystem(account()),
      );
      for (const event of events) relay.send('EVENT', event);
      acknowledged.push((await relay.take(([, id]) => id === events[killAfter].id))[1]);
      await server.stop('SIGKILL');
      await relay.closed;
      acknowledged.push(...relay.frames.filter(([verb, , ok]) => verb === 'OK' && ok).map(([, id]) => id));
    }
    expect(acknowledged.length).toBeGreaterThan(341);
    const relay = await (await testServer({ data })).connect();
    expect(await relay.count({ ids: acknowledged })).toBe(acknowledged.length);
  });
});

describe('a mistake', () => {
  const oneLine = (pattern: RegExp) => ({
    code: 2,
    stdout: '',
    stderr: expect.stringMatching(new RegExp(`^rulekeep: .*${pattern.source}.*\n$`)),
  });

  it.each([
    [['serve', '--prot', '1'], /unknown option '--prot' \(Did you mean --port\?\)/],
    [['serve', '--port', '70000'], /--port: "70000" is not a whole number from 0 to 65535/],
    [['serve', '--kinds', '1,x'], /--kinds: "x" is not/],
    [['serve', '--max-blob-bytes', 'lots'], /--max-blob-bytes: "lots" is not a size/],
    [['serve', '--max-filters', '0'], /--max-filters: 0 is not a whole number from 1/],
    [['serve', '--public-url', 'example.org'], /--public-url: .* is not a ws/],
    [['serve', '--publisher', 'abc'], /--publisher: that is no key/],
    [['serve', '--trust-proxy', '10.0.0.0/33'], /--trust-proxy: .* is not an IP address/],
    [['serve', '--port', '0', '--trust-proxy', '10.0.0.1'], /--trust-proxy needs --public-url/],
    [['serve', '--port', '0', '--session-kinds', '0'], /kind 0 cannot be a session kind/],
    [['serve', '--databse=postgres://me:p@ss@db/x'], /'--databse=postgres:\/\/me:…@db\/x'/],
    [['sreve'], /unknown command 'sreve' \(Did you mean serve\?\)/],
  ])('gets one line: %j', async (args, pattern) => {
    expect(await rulekeep([...args, '--data', scratchDirectory()])).toEqual(oneLine(pattern));
  });

  it('gets one line for a bad variable, a busy port and a directory that cannot be written', async () => {
    const cwd = scratchDirectory();
    const { port } = await testServer();
    writeFileSync(join(cwd, 'file'), '');
    expect(await rulekeep(['serve'], { cwd, env: { RULEKEEP_PORT: 'x' } })).toEqual(
      oneLine(/RULEKEEP_PORT: "x"/),
    );
    expect(await rulekeep(['serve', '--port', `${port}`], { cwd })).toEqual(oneLine(/the port is in use/));
    expect(await rulekeep(['serve', '--port', '0', '--data', 'file/below'], { cwd })).toEqual(
      oneLine(/cannot write to the data directory file\/below: a part of its path is a file/),
    );
  });
});
