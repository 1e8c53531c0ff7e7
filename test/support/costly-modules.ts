// Small modules in the profile that cost an engine gigabytes. The assembler cannot nest this deep, so they are
// written as bytes.
import { KERNEL_ABI } from '../../shared/module/abi.js';
import { ABI_ADDRESS, description, RESPONSE_ADDRESS } from './modules.js';

type Bytes = number[] | Uint8Array;

/** Past the largest response. */
const REQUEST_ADDRESS = 5 * 1024 * 1024;

const I32 = 0x7f;
export const END = 0x0b;
export const join = (...parts: Bytes[]) =>
  Buffer.concat(parts.map((part) => (Array.isArray(part) ? Buffer.from(part) : part)));
const repeat = (count: number, bytes: Bytes) => Buffer.alloc(count * bytes.length, join(bytes));
/** LEB128, which reads the same signed and unsigned. */
const number = (value: number): number[] =>
  value < 64 ? [value] : [(value & 0x7f) | 0x80, ...number(value >>> 7)];
export const constant = (value: number) => [0x41, ...number(value)];
export const sized = (bytes: Bytes) => join(number(bytes.length), bytes);
const list = (items: Bytes[]) => join(number(items.length), Buffer.concat(items.map((item) => join(item))));

export interface BinaryParts {
  /** What `call` does before it answers. Its `i32` locals start at 2. */
  code?: Bytes;
  locals?: number;
  /** Types and functions after the three exports' own, so from index 3. */
  types?: Bytes[];
  functions?: { type: number; code: Bytes }[];
  /** The items of further sections, by the section's id. */
  sections?: Record<number, Bytes[]>;
  response?: string;
}

export function binaryModule(parts: BinaryParts): Uint8Array {
  const { code = [], locals = 0, types = [], functions = [], sections = {} } = parts;
  const { response = JSON.stringify(description()) } = parts;
  const body = (count: number, ...steps: Bytes[]) => sized(join([1], number(count), [I32], ...steps, [END]));
  const textAt = (address: number, text: string) => {
    const length = Buffer.alloc(4);
    length.writeUInt32LE(text.length);
    return join([0], constant(address), [END], sized(join(length, Buffer.from(text))));
  };
  const exported = (name: string, kind: number, index: number) =>
    join(sized(Buffer.from(name)), [kind, index]);
  const own: Record<number, Bytes[]> = {
    1: [...[0, 1, 2].map((arity) => join([0x60], sized(repeat(arity, [I32])), [1, I32])), ...types],
    3: [[0], [1], [2], ...functions.map(({ type }) => number(type))],
    5: [[1, ...number(2048), ...number(2048)]],
    7: [exported('memory', 2, 0), ...['abi', 'alloc', 'call'].map((name, index) => exported(name, 0, index))],
    10: [
      body(0, constant(ABI_ADDRESS)),
      body(0, constant(REQUEST_ADDRESS)),
      body(locals, code, constant(RESPONSE_ADDRESS)),
      ...functions.map((func) => body(0, func.code)),
    ],
    11: [textAt(ABI_ADDRESS, KERNEL_ABI), textAt(RESPONSE_ADDRESS, response)],
  };
  const section = (id: number) => join([id], sized(list([...(own[id] ?? []), ...(sections[id] ?? [])])));
  return join(Buffer.from('0061736d01000000', 'hex'), ...[1, 3, 4, 5, 6, 7, 9, 10, 11].map(section));
}

/** The baseline compiler keeps the state of every local for every open loop. */
export const costlyToCompile = () =>
  binaryModule({ locals: 49_000, code: join(repeat(5000, [0x03, 0x40]), repeat(5000, [END])) });

/** Each call, of two bytes, leaves a thousand values on the validator's stack. */
export const costlyToValidate = () =>
  binaryModule({
    types: [join([0x60, 0], sized(repeat(1000, [I32])))],
    functions: [{ type: 3, code: [0x00] }],
    code: join(repeat(100_000, [0x10, 3]), [0x00]),
  });

/**
 * Quick to compile at first. Its last loop is hot and endless, and the optimizer, on a thread of its own, makes
 * a node for each local in each of the loops before it.
 */
export function costlyToOptimize(locals = 2000, loops = 2000) {
  const changes = Array.from({ length: locals }, (_, index) => [0x20, 1, 0x21, ...number(2 + index)]).flat();
  const nest = join(repeat(loops, [0x03, 0x40]), changes, repeat(loops, [0x20, 1, 0x45, 0x0d, 0, END]));
  return binaryModule({ locals, code: join(nest, [0x03, 0x40, 0x0c, 0, END]) });
}
