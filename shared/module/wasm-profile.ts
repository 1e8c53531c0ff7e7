// Checks, without running it, that a module keeps the profile: its features, memory and exports.

import { printable } from '../printable.js';
import { KERNEL_MEMORY_PAGES } from './abi.js';
import { walkConstant, walkFunctionBody } from './wasm-instructions.js';
import { malformed, outsideProfile, ProfileBreach, WasmReader } from './wasm-reader.js';

/** Sashité's clients fetch no more than this. */
export const MAX_MODULE_BYTES = 64 * 1024 * 1024;
/** What engines accept of types, functions, tables or exports (the JavaScript API's limits). */
const MAX_DEFINITIONS = 1_000_000;
const MAX_PARAMETERS = 1000;

const HEADER: readonly number[] = [0x00, 0x61, 0x73, 0x6d, 0x01, 0x00, 0x00, 0x00];
const FUNCTION_TYPE = 0x60;
const I32 = 0x7f;
const EXPORTED_FUNCTION = 0;
const EXPORTED_MEMORY = 2;

/** By name, the number of i32 parameters. Each returns one i32. */
const REQUIRED_FUNCTIONS: ReadonlyMap<string, number> = new Map([
  ['abi', 0],
  ['alloc', 1],
  ['call', 2],
]);

interface Limits {
  min: number;
  max?: number;
}

interface Outline {
  /** By type, the number of parameters if all are i32 and so is the one result. */
  arities: (number | undefined)[];
  functionTypes: number[];
  memory?: Limits;
  tables: Limits[];
  growsTable: boolean;
  exports: Map<string, { kind: number; index: number }>;
}

function readList<T>(section: WasmReader, max: number, readItem: () => T): T[] {
  const items: T[] = [];
  section.each((index) => {
    if (index >= max) throw malformed(`a list has more than ${max} items`);
    items.push(readItem());
  });
  return items;
}

function readArity(section: WasmReader): number | undefined {
  if (section.byte() !== FUNCTION_TYPE) throw outsideProfile('garbage collection');
  const parameters = readList(section, MAX_PARAMETERS, () => section.valueType());
  const results = readList(section, MAX_PARAMETERS, () => section.valueType());
  const allI32 = results.length === 1 && [...parameters, ...results].every((type) => type === I32);
  return allI32 ? parameters.length : undefined;
}

function readLimits(section: WasmReader): Limits {
  const flags = section.byte();
  if (flags & 2) throw outsideProfile('threads');
  if (flags & 4) throw outsideProfile('64-bit addresses');
  if (flags > 1) throw outsideProfile('custom page sizes');
  return { min: section.number(), max: flags === 1 ? section.number() : undefined };
}

function walkElementSegment(section: WasmReader): void {
  const flags = section.number();
  const isActive = (flags & 1) === 0;
  const holdsExpressions = (flags & 4) !== 0;
  if (isActive && flags & 2) section.number();
  if (isActive) walkConstant(section);
  if (flags & 3 && holdsExpressions) section.valueType();
  else if (flags & 3) section.byte();
  section.each(() => (holdsExpressions ? walkConstant(section) : section.number()));
}

function walkDataSegment(section: WasmReader): void {
  const flags = section.number();
  if (flags === 2) section.number();
  if (flags !== 1) walkConstant(section);
  section.sized();
}

/** By section id. */
const SECTIONS: Readonly<Record<number, (section: WasmReader, outline: Outline) => unknown>> = {
  0: (custom) => custom.sized(),
  1: (types, outline) => {
    outline.arities = readList(types, MAX_DEFINITIONS, () => readArity(types));
  },
  2: (imports) =>
    imports.each(() => {
      const name = printable(`${imports.name()}.${imports.name()}`, 80);
      throw new ProfileBreach(`imports ${name}, and may import nothing`);
    }),
  3: (functions, outline) => {
    outline.functionTypes = readList(functions, MAX_DEFINITIONS, () => functions.number());
  },
  4: (tables, outline) => {
    outline.tables = readList(tables, MAX_DEFINITIONS, () => {
      tables.valueType();
      return readLimits(tables);
    });
  },
  5: (memories, outline) =>
    memories.each((index) => {
      if (index > 0) throw outsideProfile('multiple memories');
      outline.memory = readLimits(memories);
    }),
  6: (globals) =>
    globals.each(() => {
      globals.valueType();
      globals.byte();
      walkConstant(globals);
    }),
  7: (exports, outline) =>
    exports.each((count) => {
      if (count >= MAX_DEFINITIONS) throw malformed(`it has more than ${MAX_DEFINITIONS} exports`);
      outline.exports.set(exports.name(), { kind: exports.byte(), index: exports.number() });
    }),
  8: () => {
    throw new ProfileBreach('has a start section, and may run nothing on loading');
  },
  9: (elements) => elements.each(() => walkElementSegment(elements)),
  10: (code, outline) =>
    code.each(() => {
      if (walkFunctionBody(new WasmReader(code.sized())).growsTable) outline.growsTable = true;
    }),
  11: (data) => data.each(() => walkDataSegment(data)),
  12: (dataCount) => dataCount.number(),
  13: () => {
    throw outsideProfile('exception handling');
  },
};

