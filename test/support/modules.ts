import { readFileSync } from 'node:fs';
import initWabt from 'wabt';
import { KERNEL_ABI } from '../../shared/module/abi.js';

const wabt = await initWabt();
const EVERY_FEATURE = Object.fromEntries(
  ['exceptions', 'simd', 'threads', 'tail_call', 'memory64', 'multi_memory', 'extended_const'].map((name) => [
    name,
    true,
  ]),
);

/** Assembles the text format, without validating it. */
export function assemble(text: string): Uint8Array {
  const module = wabt.parseWat('test.wat', text, EVERY_FEATURE);
  try {
    return new Uint8Array(module.toBinary({}).buffer);
  } finally {
    module.destroy();
  }
}

export const ABI_ADDRESS = 16;
export const RESPONSE_ADDRESS = 1024;
export const REQUEST_ADDRESS = 1_048_576;

export interface ModuleParts {
  /** What `abi()` says. */
  abi?: string;
  /** What every `call` says: a value as JSON, or bytes as they are. A good `describe` by default. */
  response?: unknown;
  /** Instructions in place of an export's own. */
  abiBody?: string;
  allocBody?: string;
  callBody?: string;
  memory?: string;
  /** Further fields of the module, placed first, as imports must be. */
  fields?: string;
}

export const description = (members: object = {}) => ({
  abi: KERNEL_ABI,
  game: 'tiny',
  kernel: 'tiny/1',
  max_step: 1,
  parameters: {},
  positions: { 'plain/plain': 'start' },
  variants: { plain: {} },
  ...members,
});

function dataAt(address: number, bytes: Uint8Array) {
  const length = Buffer.alloc(4);
  length.writeUInt32LE(bytes.length);
  const escaped = Buffer.concat([length, bytes]).toString('hex').replace(/../g, '\\$&');
  return `(data (i32.const ${address}) "${escaped}")`;
}

/** A module of a few hundred bytes that keeps the profile and describes the game `tiny`, but for `parts`. */
export function kernelModule(parts: ModuleParts = {}): Uint8Array {
  const { response = description() } = parts;
  return assemble(`(module
    ${parts.fields ?? ''}
    ${parts.memory ?? '(memory (export "memory") 2048 2048)'}
    ${dataAt(ABI_ADDRESS, Buffer.from(parts.abi ?? KERNEL_ABI))}
    ${dataAt(RESPONSE_ADDRESS, response instanceof Uint8Array ? response : Buffer.from(JSON.stringify(response)))}
    (func (export "abi") (result i32) ${parts.abiBody ?? `i32.const ${ABI_ADDRESS}`})
    (func (export "alloc") (param i32) (result i32) ${parts.allocBody ?? `i32.const ${REQUEST_ADDRESS}`})
    (func (export "call") (param i32 i32) (result i32) ${parts.callBody ?? `i32.const ${RESPONSE_ADDRESS}`}))`);
}

export const LOOP = '(loop $again (br $again)) unreachable';

/** Answers `abi()`, and never returns from `call`. */
export const loopingModule = () => kernelModule({ callBody: LOOP });
export const trappingModule = () => kernelModule({ callBody: 'unreachable' });
export const importingModule = () => kernelModule({ fields: '(import "env" "now" (func (result i32)))' });
export const startingModule = () => kernelModule({ fields: '(func $main) (start $main)' });
/** `describe` names another game than the one that the test publishes it as. */
export const lyingModule = (game = 'another') => kernelModule({ response: description({ game }) });
export const foreignModule = (abi = 'example.other-abi/7') =>
  kernelModule({ abi, response: description({ abi }) });

/** The real Sanki module, where `SANKI_WASM` names it. */
export const readSankiModule = () => new Uint8Array(readFileSync(process.env.SANKI_WASM as string));
