// The functions that the host calls, to hand in a request and get its response.
// The request lies at the foot of the heap, and all that is made to answer it lies above.
import { rewindArena } from './arena';
import { fail, faultOr } from './fault';
import { ABI, answer } from './operations';

const MAX_REQUEST_BYTES: u32 = 32 * 1024 * 1024;
const ABI_RESPONSE: usize = memory.data(4 + 64);

/** Writes a little-endian u32 length, then the text as UTF-8. */
function respondAt(address: usize, text: string): usize {
  store<u32>(address, String.UTF8.encodeUnsafe(changetype<usize>(text), text.length, address + 4));
  return address;
}

export function abi(): usize {
  return respondAt(ABI_RESPONSE, ABI);
}

export function alloc(length: u32): usize {
  return length > MAX_REQUEST_BYTES ? 0 : __heap_base;
}

export function call(address: usize, length: u32): usize {
  if (address !== __heap_base) return 0;
  rewindArena(address + min(length, MAX_REQUEST_BYTES));
  if (length > MAX_REQUEST_BYTES) fail('oversized', 'a request has at most 32 MiB');
  const response = faultOr(answer(address, address + length));
  return respondAt(heap.alloc(4 + String.UTF8.byteLength(response)), response);
}
