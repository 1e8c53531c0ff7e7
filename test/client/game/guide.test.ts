// The guide's page and bot, run from the guide's own text against the packed package.

import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { afterAll, expect, it } from 'vitest';
import { replay } from '../../../games/replay/replay.js';
import { describeInBrowser } from '../../support/browser.js';
import { PROJECT_ROOT, startProgram } from '../../support/command.js';
import { describeInstalled, installPacked, manifest } from '../../support/packed.js';
import { SCRATCH_ROOT } from '../../support/scratch.js';
import { clientOn, newSigner, useBackend } from './support.js';

const guide = readFileSync(join(PROJECT_ROOT, 'docs/guides/build-a-client.md'), 'utf8');
const [page, bot] = [...guide.matchAll(/```js\n(.*?)```/gs)].map(([, code]) => code);
const backend = useBackend({ opponent: true });

const cwd = mkdtempSync(join(SCRATCH_ROOT, 'rulekeep-test-'));
afterAll(() => rmSync(cwd, { recursive: true, force: true }));
let installed: Promise<unknown>;
const install = () => {
  installed ??= installPacked(cwd);
  return installed;
};

it('is under 60 KiB gzipped in a browser, in one file that imports nothing', () => {
  const bundle = readFileSync(join(PROJECT_ROOT, manifest.exports['./client'].default), 'utf8');
  // Only the worker touches a module.
  expect(bundle.includes('WebAssembly'), 'the worker is inside').toBe(true);
  expect(bundle).not.toMatch(/\bimport\s*[({"'*.]|\brequire\(/);
  expect(gzipSync(bundle).length).toBeLessThan(60 * 1024);
});

describeInstalled('the guide, with the packed package', () => {
  it('has a bot of under 30 lines, which takes its game up again after a restart', async () => {
    const { dev } = backend;
    const [, , , { nsec, pubkey }] = dev.accounts;
    await install();
    writeFileSync(join(cwd, 'bot.mjs'), bot);
    const env = { RELAY: dev.relayUrl, RULES: dev.example.id, NSEC: nsec };
    const start = () => startProgram(process.execPath, ['bot.mjs'], { cwd, env });
    const killed = start();
    const game = await (await clientOn(dev)).challenge({
      rules: dev.example.id,
      opponent: pubkey,
      seat: 'first',
    });
    await killed.stop('SIGKILL');
    const restarted = start();
    const { verdict } = await game.play(({ legalMoves }) => legalMoves[0]);
    await restarted.waitFor(new RegExp(`${game.id}: ${verdict.status}, my score ${verdict.result.second}\n`));
    expect((await restarted.stop('SIGKILL')).stderr).toBe('');
    expect(bot.split('\n').length).toBeLessThan(30);
  });
});

describeInBrowser("the guide's page, under Vite with no settings", (openPage) => {
  it.each([
    ['dev', -3_600_000],
    ['preview', 4_000],
  ])(
    'plays a whole game through lost connections and a reload (vite %s, clock %i ms off)',
    async (mode, off) => {
      const { dev } = backend;
      await install();
      const code = page
        .replace('ws://127.0.0.1:7777', dev.relayUrl)
        .replace('RULES', dev.example.id)
        .replace('OPPONENT', dev.opponent);
      writeFileSync(join(cwd, 'main.js'), code);
      writeFileSync(join(cwd, 'package.json'), '{ "type": "module" }');
      writeFileSync(join(cwd, 'index.html'), '<body><script type="module" src="/main.js"></script>');
      const vite = (...args: string[]) =>
        startProgram(process.execPath, [join(PROJECT_ROOT, 'node_modules/vite/bin/vite.js'), ...args], {
          cwd,
          env: { NO_COLOR: '1' },
        });
      if (mode === 'preview') expect(await vite('build').finished).toMatchObject({ code: 0, stderr: '' });
      const [url] = await vite(mode, '--host', '127.0.0.1', '--port', '0').waitFor(
        /http:\/\/127\.0\.0\.1:\d+/,
      );

      const signer = newSigner();
      const tab = await openPage('about:blank');
      await tab.exposeFunction('sign', signer.signEvent);
      await tab.addInitScript(`
      window.nostr = { getPublicKey: async () => '${signer.getPublicKey()}', signEvent: (event) => sign(event) };
      const now = Date.now;
      Date.now = () => now() + ${off};`);
      await tab.goto(url);
      await tab.getByRole('button', { name: 'New game' }).click();
      const [move, end] = [tab.locator('div:visible button').first(), tab.getByText('concluded')];
      for (let turn = 0; ; turn++) {
        await move.or(end).first().waitFor();
        if (await end.isVisible()) break;
        if (turn === 1) {
          // The rules must now come from the browser's cache.
          dev.faults.add({ type: 'blob-missing' });
          await tab.reload();
        }
        if (turn === 2)
          dev.faults.add({ type: 'drop', times: 1, filter: { authors: [signer.getPublicKey()] } });
        const before = await tab.locator('p').textContent();
        dev.disconnect();
        await move.click();
        await tab.locator('p', { hasNotText: before }).waitFor();
      }

      const { connection } = await clientOn(dev);
      const [session] = await connection.query({ kinds: [3422], '#p': [signer.getPublicKey()] });
      dev.faults.clear();
      const { outcome, verdict, moves } = await replay({ session: session.id, relays: [dev.relayUrl] });
      expect([outcome, moves.length >= 5]).toEqual(['confirmed', true]);
      expect(await end.textContent()).toContain(`concluded ${verdict.status}`);
    },
  );
});
