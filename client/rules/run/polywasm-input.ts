// The form in which `polywasm` is given a module that V8 has validated.

import { walkFunctionBody } from '../../../shared/module/wasm-instructions.js';
import { WasmReader } from '../../../shared/module/wasm-reader.js';

const HEADER_BYTES = 8;
const CUSTOM_SECTION = 0;
const CODE_SECTION = 10;
const DROP = Uint8Array.of(0x1a);
/** memory.init, memory.copy, memory.fill, table.init and table.copy. */
const LEAVE_A_VALUE: readonly number[] = [8, 10, 11, 12, 14];

function leb128(value: number): number[] {
  return value < 128 ? [value] : [(value % 128) + 128, ...leb128(Math.floor(value / 128))];
}

function sized(parts: readonly Uint8Array[]): Uint8Array {
  const bytes = Buffer.concat(parts);
  return Buffer.concat([Uint8Array.from(leb128(bytes.length)), bytes]);
}

/**
 * `polywasm` 0.2.0 counts one value too many on the stack after five instructions, and then computes wrongly with
 * what lies below. A `drop`, for which it writes no code, corrects its count. This is why its version is pinned.
 */
function withDrops(body: Uint8Array): Uint8Array {
  const code = new WasmReader(body);
  const parts: Uint8Array[] = [];
  let copied = 0;
  walkFunctionBody(code, (operation) => {
    if (!LEAVE_A_VALUE.includes(operation)) return;
    parts.push(body.subarray(copied, code.position), DROP);
    copied = code.position;
  });
  return sized([...parts, body.subarray(copied)]);
}

function codeSection(section: WasmReader): Uint8Array[] {
  const bodies: Uint8Array[] = [];
  section.each(() => bodies.push(withDrops(section.sized())));
  return [Uint8Array.from(leb128(bodies.length)), ...bodies];
}

/** Custom sections are left out: nothing validates them, and theirs is the only text that would reach the JavaScript. */
export function forPolywasm(bytes: Uint8Array): Uint8Array {
  const reader = new WasmReader(bytes);
  const parts = [reader.take(HEADER_BYTES)];
  while (!reader.done) {
    const id = reader.byte();
    const section = reader.sized();
    if (id === CUSTOM_SECTION) continue;
    parts.push(
      Uint8Array.of(id),
      sized(id === CODE_SECTION ? codeSection(new WasmReader(section)) : [section]),
    );
  }
  return new Uint8Array(Buffer.concat(parts));
}
