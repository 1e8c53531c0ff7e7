import { readdirSync, writeFileSync } from 'node:fs';
import { join as joinPath } from 'node:path';
import { describe, expect, it } from 'vitest';
import { PROJECT_ROOT, rulekeep, startCommand, startProgram } from '../support/command.js';
import { account, mine, now, sign } from '../support/events.js';
import { lyingModule } from '../support/modules.js';
import { scratchDirectory } from '../support/scratch.js';
import { connect } from '../support/socket.js';
import { join, testDev } from './support.js';

/** An environment whose temporary and home directories are one empty place. */
function emptyHome() {
  const home = scratchDirectory();
  return { home, env: { TMPDIR: home, HOME: home, XDG_DATA_HOME: '', RULEKEEP_CA_DIR: '' } };
}

describe('startDev', () => {
  it('runs many at once, each on its own', async () => {
    const all = await Promise.all(Array.from({ length: 12 }, () => testDev()));
    const clients = await Promise.all(all.map(join));
    await clients[0].publishAll([sign(account())]);
    all[0].clock.freeze();
    expect(await Promise.all(clients.map((client) => client.count({})))).toEqual([10, ...Array(11).fill(9)]);
    expect(all.filter(({ clock }) => clock.isFrozen)).toHaveLength(1);
  });

  it.runIf(process.platform === 'linux')(
    'leaves no handle and no file, even after a failed start',
    async () => {
      const { home, env } = emptyHome();
      const script = `import { once } from 'node:events';
      import { readdirSync } from 'node:fs';
      import { startDev } from 'rulekeep';
      import WebSocket from 'ws';
      async function use() {
        const dev = await startDev();
        await startDev({ port: dev.port }).catch((error) => console.log(error.message));
        await startDev({ seed: [{ ...(await dev.sign({ kind: 1 })), content: 'changed' }] }).catch(() => {});
        await dev.revert(await dev.snapshot());
        dev.faults.add({ type: 'delay', on: 'query', ms: 600000 });
        const socket = new WebSocket(dev.relayUrl);
        await once(socket, 'message');
        for (const content of 'abcdefgh') socket.send(JSON.stringify(['EVENT', await dev.sign({ kind: 1, content })]));
        socket.send('["REQ","held",{}]');
        await once(socket, 'message');
        await Promise.all([dev.close(), dev.close(), once(socket, 'close')]);
        return readdirSync('/proc/self/fd').length;
      }
      console.log('more files open:', -(await use()) + (await use()));`;
      const run = startProgram(process.execPath, ['--input-type=module', '-e', script], {
        cwd: PROJECT_ROOT,
        env,
      });
      const { code, stdout, stderr } = await run.finished;
      expect([code, stderr, readdirSync(home)]).toEqual([0, '', []]);
      expect(stdout).toMatch(/the port is in use.*more files open: 0\n$/s);
    },
  );
});

describe('rulekeep dev', () => {
  it.each(['SIGINT', 'SIGHUP'] as const)(
    'prints accounts and a live log, and leaves nothing on %s',
    async (signal) => {
      const { home, env } = emptyHome();
      const running = startCommand(['dev', '--port', '0'], { env });
      const [, session, relayUrl] = await running.waitFor(/rulekeep replay (\w+) --relay (\S+)\n/);
      await (await connect(relayUrl)).publish(mine(account(), { kind: 3423, created_at: now() + 5 }, 8));
      await running.waitFor(/← OK \w+ false pow: .*\n +mined 8 bits, kind 3423 needs 10/);
      const { code, stdout } = await running.stop(signal);
      expect([code, readdirSync(home), stdout.match(/nsec1\w+/g)?.length]).toEqual([0, [], 4]);
      expect(stdout).toContain(`${session} (finished)`);
    },
  );

  it('prints two lines that replay the seeded game over wss://', async () => {
    const { home, env } = emptyHome();
    const running = startCommand(['dev', '--port', '0', '--tls'], { env });
    const [, caFile, args] = await running.waitFor(
      /export NODE_EXTRA_CA_CERTS=(\S+)\n.*rulekeep (replay .* wss:.*)\n/,
    );
    expect(caFile).toBe(joinPath(home, '.local/share/rulekeep/ca.pem'));
    expect(await rulekeep(args.split(' '), { env: { NODE_EXTRA_CA_CERTS: caFile } })).toMatchObject({
      code: 0,
    });
  });

  it('takes its seed and limits from flags, and speaks JSON to a script', async () => {
    const { home: cwd, env } = emptyHome();
    const seeded = sign(account());
    writeFileSync(joinPath(cwd, 'go.wasm'), lyingModule('go'));
    writeFileSync(joinPath(cwd, 'seed.jsonl'), JSON.stringify(seeded));
    const flags =
      '--module go.wasm --seed seed.jsonl --cache rules --rate-limit 1 --min-pow 0 --log problems';
    const running = startCommand(['dev', '--port', '0', '--json', ...flags.split(' ')], { cwd, env });
    const facts = JSON.parse((await running.waitFor(/^.*\n/))[0]);
    expect(readdirSync(joinPath(cwd, 'rules'))).toContain(`${facts.ruleSystems[0].id}.json`);
    const client = await connect(facts.relayUrl);
    const author = account();
    expect(await client.query({ kinds: [1] })).toEqual([seeded]);
    await client.publishAll([sign(author, { kind: 30_422 })]);
    await client.publish(sign(author));
    const entries = (await running.stop()).stdout.trim().split('\n').slice(1);
    expect(entries.map((line) => JSON.parse(line).refusal)).toEqual([
      'rate-limited: over 1 events per 60s from this signer',
    ]);
  });
});
