// Drives Debian's Firefox by WebDriver BiDi. Playwright needs its own build of Firefox.
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { WebSocket } from 'ws';
import { launch } from './program.js';

// With no names to look up, its own services reach nobody.
const PREFERENCES = { 'network.dns.disabled': true, 'dom.ipc.processPrelaunch.enabled': false };

export async function launchFirefox(program: string) {
  const profile = mkdtempSync(join(tmpdir(), 'rulekeep-firefox-'));
  const lines = Object.entries(PREFERENCES).map(([name, value]) => `user_pref("${name}", ${value});\n`);
  writeFileSync(join(profile, 'user.js'), lines.join(''));
  const args = ['--headless', '--no-remote', '--profile', profile, '--remote-debugging-port', '0'];
  const firefox = launch(program, args, { env: { HOME: profile } });
  const close = async () => {
    await firefox.stop();
    rmSync(profile, { recursive: true, force: true, maxRetries: 5 });
  };
  const address = await new Promise<string>((resolve, reject) => {
    firefox.child.stderr.on('data', () => {
      const [, found] = /BiDi listening on (ws:\S+)\s/.exec(firefox.output.stderr) ?? [];
      if (found) resolve(found);
    });
    void firefox.finished.then(({ stderr }) => reject(new Error(`Firefox ended: ${stderr}`)));
  });
  const socket = new WebSocket(`${address}/session`);
  await once(socket, 'open');

  const waiting = new Map();
  let lastId = 0;
  socket.on('message', (data) => {
    const answer = JSON.parse(String(data));
    waiting.get(answer.id)?.(answer);
  });
  const command = async (method: string, params: object) => {
    const id = ++lastId;
    socket.send(JSON.stringify({ id, method, params }));
    const { result, error, message } = await new Promise((resolve) => waiting.set(id, resolve));
    if (error) throw new Error(`${method}: ${error}: ${message}`);
    return result;
  };
  await command('session.new', { capabilities: {} });
  const { context } = await command('browsingContext.create', { type: 'tab' });

  /** The expression's value must survive JSON. */
  const evaluate = async (source: string) => {
    const expression = `(async () => JSON.stringify(await (${source})))()`;
    const answer = await command('script.evaluate', { expression, target: { context }, awaitPromise: true });
    if (answer.type !== 'success') throw new Error(answer.exceptionDetails.text);
    return JSON.parse(answer.result.value ?? 'null');
  };
  return {
    close,
    /** In its one tab. */
    async open(url: string) {
      await command('browsingContext.navigate', { context, url, wait: 'complete' });
      return { evaluate, screenshot: () => command('browsingContext.captureScreenshot', { context }) };
    },
  };
}
