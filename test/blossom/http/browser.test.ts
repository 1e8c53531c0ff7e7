import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, it, onTestFinished } from 'vitest';
import { describeInBrowser } from '../../support/browser.js';
import { sha256 } from '../../support/events.js';
import { serveBlobs, tokenFor, wasmModule } from '../support.js';

async function emptyPage() {
  const server = createServer((_request, response) => response.setHeader('content-type', 'text/html').end());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

describeInBrowser('blobs in a browser', (openPage) => {
  it('shows an uploaded page or drawing as text, without running it', async () => {
    const { upload, url } = await serveBlobs();
    const script = '<script>document.title = "ran"</script>';
    for (const [type, extension, body] of [
      ['text/html', 'html', `<!doctype html>${script}`],
      ['image/svg+xml', 'svg', `<svg xmlns="http://www.w3.org/2000/svg">${script}</svg>`],
    ]) {
      await upload(body, { 'content-type': type });
      const page = await openPage(`${url}/${sha256(body)}.${extension}`);
      expect(await page.evaluate(() => [document.title, document.body.textContent, origin])).toEqual([
        '',
        body,
        'null',
      ]);
    }
  });

  it('lets a page on another origin upload, compile a module and read a refusal', async () => {
    const { url } = await serveBlobs();
    const module = wasmModule();
    const page = await openPage(await emptyPage());
    const seen = await page.evaluate(
      async ({ url, bytes, authorization }) => {
        const put = (headers = {}) =>
          fetch(`${url}/upload`, { method: 'PUT', body: new Uint8Array(bytes), headers });
        const reason = (await put()).headers.get('x-reason');
        const descriptor = await (await put({ authorization, 'content-type': 'application/wasm' })).json();
        const compiled = await WebAssembly.compileStreaming(fetch(descriptor.url));
        const part = await fetch(descriptor.url, { headers: { range: 'bytes=-4' } });
        return [reason, WebAssembly.Module.exports(compiled), part.headers.get('content-range')];
      },
      { url, bytes: [...module], authorization: tokenFor(module) },
    );
    expect(seen).toEqual([expect.stringMatching(/Authorization/), [], 'bytes 111-114/115']);
  });
});
