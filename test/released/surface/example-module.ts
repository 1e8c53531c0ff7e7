// The example module as released. Rule Systems name it by its digest, so no build may change a byte of it.
import { join } from 'node:path';
import { PROJECT_ROOT } from '../../support/command.js';

export const EXAMPLE_MODULE = join(PROJECT_ROOT, 'dist/examples/tictactoe.wasm');
export const EXAMPLE_MODULE_SHA256 = '5310c0a4e3c8518a833804e9d38973f81f12a6dab4195995867405bd05f14c39';
