import { expect, it } from 'vitest';
import { describeInBrowser } from '../../support/browser.js';
import { catalogueServer } from '../pages/support.js';

const BELOW_A_PATH = { publicUrl: 'https://example.org/keep' };
const NIP_11 = { headers: { Accept: 'application/nostr+json' } };

it('names its software in NIP-11 by the URL of a page that it serves', async () => {
  const plain = await catalogueServer();
  const { software, version } = JSON.parse((await plain.get('/', NIP_11)).body);
  expect(await (await fetch(software)).text()).toContain(`rulekeep ${version}`);
  const below = await catalogueServer(BELOW_A_PATH);
  expect(JSON.parse((await below.get('/keep', NIP_11)).body).software).toBe(
    'https://example.org/keep/software/rulekeep',
  );
  expect((await below.get('/keep/software/rulekeep')).status).toBe(200);
});

it('serves no metrics below the public path, where a proxy would not hide them', async () => {
  const server = await catalogueServer(BELOW_A_PATH);
  expect([(await server.get('/metrics')).status, (await server.get('/keep/metrics')).status]).toEqual([
    200, 404,
  ]);
});

describeInBrowser('the catalogue behind a proxy that passes on one path', (openPage) => {
  it('verifies and offers a module without leaving that path', async () => {
    const server = await catalogueServer(BELOW_A_PATH);
    const { id } = await server.publishExample();
    const page = await openPage(`${server.httpUrl}/keep/rules/${id}`);
    await page.route(
      ({ pathname }) => !pathname.startsWith('/keep/'),
      (route) => route.fulfill({ status: 404 }),
    );
    await page.locator('#check').click();
    expect(await page.locator('#outcome p').textContent()).toContain('Verified.');
    const download = (await page.locator('a[download$=".wasm"]').getAttribute('href')) ?? '';
    expect(download).toMatch(/^\/keep\//);
    expect((await server.get(download)).headers.get('Content-Type')).toBe('application/wasm');
  });
});
