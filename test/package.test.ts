import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, it } from 'vitest';
import { PROJECT_ROOT, rulekeep, startProgram } from './support/command.js';
import { describeInstalled, installPacked, manifest } from './support/packed.js';
import { scratchDirectory } from './support/scratch.js';

describeInstalled('the packed package', () => {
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
    const used = await startProgram(process.execPath, ['--input-type=module', '-e', script], { cwd })
      .finished;
    expect(used).toEqual({ code: 0, stdout: '200\n', stderr: '' });
    expect(existsSync(join(home, manifest.exports['.'].types))).toBe(true);
    expect(readdirSync(join(home, 'dist/examples'))).toEqual(['tictactoe.wasm']);
    const licences = readFileSync(join(home, 'dist/LICENSES.txt'), 'utf8');
    for (const name of ['hono', 'ws', 'undici', '@noble/curves']) expect(licences).toContain(`== ${name} `);
    expect(licences).toContain(readFileSync(join(PROJECT_ROOT, 'node_modules/ws/LICENSE'), 'utf8').trim());
  });
});

it('has one class of each error for all its entry points', async () => {
  const [library, client] = await Promise.all([import('rulekeep'), import('rulekeep/client')]);
  for (const name of ['Failure', 'ModuleError', 'NoAnswer']) expect(client[name], name).toBe(library[name]);
});

it.each([
  ['that a command throws', 'process.stdout.write = () => { throw new Error("a bug"); };', 3],
  [
    'that nothing catches',
    'process.stdout.write = () => { const bug = new Error("a bug"); setImmediate(() => { throw bug; }); };',
    1,
  ],
])('names the source line of an error %s', async (_, script, expected) => {
  const hook = join(scratchDirectory(), 'hook.mjs');
  writeFileSync(hook, script);
  const env = { NODE_OPTIONS: `--import=${pathToFileURL(hook)}` };
  const { code, stderr } = await rulekeep(['keygen'], { env });
  const [, file, line] = /\((.*cli.commands.keygen\.ts):(\d+):\d+\)/.exec(stderr) ?? [];
  expect([code, file], stderr).toEqual([expected, join(PROJECT_ROOT, 'cli/commands/keygen.ts')]);
  expect(readFileSync(file, 'utf8').split('\n')[Number(line) - 1]).toContain('print(');
});
