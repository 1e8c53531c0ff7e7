import { randomBytes } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { heldIds, published, stock, store } from '../mirror/support.js';
import { MAIN, PROJECT_ROOT, rulekeep, startProgram } from '../support/command.js';
import { account, sign } from '../support/events.js';
import { describeSlow, findProgram } from '../support/requirements.js';
import { scratchDirectory } from '../support/scratch.js';
import { testServer } from '../support/server.js';
import { newBucket, SERVICES } from '../support/services.js';

const MIB = 1024 * 1024;
/** restic cuts a file where its random key says, and sends the last piece of a list again. None is larger than this. */
const MAX_PIECE = 8 * MIB;
const read = (name: string) => readFileSync(join(PROJECT_ROOT, name), 'utf8');
const author = account('author');
const notes = (count: number) =>
  Array.from({ length: count }, () =>
    sign(author, { kind: 1, content: randomBytes(48 * 1024).toString('base64') }),
  );

async function agesAt(httpUrl: string) {
  const text = await (await fetch(`${httpUrl}/metrics`)).text();
  const ages = [...text.matchAll(/^rulekeep_backup_age_seconds\{copy="(\w+)"\} (\S+)$/gm)];
  return Object.fromEntries(
    ages.map(([, copy, age]) => [copy, age === '+Inf' ? 'never' : Number(age) < 600]),
  );
}

it('counts a backup as sent away only once the command after it has succeeded', async () => {
  const { data, httpUrl } = await testServer();
  const directory = scratchDirectory();
  const backup = (...flags: string[]) => rulekeep(['backup', directory, '--data', data, ...flags]);
  expect(await agesAt(httpUrl)).toEqual({ local: 'never', remote: 'never' });
  expect(await backup('--then', 'echo no such bucket; exit 1')).toMatchObject({
    code: 3,
    stderr: expect.stringMatching(/no such bucket.*--then ended with 1/s),
  });
  expect((await backup()).code).toBe(0);
  expect([(await backup('--then', ' ')).code, (await backup('--verify', '--then', 'true')).code]).toEqual([
    2, 2,
  ]);
  expect(await agesAt(httpUrl)).toEqual({ local: true, remote: 'never' });
  const sent = await backup('--json', '--then', 'ls rulekeep-backup.json');
  expect([sent.code, JSON.parse(sent.stdout).events]).toEqual([0, 0]);
  expect(await agesAt(httpUrl)).toEqual({ local: true, remote: true });
});

describeSlow(
  'restic, and S3 from scripts/services.sh',
  findProgram('restic') && SERVICES.s3Url,
  'the shipped backups',
  () => {
    it('go to S3 by the unit and by Compose, send little on the second night, and restore', async () => {
      const { data, httpUrl, backend } = await testServer();
      const rules = published('a');
      await stock(backend.stores, [rules]);
      await store(backend.stores, notes(400));

      // Only the machine's paths and the operator's secrets are replaced.
      const root = scratchDirectory();
      const [config, local, bin] = ['rulekeep.yaml', 'backup', 'bin'].map((name) => join(root, name));
      writeFileSync(config, read('deploy/rulekeep.yaml').replace('/var/lib/rulekeep', data));
      mkdirSync(bin);
      writeFileSync(join(bin, 'rulekeep'), `#!/bin/sh\nexec "${process.execPath}" "${MAIN}" "$@"\n`, {
        mode: 0o755,
      });
      const bucket = new URL(newBucket());
      const secrets = {
        RESTIC_REPOSITORY: `s3:${bucket.searchParams.get('endpoint')}/${bucket.host}${bucket.pathname}`,
        RESTIC_PASSWORD: 'a password',
        AWS_ACCESS_KEY_ID: bucket.username,
        AWS_SECRET_ACCESS_KEY: bucket.password,
      };
      expect(read('deploy/restic.env').match(/^\w+(?==)/gm)).toEqual(Object.keys(secrets));
      const env = { ...secrets, RESTIC_CACHE_DIR: join(root, 'cache'), PATH: `${bin}:${process.env.PATH}` };
      const run = async (program: string, args: string[], more = {}) => {
        const { code, stdout, stderr } = await startProgram(program, args, { env: { ...env, ...more } })
          .finished;
        expect(code, stderr).toBe(0);
        return stdout;
      };
      const bytesInBucket = async (): Promise<number> =>
        JSON.parse(await run('restic', ['stats', '--mode', 'raw-data', '--json'])).total_size;
      await run('restic', ['init']);

      const [, unit] = /^ExecStart=(.*)/m.exec(read('deploy/rulekeep-backup.service')) ?? [];
      await run('sh', [
        '-c',
        unit.replace('/var/lib/rulekeep-backup', local).replace('/etc/rulekeep/rulekeep.yaml', config),
      ]);
      const first = await bytesInBucket();
      expect(first).toBeGreaterThan(2 * MAX_PIECE);
      expect(await agesAt(httpUrl)).toEqual({ local: true, remote: true });

      await store(backend.stores, notes(4));
      const { command } = parse(read('compose.yaml'), { merge: true }).services.backup;
      await run(
        'rulekeep',
        command.map((word: string) => (word === '/backup' ? local : word)),
        { RULEKEEP_DATA: data },
      );
      expect((await bytesInBucket()) - first).toBeLessThan(MAX_PIECE + MIB / 2);

      const [fetched, restored] = [join(root, 'fetched'), join(root, 'restored')];
      await run('restic', ['restore', 'latest', '--target', fetched]);
      await run('rulekeep', ['restore', fetched, '--data', restored]);
      const again = await testServer({ data: restored });
      expect(await heldIds(again.backend.stores)).toEqual(await heldIds(backend.stores));
      expect((await fetch(`${again.httpUrl}/${rules.digest}`)).status).toBe(200);
      expect(again.backend.relay.receipts.key).toBe(backend.relay.receipts.key);
      expect(await agesAt(again.httpUrl)).toEqual({ local: 'never', remote: 'never' });
    }, 240_000);
  },
);
