// Walks a module's code for features outside the profile. Opcodes: WebAssembly Core 2.0, section 5.4.

import { malformed, outsideProfile, type WasmReader } from './wasm-reader.js';

const END = 0x0b;
const EMPTY_BLOCK = 0x40;
const PREFIX_MISC = 0xfc;
const TABLE_GROW = 15;

const LATER_FEATURES: readonly [feature: string, opcodes: number[]][] = [
  ['exception handling', [0x06, 0x07, 0x08, 0x09, 0x0a, 0x18, 0x19, 0x1f]],
  ['tail calls', [0x12, 0x13]],
  ['typed references', [0x14, 0x15, 0xd4, 0xd5, 0xd6]],
  ['garbage collection', [0xd3, 0xfb]],
  ['SIMD', [0xfd]],
  ['threads', [0xfe]],
];

const WITHOUT_IMMEDIATE: ReadonlySet<number> = new Set([0x00, 0x01, 0x05, END, 0x0f, 0x1a, 0x1b, 0xd1]);
/** Branches, `call`, variables, table access, `i32.const` and `ref.func`. */
const WITH_ONE_NUMBER: ReadonlySet<number> = new Set([
  0x0c, 0x0d, 0x10, 0x20, 0x21, 0x22, 0x23, 0x24, 0x25, 0x26, 0x41, 0xd2,
]);
/** The four `const`, `ref.null` and `ref.func`. `global.get` is constant only for an import. */
const CONSTANTS: ReadonlySet<number> = new Set([0x41, 0x42, 0x43, 0x44, 0xd0, 0xd2]);

function skipMemoryIndex(code: WasmReader): void {
  if (code.byte() !== 0) throw outsideProfile('multiple memories');
}

function skipBlockType(code: WasmReader): void {
  const first = code.peek();
  if (first === EMPTY_BLOCK) code.byte();
  else if (first > EMPTY_BLOCK && first < 0x80) code.valueType();
  else code.number();
}

function skipMemoryArgument(code: WasmReader): void {
  // From 64 up, the alignment announces a memory index.
  if (code.number() >= 64) throw outsideProfile('multiple memories');
  code.number();
}

function skipImmediates(code: WasmReader, opcode: number): void {
  const isNumeric = opcode >= 0x45 && opcode <= 0xc4;
  if (isNumeric || WITHOUT_IMMEDIATE.has(opcode)) return;
  if (WITH_ONE_NUMBER.has(opcode)) code.number();
  else if (opcode >= 0x28 && opcode <= 0x3e) skipMemoryArgument(code);
  else if (opcode >= 0x02 && opcode <= 0x04) skipBlockType(code);
  else skipRareImmediates(code, opcode);
}

function skipRareImmediates(code: WasmReader, opcode: number): void {
  switch (opcode) {
    case 0x0e: // br_table
      code.each(() => code.number());
      code.number();
      break;
    case 0x11: // call_indirect
      code.number();
      code.number();
      break;
    case 0x1c: // typed select
      code.each(() => code.valueType());
      break;
    case 0x3f: // memory.size
    case 0x40: // memory.grow
      skipMemoryIndex(code);
      break;
    case 0x42: // i64.const
      code.number(10);
      break;
    case 0x43: // f32.const
      code.take(4);
      break;
    case 0x44: // f64.const
      code.take(8);
      break;
    case 0xd0: // ref.null
      code.valueType();
      break;
    default: {
      const feature = LATER_FEATURES.find(([, opcodes]) => opcodes.includes(opcode))?.[0];
      throw feature ? outsideProfile(feature) : malformed(`0x${opcode.toString(16)} is no instruction`);
    }
  }
}

/** After the prefix come eight saturating conversions, then bulk memory and tables. */
const MISC_IMMEDIATES: readonly (readonly ('index' | 'memory')[])[] = [
  ...Array.from({ length: 8 }, () => []),
  ['index', 'memory'], // memory.init
  ['index'], // data.drop
  ['memory', 'memory'], // memory.copy
  ['memory'], // memory.fill
  ['index', 'index'], // table.init
  ['index'], // elem.drop
  ['index', 'index'], // table.copy
  ['index'], // table.grow
  ['index'], // table.size
  ['index'], // table.fill
];

function skipMiscImmediates(code: WasmReader, operation: number): void {
  const immediates = MISC_IMMEDIATES[operation];
  if (!immediates) throw outsideProfile(`the instruction 0xfc ${operation}`);
  for (const immediate of immediates) {
    if (immediate === 'memory') skipMemoryIndex(code);
    else code.number();
  }
}

/** Throws at the first type or instruction of a function that is outside the profile. `afterMisc` follows each 0xfc one. */
export function walkFunctionBody(
  code: WasmReader,
  afterMisc?: (operation: number) => void,
): { growsTable: boolean } {
  code.each(() => {
    code.number();
    code.valueType();
  });
  let growsTable = false;
  while (!code.done) {
    const opcode = code.byte();
    if (opcode === PREFIX_MISC) {
      const operation = code.number();
      growsTable ||= operation === TABLE_GROW;
      skipMiscImmediates(code, operation);
      afterMisc?.(operation);
    } else {
      skipImmediates(code, opcode);
    }
  }
  return { growsTable };
}

export function walkConstant(code: WasmReader): void {
  const opcode = code.byte();
  if (!CONSTANTS.has(opcode)) throw outsideProfile('extended constant expressions');
  skipImmediates(code, opcode);
  if (code.byte() !== END) throw outsideProfile('extended constant expressions');
}
