import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { describeInBrowser } from '../support/browser.js';
import { PROJECT_ROOT, startProgram } from '../support/command.js';
import { scratchDirectory } from '../support/scratch.js';
import { testServer } from '../support/server.js';
import { testDev } from './support.js';

const guide = readFileSync(join(PROJECT_ROOT, 'docs/guides/build-a-client.md'), 'utf8');
const blockIn = (language: string) => guide.split(`\`\`\`${language}\n`)[1].split('```')[0];

it("runs the guide's Vitest file in a project of its own, also over wss://", async () => {
  const cwd = scratchDirectory();
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(PROJECT_ROOT, join(cwd, 'node_modules/rulekeep'));
  for (const name of ['nostr-tools', 'vitest', 'ws']) {
    symlinkSync(join(PROJECT_ROOT, 'node_modules', name), join(cwd, 'node_modules', name));
  }
  writeFileSync(join(cwd, 'plain.test.ts'), blockIn('ts'));
  writeFileSync(join(cwd, 'tls.test.ts'), blockIn('ts').replace('startDev()', 'startDev({ tls: true })'));
  // A linked package counts as source, which an installed one does not.
  writeFileSync(
    join(cwd, 'vitest.config.mjs'),
    'export default { test: { server: { deps: { external: [/dist/] } } } };',
  );
  const { caFile } = await testDev({ tls: true, caDirectory: cwd });
  const env = { NO_COLOR: '1', RULEKEEP_CA_DIR: cwd, NODE_EXTRA_CA_CERTS: caFile as string };
  const args = ['node_modules/vitest/vitest.mjs', 'run', '--maxWorkers=1', '--testTimeout=30000'];
  const { code, stdout, stderr } = await startProgram(process.execPath, args, { cwd, env }).finished;
  expect([code, stderr]).toEqual([0, '']);
  expect(stdout).toMatch(/Tests +4 passed/);
});

describeInBrowser("the guide's browser code", (openPage) => {
  it.each([false, true])('loads the example game from another origin (TLS: %s)', async (tls) => {
    const [dev, app] = await Promise.all([testDev({ tls, caDirectory: scratchDirectory() }), testServer()]);
    const page = await openPage(`${app.httpUrl}/healthz`, { ignoreHTTPSErrors: tls });
    const logged = page.waitForEvent('console', (message) => message.type() === 'log');
    await page.evaluate(
      blockIn('js')
        .replace('ws://127.0.0.1:7777', dev.relayUrl)
        .replace('http://127.0.0.1:7777', dev.httpUrl)
        .concat('0'),
    );
    expect((await logged).text()).toBe('tictactoe true');
  });
});
