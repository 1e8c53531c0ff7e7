// LMDB maps its file and trusts it, so a page that goes bad under a running command raises a signal. JavaScript
// cannot run in a handler of such a signal, and a supervising process would stand between the operator and the
// server. So the handler is two system calls of machine code: write a line, and exit with 3.

import { createRequire } from 'node:module';
import { constants } from 'node:os';

/** A handler is followed by the length of its line, and then the line. */
const [LENGTH_AT, LINE_AT] = [60, 64];

const HANDLERS: Readonly<Record<string, readonly string[]>> = {
  'linux x64': [
    'b801000000', // mov eax, 1 (write)
    'bf02000000', // mov edi, 2 (stderr)
    '488d352f000000', // lea rsi, [LINE_AT]
    '8b1525000000', // mov edx, [LENGTH_AT]
    '0f05', // syscall
    'b8e7000000', // mov eax, 231 (exit_group)
    'bf03000000', // mov edi, 3
    '0f05', // syscall
  ],
  'linux arm64': [
    '080880d2', // mov x8, 64 (write)
    '400080d2', // mov x0, 2 (stderr)
    'c1010010', // adr x1, LINE_AT
    '82010018', // ldr w2, LENGTH_AT
    '010000d4', // svc 0
    'c80b80d2', // mov x8, 94 (exit_group)
    '600080d2', // mov x0, 3
    '010000d4', // svc 0
  ],
};

const FAULTS = ['SIGBUS', 'SIGSEGV', 'SIGABRT'] as const;
const [READ_WRITE, READ_EXECUTE, PRIVATE_ANONYMOUS] = [3, 5, 0x22];

/**
 * Where there is no handler for the platform, or no `koffi`, the signals keep their effect. Not for a process that
 * runs modules, since V8 turns their faults into traps by way of SIGSEGV.
 */
export function exitOnMemoryFault(lineFor: (signal: string) => string): void {
  const handler = HANDLERS[`${process.platform} ${process.arch}`];
  if (!handler) return;
  try {
    const libc = (createRequire(import.meta.url)('koffi') as typeof import('koffi')).load(null);
    const map = libc.func('intptr_t mmap(void *, size_t, int, int, int, long)');
    const copy = libc.func('intptr_t memcpy(intptr_t, const uint8_t *, size_t)');
    const protect = libc.func('int mprotect(intptr_t, size_t, int)');
    const install = libc.func('intptr_t signal(int, intptr_t)');
    for (const signal of FAULTS) {
      const bytes = Buffer.concat([Buffer.alloc(LINE_AT), Buffer.from(lineFor(signal))]);
      bytes.write(handler.join(''), 'hex');
      bytes.writeUInt32LE(bytes.length - LINE_AT, LENGTH_AT);
      const address: number | bigint = map(null, bytes.length, READ_WRITE, PRIVATE_ANONYMOUS, -1, 0);
      if (address === -1) return;
      copy(address, bytes, bytes.length);
      if (protect(address, bytes.length, READ_EXECUTE) === 0) install(constants.signals[signal], address);
    }
  } catch {
    // The package is optional.
  }
}
