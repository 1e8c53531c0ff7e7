// Instantiates a module, and passes text in and out of its memory.

import { messageOf } from '../failure.js';
import { printable } from '../printable.js';
import { MAX_RESPONSE_BYTES } from './abi.js';
import { NoAnswer, OutsideProfile } from './errors.js';
import { inspectProfile } from './wasm-profile.js';

/** Tables live outside the fixed memory, so they need a bound of their own. Real modules hold hundreds. */
const MAX_HOSTED_TABLE_ENTRIES = 1_000_000;

/** The caller parses a response outside the sandbox, where each `[]` takes some fifty times its two bytes. */
export const MAX_RESPONSE_CONTAINERS = 100_000;

/** A running module. Both calls throw `NoAnswer`, and may never return: make them in a worker. */
export interface KernelInstance {
  abi(): string;
  /** JSON in UTF-8 goes in, and JSON text comes out. */
  call(request: Uint8Array): string;
  /** Another instance of the same compiled code, whose memory, globals and tables are as at the start. */
  renewed(): KernelInstance;
}

interface KernelExports {
  memory: WebAssembly.Memory;
  abi(): number;
  alloc(length: number): number;
  call(address: number, length: number): number;
}

/** Runs an export that returns an address. */
function addressFrom(name: string, run: () => number): number {
  let address: number;
  try {
    address = run() >>> 0;
  } catch (error) {
    throw new NoAnswer(`it trapped in ${name} (${printable(messageOf(error), 120)})`);
  }
  if (address === 0) throw new NoAnswer(`${name} returned address 0`);
  return address;
}

function bufferAt(memory: WebAssembly.Memory, name: string, address: number, length: number): Uint8Array {
  if (address + length > memory.buffer.byteLength) {
    throw new NoAnswer(`${name} returned a buffer outside its memory`);
  }
  return new Uint8Array(memory.buffer, address, length);
}

/** Counts the arrays and objects of JSON without building them. */
function containersIn(json: string): number {
  let count = 0;
  let isInString = false;
  for (let index = 0; index < json.length; index++) {
    const character = json[index];
    if (character === '\\') index++;
    else if (character === '"') isInString = !isInString;
    else if (!isInString && (character === '[' || character === '{')) count++;
  }
  return count;
}

/** Reads a little-endian u32 length, then that much UTF-8. */
function textFrom(memory: WebAssembly.Memory, name: string, run: () => number): string {
  const address = addressFrom(name, run);
  bufferAt(memory, name, address, 4);
  const length = new DataView(memory.buffer).getUint32(address, true);
  if (length > MAX_RESPONSE_BYTES) {
    throw new NoAnswer(`${name} returned ${length} bytes, and the limit is ${MAX_RESPONSE_BYTES}`);
  }
  const bytes = bufferAt(memory, name, address + 4, length);
  try {
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    throw new NoAnswer(`${name} returned bytes that are not UTF-8`);
  }
}

/** What runs a module, once the built-in engine has validated it. */
export type Engine = Pick<typeof WebAssembly, 'instantiate' | 'Instance'>;

async function load(bytes: Uint8Array, engine: Engine): Promise<WebAssembly.WebAssemblyInstantiatedSource> {
  const report = inspectProfile(bytes);
  if ('breach' in report) throw new OutsideProfile(report.breach);
  if (report.maxTableEntries > MAX_HOSTED_TABLE_ENTRIES) {
    throw new NoAnswer(`it was not run, since its tables can pass ${MAX_HOSTED_TABLE_ENTRIES} entries`);
  }
  try {
    return await engine.instantiate(bytes as Uint8Array<ArrayBuffer>, {});
  } catch (error) {
    throw new NoAnswer(`it could not be loaded (${printable(messageOf(error), 120)})`);
  }
}

function kernelOf(
  { module, instance }: WebAssembly.WebAssemblyInstantiatedSource,
  engine: Engine,
): KernelInstance {
  const kernel = instance.exports as unknown as KernelExports;
  return {
    renewed: () => kernelOf({ module, instance: new engine.Instance(module, {}) }, engine),
    abi: () => textFrom(kernel.memory, 'abi', () => kernel.abi()),
    call: (request) => {
      const address = addressFrom('alloc', () => kernel.alloc(request.length));
      bufferAt(kernel.memory, 'alloc', address, request.length).set(request);
      const response = textFrom(kernel.memory, 'call', () => kernel.call(address, request.length));
      if (containersIn(response) <= MAX_RESPONSE_CONTAINERS) return response;
      throw new NoAnswer(`its response has more than ${MAX_RESPONSE_CONTAINERS} arrays and objects`);
    },
  };
}

/** Loads a module that keeps the profile, with no imports. Throws `NoAnswer` for any other. */
export async function instantiateKernel(
  bytes: Uint8Array,
  engine: Engine = WebAssembly,
): Promise<KernelInstance> {
  return kernelOf(await load(bytes, engine), engine);
}
