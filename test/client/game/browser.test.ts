// The shipped browser builds: what they may ask of a browser, and a game over real sockets that die.

import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { replay } from '../../../games/replay/replay.js';
import { PATIENT, testDev } from '../../dev/support.js';
import { describeInBrowser, type OpenPage } from '../../support/browser.js';
import { PROJECT_ROOT } from '../../support/command.js';
import { mockHttp } from '../../support/mock-http.js';
import { tcpProxy } from './tcp-proxy.js';

const CLIENT = 'client/game/browser.js';
const built = (path: string) => readFileSync(join(PROJECT_ROOT, 'dist', path), 'utf8');

/** Absent from Safari 16.4, Chrome 111 or Firefox 119. The build lowers syntax, but adds no function. */
const LATER =
  `URL.canParse URL.parse AbortSignal.any Response.json Promise.withResolvers Promise.try Object.groupBy
  Map.groupBy Array.fromAsync RegExp.escape Error.isError Math.sumPrecise ReadableStream.from Iterator.from
  Intl.DurationFormat window.requestIdleCallback Document.prototype.startViewTransition
  Element.prototype.checkVisibility HTMLElement.prototype.showPopover Response.prototype.bytes Blob.prototype.bytes
  ArrayBuffer.prototype.transfer Set.prototype.union Set.prototype.intersection Set.prototype.difference
  Set.prototype.symmetricDifference Set.prototype.isSubsetOf Set.prototype.isSupersetOf Set.prototype.isDisjointFrom
  Uint8Array.fromBase64 Uint8Array.prototype.toBase64 Map.prototype.getOrInsert`.split(/\s+/);
/** These are used only where they exist. */
const OPTIONAL = ['Uint8Array.fromHex', 'Uint8Array.prototype.toHex', 'Intl.Segmenter'];
const ITERATOR_HELPER = /\.(keys|values|entries)\(\)\.(?!next\b)\w+/g;

it('calls nothing in any bundle that the oldest browsers lack', () => {
  const assets = readdirSync(join(PROJECT_ROOT, 'dist/assets')).filter((name) => name.endsWith('.js'));
  expect(assets).toContain('play.js');
  const calls = LATER.map((name) => `${name.replace(/^(window\.|\w+\.prototype)/, '')}(`);
  const found = [CLIENT, 'play/play.js', ...assets.map((name) => `assets/${name}`)].flatMap((path) => {
    const code = built(path);
    const used = [...calls.filter((call) => code.includes(call)), ...(code.match(ITERATOR_HELPER) ?? [])];
    return used.map((call) => `${path}: ${call}`);
  });
  expect(found).toEqual([]);
});

/** A page without those functions, in which `rulekeep` is the client and `signer` a key. */
async function oldPage(openPage: OpenPage, secretKey: string) {
  const site = await mockHttp(({ url }, response) => {
    const [type, body] =
      url === '/client.js' ? ['javascript', built(CLIENT)] : ['html', '<title>A game</title>'];
    response.writeHead(200, { 'Content-Type': `text/${type}` }).end(body);
  });
  const page = await openPage(site.url);
  await page.evaluate(`(async () => {
    ${[...LATER, ...OPTIONAL].map((name) => `delete ${name};`).join('')}
    delete ReadableStream.prototype[Symbol.asyncIterator];
    for (const name of Object.getOwnPropertyNames(Iterator.prototype)) delete Iterator.prototype[name];
    window.rulekeep = await import('/client.js');
    window.signer = rulekeep.keySigner('${secretKey}');
  })()`);
  return page;
}

describeInBrowser('rulekeep/client in an old browser', (openPage) => {
  it('wins a game whose socket dies silently before a move, and while the opponent moves', async () => {
    const dev = await testDev({ opponent: { moves: ['b1'], afterwards: 'silence' } });
    const proxy = await tcpProxy(dev.port);
    const relay = `ws://127.0.0.1:${proxy.port}`;
    const page = await oldPage(openPage, dev.accounts[2].nsec);
    const terms = { rules: dev.example.id, opponent: dev.opponent, seat: 'first', timeControl: [[120]] };
    await page.evaluate(`(async () => {
      window.views = [];
      const client = await rulekeep.createClient({ relay: '${relay}', signer });
      window.game = await client.challenge(${JSON.stringify(terms)});
      game.watch((view) => views.push(view));
    })()`);
    const move = (square: string) => page.evaluate(`game.move('${square}')`);
    const expectMoves = (moves: string) =>
      expect
        .poll(() => page.evaluate(`game.view.moves.map(({ move }) => move).join(' ')`), PATIENT)
        .toBe(moves);

    expect(proxy.silence()).toBe(1);
    await move('b2');
    await expectMoves('b2 b1');

    await move('a1');
    expect(proxy.silence()).toBe(1);
    dev.scriptOpponent({ moves: ['b1', 'a2'], afterwards: 'silence' });
    await expectMoves('b2 b1 a1 a2');

    const { status, verdict } = await page.evaluate(`game.play(() => 'c3')`);
    expect([status, verdict.result]).toEqual(['concluded', { first: 100, second: 0 }]);
    expect(await page.evaluate('views.filter((view) => view.verdict && view.moves.length < 5)')).toEqual([]);
    // `dev` signs no receipt for a game that names it by the proxy's address.
    const record = await replay({ session: await page.evaluate('game.id'), relays: [relay], onTrust: true });
    expect([record.outcome, record.verdict]).toEqual(['confirmed', verdict]);
  });

  it('mines while no timer fires, as in a hidden tab', async () => {
    const dev = await testDev({ limits: { minPow: 12, maxPastSeconds: 60 } });
    const page = await oldPage(openPage, dev.accounts[2].nsec);
    // The miner gives way after 8,192 hashes, which one event in seven needs at 12 bits.
    const nonce = await page.evaluate(`(async () => {
      const connection = await rulekeep.connect({ relay: '${dev.relayUrl}' });
      window.setTimeout = window.setInterval = window.requestAnimationFrame = () => 0;
      for (let count = 0; ; count++) {
        const { tags } = await connection.publish({ kind: 30422, tags: [['d', String(count)]] }, signer);
        const nonce = Number(tags.find(([name]) => name === 'nonce')[1]);
        if (nonce > 8192) return nonce;
      }
    })()`);
    expect(nonce).toBeGreaterThan(8192);
  });
});
