// The tic-tac-toe module that ships with the package, and one game of it.

import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { codeOf, Failure } from '../../shared/failure.js';
import type { Verdict } from '../../shared/module/abi.js';

export const EXAMPLE_GAME = 'tictactoe';
export const EXAMPLE_VARIANT = 'classic';
export const EXAMPLE_POSITION = '.../.../...';

/** A finished game, in the order of play: the first player takes the diagonal. */
export const EXAMPLE_MOVES: readonly string[] = ['b2', 'b1', 'a1', 'a2', 'c3'];
export const EXAMPLE_VERDICT: Verdict = { result: { first: 100, second: 0 }, status: 'line' };

/** Where the build puts the module, whether this file runs from its source or from `dist`. */
export const EXAMPLE_MODULE_PATH: string = join(
  dirname(createRequire(import.meta.url).resolve('rulekeep/package.json')),
  `dist/examples/${EXAMPLE_GAME}.wasm`,
);

export async function readExampleModule(): Promise<Uint8Array> {
  try {
    return new Uint8Array(await readFile(EXAMPLE_MODULE_PATH));
  } catch (error) {
    if (codeOf(error) !== 'ENOENT') throw error;
    throw new Failure('unavailable', `${EXAMPLE_MODULE_PATH} is missing; "npm run build" makes it`);
  }
}
