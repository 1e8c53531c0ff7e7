import { npubEncode } from 'nostr-tools/nip19';
import type { Page } from 'playwright-core';
import { expect, it } from 'vitest';
import { describeInBrowser } from '../../../support/browser.js';
import { account, ruleSystem, sha256 } from '../../../support/events.js';
import { importingModule, kernelModule, loopingModule, lyingModule } from '../../../support/modules.js';
import { catalogueServer, lyingServer, PUBLISHER } from '../support.js';

async function outcomeOf(page: Page) {
  const outcome = await page.locator('#outcome p').textContent();
  return { outcome, last: await page.locator('#checks li:last-child .detail').textContent() };
}

async function check(page: Page) {
  await page.locator('#check').click();
  return outcomeOf(page);
}

const result = (outcome: string, last: string) => ({
  outcome: expect.stringContaining(outcome),
  last: expect.stringContaining(last),
});

describeInBrowser('verifying a Rule System in the browser', (openPage) => {
  it('tells verified, non-conforming and unverified apart', async () => {
    const server = await catalogueServer();
    const cases = [
      [await server.publishExample(), result('Verified.', 'describes the game tictactoe')],
      [await server.publish(lyingModule(), 'tiny'), result('Non-conforming.', 'its game is "another"')],
      [await server.publish(importingModule(), 'tiny'), result('Non-conforming.', 'import')],
      [
        await server.publish(kernelModule(), 'tiny', { abi: 'other/1' }),
        result('Not verified.', 'cannot run other/1'),
      ],
    ] as const;
    const page = await openPage(server.httpUrl);
    for (const [{ id }, expected] of cases) {
      await page.goto(`${server.httpUrl}/rules/${id}`);
      expect(await check(page)).toEqual(expected);
    }
  });

  it('stops a module that never answers, while the page stays alive', async () => {
    const server = await catalogueServer();
    const { id } = await server.publish(loopingModule(), 'tiny');
    const page = await openPage(`${server.httpUrl}/rules/${id}`);
    const [worker] = await Promise.all([page.waitForEvent('worker'), page.locator('#check').click()]);
    const ended = new Promise((resolve) => worker.once('close', resolve));
    expect(await page.locator('#checks .running strong').textContent()).toBe('Module runs');
    expect(await outcomeOf(page)).toEqual(result('Not verified.', 'stopped after 10000 ms'));
    await ended;
  });

  it('gives the worker no network', async () => {
    const server = await catalogueServer();
    const page = await openPage(`${server.httpUrl}/healthz`);
    const [worker] = await Promise.all([
      page.waitForEvent('worker'),
      page.evaluate("void (window.kept = new Worker('/assets/sandbox.js', { type: 'module' }))"),
    ]);
    const ask = "fetch('/healthz').then(() => 'reached', () => 'refused')";
    expect([await page.evaluate(ask), await worker.evaluate(ask)]).toEqual(['reached', 'refused']);
  });

  it("takes the reader's own file where the server has no module, and checks its digest", async () => {
    const server = await catalogueServer({ only: 'relay' });
    const { id } = await server.publish(kernelModule(), 'tiny');
    const page = await openPage(`${server.httpUrl}/rules/${id}`);
    expect(await check(page)).toEqual(result('Not verified.', 'does not hold it'));
    const choose = async (bytes: Uint8Array) => {
      await page.setInputFiles('#own-module input', {
        name: 'm.wasm',
        mimeType: '',
        buffer: Buffer.from(bytes),
      });
      return outcomeOf(page);
    };
    expect(await choose(lyingModule())).toEqual(result('Not verified.', 'your file has another digest'));
    expect(await page.locator('#own-module input').inputValue()).toBe('');
    expect(await check(page)).toEqual(result('Not verified.', 'does not hold it'));
    expect(await choose(kernelModule())).toEqual(result('Verified.', 'describes the game tiny'));
  });

  it('believes nothing that a lying server says', async () => {
    const server = await catalogueServer();
    const event = await server.publish(kernelModule(), 'tiny', { content: 'True label' });
    const other = ruleSystem(account(), { tags: event.tags.slice(0, 3) });
    const path = `/rules/${event.id}`;
    const json = `${path}/event.json`;
    const lies: [string, (truth: string) => string | Uint8Array, string][] = [
      [json, () => JSON.stringify(other), `no event with the id ${event.id}`],
      [json, () => JSON.stringify({ ...other, id: event.id }), 'the id is not the hash'],
      [json, () => JSON.stringify({ ...event, sig: other.sig }), 'the signature does not verify'],
      [json, () => '{"id":', 'not an event'],
      [`/${sha256(kernelModule())}`, () => kernelModule({ fields: '(func)' }), 'another digest'],
      [
        path,
        (page) => page.replaceAll(npubEncode(PUBLISHER.pubkey), npubEncode(other.pubkey)),
        'misstates the publisher',
      ],
      [path, (page) => page.replaceAll('True label', 'False label'), 'misstates the label'],
      [path, (page) => page.replaceAll(sha256(kernelModule()), sha256('other')), 'misstates the digest'],
    ];
    let current: (typeof lies)[number] | undefined;
    const liar = await lyingServer(server.httpUrl, (asked, body) =>
      asked === current?.[0] ? current[1](String(body)) : undefined,
    );
    const page = await openPage(liar + path);
    expect(await check(page)).toEqual(result('Verified.', 'tiny'));
    for (current of lies) {
      await page.reload();
      expect(await check(page)).toEqual(result('Not verified.', current[2]));
    }
  });
});
