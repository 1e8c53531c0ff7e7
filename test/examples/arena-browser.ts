// What the tests of the arena's page share.
import type { Page } from 'playwright-core';
import { startExample } from './support.js';

export const PHONE = { viewport: { width: 390, height: 844 }, hasTouch: true, isMobile: true };

export async function startPage(...args: string[]) {
  const running = startExample('arena/main.ts', ...args);
  const [, url] = await running.waitFor(/Arena: (\S+)\n/);
  return { ...running, url };
}

export const text = (page: Page, selector: string) => page.locator(selector).innerText();
export const settled = (page: Page) => page.locator('#game[aria-busy="false"]').waitFor();
export const logOn = (page: Page) => page.locator('#log tr').allInnerTexts();

export async function press(page: Page, key: string) {
  await page.keyboard.press(key);
  await settled(page);
}

export async function resign(page: Page) {
  await page.getByRole('button', { name: 'Resign…' }).click();
  await page.getByRole('dialog').getByRole('button', { name: 'Resign' }).click();
  await settled(page);
}

/** Runs the command that the page shows. */
export async function runCommandOn(page: Page) {
  const [, , path, ...args] = (await text(page, '#command')).split(' ');
  return startExample(path.replace('examples/', ''), ...args).finished;
}
