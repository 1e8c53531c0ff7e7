import { type Browser, type BrowserContextOptions, chromium, type Page } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { describeSlow, findProgram } from './requirements.js';

// The shell is the same engine without the browser's own interface, which would be built for every profile.
export const CHROMIUM = findProgram('chromium-headless-shell', 'chromium', 'chromium-browser');
const LOOPBACK = new Set(['127.0.0.1', 'localhost', '[::1]']);

/** Opens a page in a fresh profile, which is closed when the test ends. */
export type OpenPage = (url: string, options?: BrowserContextOptions) => Promise<Page>;

export const launchChromium = () => chromium.launch({ executablePath: CHROMIUM });

/**
 * A suite with one headless Chromium. A test fails if one of its pages throws an uncaught error or
 * makes an HTTP request beyond loopback; such a request is stopped before it leaves.
 */
export function describeInBrowser(title: string, suite: (openPage: OpenPage) => void) {
  return describeSlow('chromium', CHROMIUM, title, () => {
    let browser: Browser;
    beforeAll(async () => {
      browser = await launchChromium();
    });
    afterAll(() => browser?.close());

    suite(async (url, options) => {
      const context = await browser.newContext(options);
      const problems: string[] = [];
      onTestFinished(async () => {
        await context.close();
        expect(problems).toEqual([]);
      });
      context.on('weberror', (thrown) => problems.push(`uncaught: ${thrown.error().message}`));
      await context.route(
        (address) => address.hostname !== '' && !LOOPBACK.has(address.hostname),
        (route) => {
          problems.push(`outside request: ${route.request().url()}`);
          return route.abort();
        },
      );
      const page = await context.newPage();
      await page.goto(url);
      return page;
    });
  });
}
