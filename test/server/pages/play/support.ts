import type { Page } from 'playwright-core';

export const square = (page: Page, name: string) => page.locator(`[data-square=${name}]`);
export const press = (page: Page, name: string) => page.getByRole('button', { name, exact: true }).click();
export const sees = (page: Page, words: string) => page.locator('#standing', { hasText: words }).waitFor();

/** Taps the squares of a move, such as `e2 e4` or `b2`. */
export async function tap(page: Page, move: string) {
  for (const name of move.split(' ')) await square(page, name).click();
}

/** Waits for the player's turn after that many moves of both, and then moves. */
export async function playMove(page: Page, after: number, move: string) {
  await page.waitForFunction(
    (count) =>
      document.querySelectorAll('.move-list button').length === count &&
      document.querySelector('.movable, .target'),
    after,
  );
  await tap(page, move);
}

export async function makeLink(page: Page, clock: string) {
  await page.getByLabel(clock).check();
  await press(page, 'Make a link');
  return (await page.locator('.address').textContent()) ?? '';
}

export async function setName(page: Page, name: string) {
  await page.getByLabel('Your name').fill(name);
  await press(page, 'Save');
  await page.getByText('Saved.').waitFor();
}

export const setInSight = (page: Page, isInSight: boolean) =>
  page.evaluate(
    `Object.defineProperty(document, 'visibilityState', { value: '${isInSight ? 'visible' : 'hidden'}', configurable: true }); 0`,
  );

export async function bringKey(page: Page, key: string) {
  await page.getByText('Bring a key').click();
  await page.getByLabel('A saved key').fill(key);
  await Promise.all([page.waitForEvent('load'), press(page, 'Use this key')]);
}
