import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { startProgram, startShipped } from './support/command.js';
import { installPacked, manifest } from './support/packed.js';

it('serves, publishes and verifies when installed outside the checkout', async () => {
  const { cwd, home, main } = await installPacked();
  const server = startProgram(process.execPath, [main, 'serve', '--port', '0', '--local-key'], { cwd });
  const [, module, relay, key] = await server.waitFor(/publish (\S+) --relay (\S+) --key (\S+)\n/);
  const run = (...args: string[]) =>
    startProgram(process.execPath, [main, ...args, '--relay', relay, '--json'], { cwd }).finished;
  const published = await run('publish', module, '--key', key, '--bits', '10');
  expect(published).toMatchObject({ code: 0 });
  expect(await run('verify', JSON.parse(published.stdout).id)).toMatchObject({ code: 0 });
  expect((await fetch(relay.replace('ws', 'http'))).status).toBe(200);

  const script = `import { startServer } from 'rulekeep'; import 'rulekeep/play';
    const server = await startServer({ data: 'library', port: 0 });
    console.log((await fetch(server.httpUrl + '/healthz')).status);
    await server.close();`;
  const used = await startProgram(process.execPath, ['--input-type=module', '-e', script], { cwd }).finished;
  expect(used).toEqual({ code: 0, stdout: '200\n', stderr: '' });
  expect(existsSync(join(home, manifest.exports['.'].types))).toBe(true);
});

it('has help with an example for every command, and a variable for every flag', async () => {
  const overview = (await startShipped(['--help']).finished).stdout;
  const commands = [...overview.matchAll(/^ {2}(?!help|rulekeep)([a-z]+) /gm)].map(([, name]) => name);
  expect(commands).toHaveLength(16);
  for (const command of commands) {
    const { code, stdout } = await startShipped([command, '--help']).finished;
    expect([command, code, /^Examples?:\n.*rulekeep /m.test(stdout)]).toEqual([command, 0, true]);
    for (const [, flag] of stdout.matchAll(/^ {2}--([a-z-]+)/gm)) {
      expect(stdout).toContain(`RULEKEEP_${flag.toUpperCase().replaceAll('-', '_')}`);
    }
  }
});
