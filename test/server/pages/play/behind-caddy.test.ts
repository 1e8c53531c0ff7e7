import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, it } from 'vitest';
import { EXAMPLE_MODULE_PATH } from '../../../../client/rules/example-game.js';
import { tcpProxy } from '../../../client/game/tcp-proxy.js';
import { describeInBrowser } from '../../../support/browser.js';
import { rulekeep, serveCommand, startProgram } from '../../../support/command.js';
import { describeSlow, findProgram } from '../../../support/requirements.js';
import { scratchDirectory } from '../../../support/scratch.js';
import { connect } from '../../../support/socket.js';
import { movesOn, PHONE, verdictOn } from '../game/support.js';
import { makeLink, playMove, press, sees, setName, tap } from './support.js';

const CADDY = findProgram('caddy');
const { SANKI_WASM } = process.env;
/** The first player wins with the last move. */
const GAME = SANKI_WASM
  ? {
      module: SANKI_WASM,
      moves: ['e2 e4', 'e7 e5', 'f1 c4', 'b8 c6', 'd1 h5', 'g8 f6', 'h5 f7'],
      ending: 'by checkmate',
    }
  : { module: EXAMPLE_MODULE_PATH, moves: ['a1', 'b2', 'c3', 'a3', 'c1', 'b1', 'c2'], ending: 'with a line' };

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** With TLS. It passes on `/club`, which it strips, and the blobs, and nothing else. */
async function startCaddy(port: number, upstream: number) {
  const home = scratchDirectory();
  const config = `{
admin off
auto_https disable_redirects
skip_install_trust
}
https://localhost:${port} {
bind 127.0.0.1
tls internal
@ours path_regexp ^/(club(/.*)?|[0-9a-f]{64}.wasm)$
handle @ours {
uri strip_prefix /club
reverse_proxy 127.0.0.1:${upstream}
}
respond 404
}`;
  writeFileSync(join(home, 'Caddyfile'), config);
  const env = { XDG_CONFIG_HOME: home, XDG_DATA_HOME: home };
  const caddy = startProgram(CADDY ?? '', ['run', '--config', join(home, 'Caddyfile')], { env });
  await caddy.waitFor(/certificate obtained successfully/);
}

describeSlow('caddy', CADDY, 'serve behind Caddy, under a path', () => {
  describeInBrowser('two people with nothing but a link', (openPage) => {
    it('play under byōyomi through a reload, a cut connection and a restart, and the saved file confirms itself', async () => {
      const [data, front] = [scratchDirectory(), await freePort()];
      const site = `https://localhost:${front}/club`;
      const flags = ['--data', data, '--local-key', '--public-url', site, '--trust-proxy', '127.0.0.1'];
      const server = await serveCommand(flags);
      const wire = await tcpProxy(server.port);
      await startCaddy(front, wire.port);
      const key = join(data, 'publisher.key');
      const published = await rulekeep(['publish', GAME.module, '--relay', server.relayUrl, '--key', key]);
      expect(published.code, published.stderr).toBe(0);

      const ada = await openPage(`${site}/play`, { ignoreHTTPSErrors: true });
      await setName(ada, 'Ada');
      const link = await makeLink(ada, 'Byōyomi');
      const bo = await openPage('about:blank', { ...PHONE, ignoreHTTPSErrors: true });
      const sent: string[] = [];
      bo.on('request', (request) => sent.push(request.url(), JSON.stringify(request.headers())));
      bo.on('websocket', (socket) => socket.on('framesent', ({ payload }) => sent.push(String(payload))));
      await bo.goto(link);
      await bo.getByRole('heading', { name: /invitation from Ada npub/ }).waitFor();
      await bo.getByLabel('Your name').fill('<b>Bo</b>');
      await press(bo, 'Accept');

      const play = (index: number) => playMove(index % 2 === 0 ? ada : bo, index, GAME.moves[index]);
      await sees(ada, 'Your move');
      await expect
        .poll(() => ada.locator('.player.second .player-clock').textContent(), { timeout: 30_000 })
        .toBe('10:30');
      expect(await ada.locator('.player.second bdi').textContent()).toBe('<b>Bo</b>');
      await expect.poll(() => ada.title()).toMatch(/^● Your move/);
      await play(0);
      await play(1);
      await sees(ada, 'Your move');
      await bo.reload();
      await sees(bo, 'Your opponent’s move');
      await tap(bo, GAME.moves[3]);
      await sees(bo, 'Your premove');
      await play(2);
      await expect.poll(async () => (await movesOn(ada)).length, { timeout: 30_000 }).toBe(4);

      expect(wire.silence()).toBeGreaterThanOrEqual(2);
      await play(4);
      await sees(bo, 'Your move');

      await server.stop();
      await sees(bo, 'The connection to the relay is lost');
      await play(5);
      await serveCommand([...flags, '--port', String(server.port)]);
      await play(6);
      await sees(ada, `You win ${GAME.ending}Concluded`);
      await sees(bo, `You lose ${GAME.ending}Concluded`);

      const events = await (await connect(server.relayUrl)).query({ kinds: [3420, 3422, 3423, 3425] });
      expect(events.filter(({ kind }) => kind === 3422)).toHaveLength(1);
      expect(sent.join()).toContain('"invitation"');
      expect(JSON.stringify([sent, events])).not.toContain(link.slice(-32));

      await bo.getByRole('link', { name: 'Check this game' }).click();
      const [download] = await Promise.all([
        bo.waitForEvent('download'),
        bo.locator('a[download="game.html"]').click(),
      ]);
      const file = join(scratchDirectory(), 'game.html');
      await download.saveAs(file);
      const reader = await openPage(pathToFileURL(file).href, { offline: true });
      expect(await verdictOn(reader)).toMatch(new RegExp(`^good: .*wins ${GAME.ending}`));
      expect(await movesOn(reader)).toHaveLength(7);
    }, 240_000);
  });
});
