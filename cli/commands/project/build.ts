// `rulekeep build` compiles a file of rules into a module.

import { hash } from 'node:crypto';
import type { Command } from 'commander';
import { replaceFile } from '../../../disk/durable-files.js';
import { RulesSource } from '../../../publisher/init/compile.js';
import { EXIT_CODES, Failure } from '../../../shared/failure.js';
import { formatBytes, printable } from '../../../shared/printable.js';
import { fileFault } from '../../../shared/system-errors.js';
import { addExample } from '../../flags/parsers.js';
import { type Io, print } from '../../io.js';

export async function run(io: Io, rules: string, module: string): Promise<number> {
  if (!module.endsWith('.wasm')) throw new Failure('usage', `${module}: a module's name must end in .wasm`);
  const built = await (await RulesSource.open(rules)).build();
  if (Array.isArray(built)) {
    print(io.stderr, built.join('\n'));
    return EXIT_CODES.failed;
  }
  await replaceFile(module, built).catch((error: unknown) => {
    const reason = fileFault(error, { ENOENT: 'its directory does not exist' });
    throw new Failure('usage', `cannot write ${module}: ${reason}`);
  });
  print(io.stdout, `built ${printable(module)}, ${formatBytes(built.length)}, ${hash('sha256', built)}`);
  return 0;
}

export function define(command: Command): void {
  command
    .description('Compile a file of rules into a module, with the clocks, premoves and verdicts of rulekeep.')
    .argument('<rules>', 'AssemblyScript, as "rulekeep init" writes it')
    .argument('<module>', 'the WebAssembly file to write');
  addExample(command, 'rulekeep build rules.ts connectfour.wasm');
}