/** Whether the bytes begin as every binary module does, of whatever version. */
export function hasWasmMagic(bytes: Uint8Array): boolean {
  return HEADER.slice(0, 4).every((byte, index) => bytes[index] === byte);
}

function outlineOf(bytes: Uint8Array): Outline {
  if (!HEADER.every((byte, index) => bytes[index] === byte)) {
    throw new ProfileBreach('is not WebAssembly: it lacks the header of a binary module');
  }
  if (bytes.length > MAX_MODULE_BYTES) throw new ProfileBreach('is larger than 64 MiB');
  const outline: Outline = {
    arities: [],
    functionTypes: [],
    tables: [],
    growsTable: false,
    exports: new Map(),
  };
  const module = new WasmReader(bytes.subarray(HEADER.length));
  const seen = new Set<number>();
  while (!module.done) {
    const id = module.byte();
    const walk = SECTIONS[id];
    if (!walk) throw malformed(`${id} is no section id`);
    if (id !== 0 && seen.has(id)) throw malformed(`section ${id} occurs twice`);
    seen.add(id);
    walk(new WasmReader(module.sized()), outline);
  }
  return outline;
}

function checkInterface({ memory, exports, arities, functionTypes }: Outline): void {
  if (!memory || exports.get('memory')?.kind !== EXPORTED_MEMORY) {
    throw new ProfileBreach('exports no memory named memory');
  }
  if (memory.min !== KERNEL_MEMORY_PAGES || memory.max !== KERNEL_MEMORY_PAGES) {
    throw new ProfileBreach(
      `has a memory of minimum ${memory.min} and maximum ${memory.max ?? 'unlimited'} pages, ` +
        `and both must be ${KERNEL_MEMORY_PAGES}`,
    );
  }
  for (const [name, arity] of REQUIRED_FUNCTIONS) {
    const exported = exports.get(name);
    if (exported?.kind !== EXPORTED_FUNCTION) throw new ProfileBreach(`exports no function named ${name}`);
    if (arities[functionTypes[exported.index] ?? -1] !== arity) {
      const signature = `(${Array(arity).fill('i32').join(', ')}) -> i32`;
      throw new ProfileBreach(`exports ${name} with another type than ${signature}`);
    }
  }
}

/** The engine's limit for one table. */
const MAX_TABLE_ENTRIES = 10_000_000;

export type ProfileReport = { breach: string } | { maxTableEntries: number };

/**
 * Why a module breaks the profile of `KERNEL_ABI`, as a sentence that starts "the module", or else how many
 * entries its tables can ever hold. Takes any bytes, runs none of them, and walks them once.
 */
export function inspectProfile(bytes: Uint8Array): ProfileReport {
  try {
    const outline = outlineOf(bytes);
    checkInterface(outline);
    // Engines accept more features each year, so ours only judges what the walk has let through.
    if (!WebAssembly.validate(bytes as Uint8Array<ArrayBuffer>)) throw malformed('it fails validation');
    const sizes = outline.tables.map(({ min, max }) =>
      outline.growsTable ? (max ?? MAX_TABLE_ENTRIES) : min,
    );
    return { maxTableEntries: sizes.reduce((sum, size) => sum + size, 0) };
  } catch (error) {
    if (error instanceof ProfileBreach) return { breach: `the module ${error.message}` };
    throw error;
  }
}
