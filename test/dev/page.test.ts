import { expect, it } from 'vitest';
import { describeInBrowser } from '../support/browser.js';
import { account, mine, sign } from '../support/events.js';
import { scratchDirectory } from '../support/scratch.js';
import { testServer } from '../support/server.js';
import { join, PATIENT, plainUrl, testDev } from './support.js';

describeInBrowser('the page of dev', (openPage) => {
  it('shows frames and advice as they come, as text, and narrows them', async () => {
    const dev = await testDev();
    const page = await openPage(plainUrl(dev, '/dev'));
    const client = await join(dev);
    const note = sign(account(), { content: '<img src=x onerror=alert(1)>' });
    await client.publish(note);
    await client.publish(mine(account(), { kind: 30_422 }, 8));
    await page.getByText('mined 8 bits, kind 30422 needs 10').waitFor();
    await page.locator('summary', { hasText: note.content }).click();
    expect(await page.locator('.entry[open] pre').innerText()).toBe(JSON.stringify(['EVENT', note]));
    expect(await page.locator('#log img').count()).toBe(0);

    const shown = page.locator('.entry:visible');
    await page.getByLabel('Problems only').check();
    expect(await shown.count()).toBe(1);
    await page.getByLabel('Problems only').uncheck();
    await page.getByLabel('Filter the log').fill(note.id);
    expect(await shown.count()).toBe(2);
    await dev.close();
    await page.getByText('the backend has stopped').waitFor();
  });

  it('works the clock, the faults and the snapshots', async () => {
    const dev = await testDev();
    const page = await openPage(plainUrl(dev, '/dev'), { timezoneId: 'Asia/Tokyo' });
    const press = (name: string) => page.getByRole('button', { name }).click();
    await press('Freeze');
    await page.getByText('frozen', { exact: true }).waitFor();
    await page.getByLabel('Time in UTC').fill('2030-01-01T00:00:05');
    await page.getByLabel('Time in UTC').press('Enter');
    await page.getByText('2030-01-01 00:00:05').waitFor();
    await press('Take a snapshot');
    await page.getByRole('button', { name: 'Revert' }).waitFor();
    await press('+1 min');
    await expect.poll(() => dev.clock.now(), PATIENT).toBe(1_893_456_065);

    const choice = page.locator('select');
    const choices = await choice.locator('option').allTextContents();
    for (const [index, label] of choices.entries()) {
      await choice.selectOption({ label });
      await press('Add fault');
      await expect.poll(() => dev.faults.list().length, PATIENT).toBe(index + 1);
    }
    await press('Revert: Snapshot 1');
    await page.getByText('reverted to snapshot 1').waitFor();
    expect([dev.clock.now(), dev.faults.list()]).toEqual([1_893_456_005, []]);

    await choice.selectOption('Refuse events');
    await page.getByLabel('Kind').fill('99999');
    await press('Add fault');
    await page.getByRole('alert').getByText('kinds must list whole numbers').waitFor();
    await page.getByLabel('Kind').fill('1');
    await press('Add fault');
    await page.getByRole('button', { name: 'Remove: refuse' }).waitFor();
    expect((await (await join(dev)).publish(sign(account()))).message).toBe('rate-limited: slow down');
    await press('Remove: refuse');
    await expect.poll(() => dev.faults.list(), PATIENT).toEqual([]);
  });

  it('keeps a problem behind any traffic, finds faults by their badge, and shows the clock change', async () => {
    const dev = await testDev();
    const client = await join(dev);
    dev.faults.add({ type: 'delay', ms: 1, on: 'publish', times: 1 });
    await client.publish(mine(account(), { kind: 30_422 }, 8));
    for (let index = 0; index < 2100; index++) client.send('CLOSE', 'q');
    await client.count({});
    dev.clock.advance(60);
    const page = await openPage(plainUrl(dev, '/dev'));
    await page.getByText('the clock was advanced by 60 s').waitFor();
    await page.getByLabel('Problems only').check();
    expect(await page.locator('.entry.refused:visible').count()).toBe(1);
    await page.getByLabel('Filter the log').fill('delayed');
    expect(await page.locator('.entry:visible').count()).toBe(1);
  });

  it('acts once on a double click, and asks before it leaves a data directory', async () => {
    const dev = await testDev({ data: scratchDirectory() });
    for (const ms of [1, 2]) dev.faults.add({ type: 'delay', ms });
    await dev.snapshot();
    const page = await openPage(plainUrl(dev, '/dev'));
    const button = (name: string) => page.getByRole('button', { name }).first();
    await button('Remove').dblclick({ delay: 100 });
    await button('Add fault').dblclick();
    const asked: string[] = [];
    page.once('dialog', (dialog) => asked.push(dialog.message()) && dialog.dismiss());
    await button('Revert').click();
    await button('Freeze').click();
    await page.getByText('the clock was frozen').waitFor();
    expect(dev.faults.list()).toMatchObject([{ ms: 2 }, { ms: 1500 }]);
    expect(asked).toEqual([expect.stringContaining('Nothing more will be kept')]);
    page.once('dialog', (dialog) => dialog.accept());
    await button('Revert').click();
    await page.getByText('reverted to snapshot 1').waitFor();
  });

  it('lets an app on another origin use the relay and the blobs, but not the controls', async () => {
    const [dev, app] = await Promise.all([testDev(), testServer()]);
    const page = await openPage(`${app.httpUrl}/healthz`);
    const { relayUrl, httpUrl, example } = dev;
    const seen = await page.evaluate(
      async ({ relayUrl, httpUrl, example }) => {
        const relay = new WebSocket(relayUrl);
        relay.onopen = () => relay.send(JSON.stringify(['REQ', 'rules', { kinds: [3417] }]));
        const id = await new Promise((resolve) => {
          relay.onmessage = ({ data }) => JSON.parse(data)[0] === 'EVENT' && resolve(JSON.parse(data)[2].id);
        });
        const isModule = WebAssembly.validate(
          await (await fetch(`${httpUrl}/${example.digest}`)).arrayBuffer(),
        );
        await fetch(`${httpUrl}/dev/clock/freeze`, { method: 'POST', mode: 'no-cors' });
        return [id, isModule, await fetch(`${httpUrl}/dev/log`).catch(() => 'closed')];
      },
      { relayUrl, httpUrl, example },
    );
    expect([seen, dev.clock.isFrozen]).toEqual([[example.id, true, 'closed'], false]);
    await page.setContent(`<a href="${httpUrl}/dev">controls</a>`);
    await page.click('a');
    await page.getByRole('heading', { name: 'Development backend' }).waitFor();
  });
});
