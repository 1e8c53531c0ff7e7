import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { readExampleModule } from '../../../client/rules/example-game.js';
import { inspectProfile } from '../../../shared/module/wasm-profile.js';
import {
  assemble,
  importingModule,
  kernelModule,
  readSankiModule,
  startingModule,
} from '../../support/modules.js';

function breachOf(bytes: Uint8Array) {
  const report = inspectProfile(bytes);
  return 'breach' in report ? report.breach : undefined;
}

const withFields = (fields: string) => kernelModule({ fields });
const withMemory = (memory: string) => kernelModule({ memory });
const HEADER = [0, 0x61, 0x73, 0x6d, 1, 0, 0, 0];

describe('the profile', () => {
  it('is kept by the example game', async () => {
    expect(breachOf(await readExampleModule())).toBeUndefined();
  });

  it.skipIf(!process.env.SANKI_WASM)('is kept by the real Sanki module', () => {
    expect(breachOf(readSankiModule())).toBeUndefined();
  });

  it.each([
    ['mutable globals', '(global (export "g") (mut i64) (i64.const -9000000000000000000))'],
    ['sign extension', '(func (drop (i64.extend32_s (i64.const 1))))'],
    ['saturating conversion', '(func (drop (i64.trunc_sat_f64_u (f64.const 1))))'],
    ['multi-value', '(func (result i32 f32) (block (result i32 f32) (i32.const 1) (f32.const 2)))'],
    [
      'reference types',
      `(table $t 1 4 externref) (func
        (drop (table.grow $t (ref.null extern) (table.size $t)))
        (table.fill $t (i32.const 0) (table.get $t (i32.const 0)) (i32.const 1))
        (drop (ref.is_null (select (result externref) (ref.null extern) (ref.null extern) (i32.const 0)))))`,
    ],
    [
      'bulk memory',
      `(data $d "x") (func
        (memory.init $d (i32.const 0) (i32.const 0) (i32.const 1)) (data.drop $d)
        (memory.copy (i32.const 0) (i32.const 0) (i32.const 0))
        (memory.fill (i32.const 0) (i32.const 0) (memory.grow (memory.size))))`,
    ],
    [
      'every form of element segment',
      `(table $a 2 funcref) (table $b 2 funcref)
      (elem (i32.const 0) $f) (elem $passive func $f) (elem (table $b) (i32.const 0) func $f)
      (elem declare func $f) (elem (i32.const 0) funcref (ref.null func)) (elem funcref (ref.null func))
      (elem (table $b) (i32.const 0) funcref (ref.func $f) (ref.null func)) (elem declare funcref (ref.null func))
      (func $f (call_indirect $b (i32.const 0)) (elem.drop $passive)
        (table.init $b $passive (i32.const 0) (i32.const 0) (i32.const 0))
        (table.copy $a $b (i32.const 0) (i32.const 0) (i32.const 0)))`,
    ],
    [
      'immediates that look like forbidden opcodes',
      `(func (local f64) (drop (i32.load offset=253 (i32.const 253))) (drop (i64.const 0x12))
        (drop (f32.const nan:0xfdfd)) (local.set 0 (f64.const nan:0xfefefefe))
        (block (block (br_table 0 1 0 0 0 0 0 (i32.const 6)))))`,
    ],
  ])('allows %s', (_, fields) => {
    expect(breachOf(withFields(fields))).toBeUndefined();
  });

  it.each([
    ['imports env.now', importingModule()],
    ['imports \\u001b[2J.x', withFields('(import "\\1b[2J" "x" (global i32))')],
    ['has a start section', startingModule()],
    ['exports no memory named memory', withMemory('(memory (export "mem") 2048 2048)')],
    ['minimum 17 and maximum 2048 pages', withMemory('(memory (export "memory") 17 2048)')],
    ['minimum 2048 and maximum unlimited pages', withMemory('(memory (export "memory") 2048)')],
    ['exports no function named abi', assemble('(module (memory (export "memory") 2048 2048))')],
    [
      'exports alloc with another type than (i32) -> i32',
      assemble(`(module (memory (export "memory") 2048 2048) (func (export "abi") (result i32) unreachable)
        (func (export "alloc") (param i64) (result i32) unreachable))`),
    ],
    ['uses threads', withMemory('(memory (export "memory") 2048 2048 shared)')],
    ['uses threads', withFields('(func (drop (i32.atomic.load (i32.const 0))))')],
    ['uses SIMD', withFields('(func (drop (v128.const i32x4 0 0 0 0)))')],
    ['uses SIMD', withFields('(func (local v128))')],
    ['uses SIMD', withFields('(type (func (param v128)))')],
    ['uses SIMD', withFields('(func (drop (block (result v128) unreachable)))')],
    ['uses tail calls', withFields('(func $f (return_call $f))')],
    ['uses exception handling', withFields('(tag $e)')],
    ['uses exception handling', withFields('(func (try (do) (catch_all)))')],
    ['uses multiple memories', withFields('(memory 1)')],
    ['uses 64-bit addresses', withFields('(memory i64 1)')],
    ['uses extended constant', withFields('(global i32 (i32.add (i32.const 1) (i32.const 2)))')],
    ['it fails validation', kernelModule({ callBody: 'i64.const 1' })],
    ['is not WebAssembly', new Uint8Array()],
    ['is not WebAssembly', Buffer.from('(module)')],
    ['it is cut short', kernelModule().subarray(0, -1)],
    ['it is cut short', Uint8Array.from([...HEADER, 3, 5, 0xff, 0xff, 0xff, 0xff, 0x0f])],
    ['a number is too long', Uint8Array.from([...HEADER, 1, ...Array(9).fill(0x80)])],
    ['is larger than 64 MiB', Buffer.concat([Buffer.from(HEADER)], 64 * 1024 * 1024 + 1)],
  ])('says that a module %s', (reason, bytes) => {
    expect(breachOf(bytes)).toContain(reason);
  });

  it('never throws on damaged bytes, and passes only valid modules', () => {
    const intact = withFields(
      '(table 1 funcref) (elem (i32.const 0) $f) (func $f (loop (br_if 0 (i32.const 0))))',
    );
    const damage = fc.array(fc.tuple(fc.nat(intact.length - 1), fc.nat(255)), { minLength: 1, maxLength: 4 });
    const property = fc.property(damage, (changes) => {
      const bytes = intact.slice();
      for (const [offset, byte] of changes) bytes[offset] = byte;
      const reason = breachOf(bytes);
      return reason === undefined ? WebAssembly.validate(bytes) : /^the module [^\n]+$/.test(reason);
    });
    fc.assert(property, { seed: 7, numRuns: 5000 });
  });
});
