import { expect, onTestFinished } from 'vitest';
import { createClient, type Game, type GameView, keySigner } from '../../../client/game/node.js';
import type { Dev } from '../../../dev/dev.js';
import { PATIENT } from '../support.js';

/** A client for one of the accounts, closed when the test ends. */
export async function playerOn(dev: Dev, index: 0 | 1 | 2 | 3 = 0) {
  const client = await createClient({
    relay: `ws://127.0.0.1:${dev.port}`,
    signer: keySigner(dev.accounts[index].secretKey),
    clock: () => dev.clock.now() * 1000,
  });
  onTestFinished(() => client.close());
  return client;
}

export const firstLegal = ({ legalMoves }: GameView) => legalMoves[0] as string;

export const movesOf = ({ moves }: GameView) => moves.map(({ move }) => move);

export const logText = (dev: Dev, after = 0) =>
  dev
    .log(after)
    .flatMap(({ type, summary, advice }) => (type === 'note' ? `${summary} ${advice ?? ''}` : []))
    .join('\n');

export const expectLog = (dev: Dev, text: RegExp, after = 0) =>
  expect.poll(() => logText(dev, after), PATIENT).toMatch(text);

export const expectView = (game: Game, view: object) =>
  expect.poll(() => game.view, PATIENT).toMatchObject(view);

/** Several of the company's looks at the clock, for a test that nothing happens. */
export const aWhile = () => new Promise((resolve) => setTimeout(resolve, 350));
