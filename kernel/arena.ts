// The allocator, in place of AssemblyScript's own, all of which need a start section.
// It hands out memory upwards, and takes all of it back before each request.
import { OBJECT, TOTAL_OVERHEAD } from 'rt/common';

const ALIGNMENT: usize = 16;

let top: usize = 0;

export function arenaTop(): usize {
  return top;
}

/** Frees everything from this address up. */
export function rewindArena(address: usize): void {
  top = address;
}

// @ts-expect-error: AssemblyScript has decorators on functions
@global
function __new(size: usize, id: u32): usize {
  const address = (top + TOTAL_OVERHEAD + ALIGNMENT - 1) & ~(ALIGNMENT - 1);
  // Traps when the memory is full.
  memory.fill(address, 0, size);
  top = address + size;
  const header = changetype<OBJECT>(address - TOTAL_OVERHEAD);
  header.rtId = id;
  header.rtSize = <u32>size;
  return address;
}

// @ts-expect-error
@global
function __renew(old: usize, size: usize): usize {
  const header = changetype<OBJECT>(old - TOTAL_OVERHEAD);
  const address = __new(size, header.rtId);
  memory.copy(address, old, min(size, <usize>header.rtSize));
  return address;
}

// @ts-expect-error
@global
function __alloc(size: usize): usize {
  return __new(size, 0);
}

// @ts-expect-error
@global
function __free(address: usize): void {}

// @ts-expect-error
@global
function __link(parent: usize, child: usize, expectMultiple: bool): void {}

// @ts-expect-error
@global
function __visit(address: usize, cookie: u32): void {}
