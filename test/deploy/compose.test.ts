import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { PROJECT_ROOT, rulekeep, startProgram } from '../support/command.js';
import { account, ruleSystem } from '../support/events.js';
import { scratchDirectory } from '../support/scratch.js';
import { connect } from '../support/socket.js';

const read = (name: string) => readFileSync(join(PROJECT_ROOT, name), 'utf8');
const { services } = parse(read('compose.yaml'), { merge: true });
const service = services.rulekeep;
const dockerfile = read('Dockerfile');
const instruction = (pattern: RegExp): string[] => JSON.parse(pattern.exec(dockerfile)?.[1] ?? '');

it("runs compose's own command, environment and health check, and keeps its events on the volume", async () => {
  const [, volume] = service.volumes[0].split(':');
  expect(service.environment.RULEKEEP_DATA).toBe(volume);
  expect(service.ports[0]).toMatch(new RegExp(`:${service.environment.RULEKEEP_PORT}$`));
  // Only what a container would give is replaced: the volume, the image's paths, a network of its own, and no .env.
  const env = {
    ...service.environment,
    RULEKEEP_DATA: scratchDirectory(),
    RULEKEEP_HOST: '127.0.0.1',
    RULEKEEP_PORT: '0',
    RULEKEEP_PUBLIC_URL: '',
    RULEKEEP_TRUST_PROXY: '',
  };
  const [program, ...args] = [...instruction(/^ENTRYPOINT (.*)/m), ...service.command].map((word) =>
    word.replace('/app/', PROJECT_ROOT),
  );
  const start = async () => {
    const running = startProgram(program, args, { env });
    const [relayUrl, port] = await running.waitFor(/ws:\/\/127\.0\.0\.1:(\d+)/);
    const [, checker, ...checkArgs] = service.healthcheck.test;
    const health = async () =>
      (await startProgram(checker, checkArgs, { env: { ...env, RULEKEEP_PORT: port } }).finished).code;
    return { running, health, relay: await connect(relayUrl) };
  };

  const first = await start();
  expect(await first.health()).toBe(0);
  const rules = ruleSystem(account());
  await first.relay.publishAll([rules]);
  expect((await first.running.stop()).code).toBe(0);
  expect(await first.health()).toBe(1);
  expect(await (await start()).relay.query({})).toEqual([rules]);
});

it("trusts Caddy's address only with a DOMAIN, which also gives the public address that a proxy needs", () => {
  const { RULEKEEP_PUBLIC_URL, RULEKEEP_TRUST_PROXY } = service.environment;
  // Compose expands variables as the shell does.
  const expanded = (env: object) =>
    execFileSync('/bin/sh', ['-c', `echo "${RULEKEEP_PUBLIC_URL} ${RULEKEEP_TRUST_PROXY}"`], {
      env: { ...env },
    })
      .toString()
      .trim();
  const caddy = services.caddy.networks.default.ipv4_address;
  expect(expanded({})).toBe('');
  expect(expanded({ DOMAIN: 'a.example', RULEKEEP_TRUST_PROXY: '10.0.0.1' })).toBe(
    `wss://a.example ${caddy},10.0.0.1`,
  );
});

it("gives compose's club the relay's public address, and flags that the command takes", async () => {
  const { command, environment } = services.club;
  expect(environment.RULEKEEP_RELAY).toBe(service.environment.RULEKEEP_PUBLIC_URL);
  const env = { RULEKEEP_RELAY: 'wss://relay.invalid', RULEKEEP_RULES: '', RULEKEEP_K_FACTOR: '' };
  const { code, stderr } = await rulekeep(command, { env });
  expect([code, stderr]).toEqual([2, expect.stringContaining('with --rules')]);
});

it('has an image that agrees with compose: its user, volume, health check and native signatures', () => {
  expect(service.user).toBe('node');
  expect(dockerfile).toMatch(/^USER node$/m);
  expect(dockerfile).toMatch(/^VOLUME \/data$/m);
  expect(dockerfile).toContain('libsecp256k1');
  expect(['CMD', ...instruction(/^ {2}CMD (.*)/m)]).toEqual(service.healthcheck.test);
});

it('makes the bucket and has it synced, though the shell of SeaweedFS at first fails with exit code 0', async () => {
  const cwd = scratchDirectory();
  // Stands in for a server that loses the first command of each kind.
  const weed = `#!/bin/sh
    read -r line
    case $line in
      s3.bucket.create*) [ -e tried-bucket ] && touch bucket; touch tried-bucket ;;
      *-fsync*) [ -e tried-sync ] && touch sync; touch tried-sync ;;
      s3.bucket.list) [ -e bucket ] && echo '>   rulekeep\tsize:0' ;;
      fs.configure) [ -e sync ] && echo '"fsync":  true,' ;;
    esac
    exit 0`;
  writeFileSync(join(cwd, 'weed'), weed, { mode: 0o755 });
  const [program, ...args] = [
    ...services.bucket.entrypoint,
    services.bucket.command[0].replaceAll('$$', '$'),
  ];
  const { code } = await startProgram(program, args, { cwd, env: { PATH: `${cwd}:${process.env.PATH}` } })
    .finished;
  expect([code, readdirSync(cwd)]).toEqual([0, expect.arrayContaining(['bucket', 'sync'])]);
});
