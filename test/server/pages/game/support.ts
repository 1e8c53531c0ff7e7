import { readFile } from 'node:fs/promises';
import type { Page } from 'playwright-core';
import type { BackendOptions } from '../../../../server/parts.js';
import { catalogueServer, PUBLISHER } from '../support.js';

export const PHONE = { viewport: { width: 360, height: 640 }, hasTouch: true };

/** A server whose own publisher has published the example game. */
export async function gameServer(options: Partial<BackendOptions> = {}) {
  const server = await catalogueServer({ publishers: [PUBLISHER.pubkey], ...options });
  const rules = await server.publishExample('True rules');
  return { ...server, rules, pageOf: ({ session }) => `${server.httpUrl}/games/${session.id}` };
}

/** The tone and the words of the verdict, once the checks have ended. */
export async function verdictOn(page: Page) {
  return page
    .locator('#outcome:not([data-tone=running])')
    .evaluate(
      (box) =>
        `${box.dataset.tone}: ${[...box.querySelectorAll('h2, p')].map((part) => part.textContent).join(' | ')}`,
    );
}

/** The squares that hold a piece, as in `b2 cross`. */
export async function piecesOn(page: Page) {
  const labels = await page
    .locator('.square:has(.piece)')
    .evaluateAll((all) => all.map((one) => one.ariaLabel));
  return labels.map((label) => label?.replace(/, .*’s/, '')).sort();
}

/** The text of the file that a button saves. */
export async function savedBy(page: Page, name: string) {
  const [download] = await Promise.all([
    page.waitForEvent('download'),
    page.getByRole('button', { name }).click(),
  ]);
  return readFile(await download.path(), 'utf8');
}

export const movesOn = (page: Page) => page.locator('.move-list button > :first-child').allTextContents();
