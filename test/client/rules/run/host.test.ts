import { describe, expect, it, onTestFinished } from 'vitest';
import { readExampleModule } from '../../../../client/rules/example-game.js';
import { ModuleError, NoAnswer, openHost } from '../../../../client/rules/run/host.js';
import { KERNEL_ABI, MAX_REQUEST_BYTES } from '../../../../shared/module/abi.js';
import { startProgram } from '../../../support/command.js';
import {
  description,
  importingModule,
  kernelModule,
  LOOP,
  loopingModule,
  type ModuleParts,
  RESPONSE_ADDRESS,
} from '../../../support/modules.js';

const MEMORY_END = 2048 * 65_536;

async function hostOf(bytes: Uint8Array, timeoutMs?: number) {
  const host = await openHost(bytes, { timeoutMs });
  onTestFinished(() => host.close());
  return host;
}

const noAnswer = (reason: string) => ({
  name: 'NoAnswer',
  kind: 'unavailable',
  reason: expect.stringContaining(reason),
});
const lengthAt = (address: number, length: number) =>
  `(i32.store (i32.const ${address}) (i32.const ${length})) i32.const ${address}`;

describe('the host', () => {
  it('gives each of many requests at once its own answer', async () => {
    const host = await hostOf(kernelModule());
    const answers = await Promise.all([host.abi(), host.describe(), host.abi()]);
    expect(answers).toEqual([KERNEL_ABI, description(), KERNEL_ABI]);
  });

  it('makes a raw call with an object or with text', async () => {
    const host = await hostOf(await readExampleModule());
    const position = '.../.../...';
    expect(await host.call({ op: 'classify', position })).toEqual({ status: 'ongoing' });
    expect(await host.call(`{ "op": "classify", "position": "${position}" }`)).toBe('{"status":"ongoing"}');
    await expect(host.call({ op: 'ggn' })).rejects.toMatchObject({ code: 'unsupported_op' });
    expect(JSON.parse(await host.call('{')).error.code).toBe('malformed');
  });

  it("passes on the module's own error, fit for a terminal", async () => {
    const host = await hostOf(
      kernelModule({ response: { error: { code: 'illegal', message: 'no\u001b[2J' } } }),
    );
    const error = await host.apply({ position: '', move: '' }).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(ModuleError);
    expect(error).toMatchObject({ code: 'illegal', message: expect.stringContaining('no\\u001b[2J') });
  });

  it.each<[string, ModuleParts]>([
    ['it trapped in call', { callBody: 'unreachable' }],
    ['it trapped in call', { fields: '(func $f (call $f))', callBody: '(call $f) unreachable' }],
    ['it trapped in alloc', { allocBody: '(i32.div_u (i32.const 1) (i32.const 0))' }],
    ['alloc returned address 0', { allocBody: 'i32.const 0' }],
    ['call returned address 0', { callBody: 'i32.const 0' }],
    ['alloc returned a buffer outside', { allocBody: `i32.const ${MEMORY_END - 1}` }],
    ['call returned a buffer outside', { callBody: 'i32.const -1' }],
    ['call returned a buffer outside', { callBody: lengthAt(MEMORY_END - 4, 1) }],
    ['call returned 4194305 bytes', { callBody: lengthAt(8, 4 * 1024 * 1024 + 1) }],
    ['not UTF-8', { response: Uint8Array.of(0x22, 0xff, 0x22) }],
    ['is not JSON', { response: Buffer.from('{') }],
    ['has the wrong shape: max_step cannot be "300"', { response: description({ max_step: '300' }) }],
    ['has the wrong shape: game is missing', { response: description({ game: undefined }) }],
    [
      'has the wrong shape: positions.a/b cannot be 1',
      { response: description({ positions: { 'a/b': 1 } }) },
    ],
    ['has the wrong shape', { response: { error: 'no' } }],
  ])('has no answer when %s', async (reason, parts) => {
    const host = await hostOf(kernelModule(parts));
    await expect(host.describe()).rejects.toMatchObject(noAnswer(reason));
  });

  const win = { result: { first: 100, second: 0 }, status: 'line' };
  it.each([
    ['scores that do not sum to 100', { verdict: { ...win, result: { first: 100, second: 100 } } }],
    ['a status that is no word', { verdict: { ...win, status: '<b>' } }],
    ['two answers at once', { verdict: win, no_verdict: 'pending' }],
  ])('takes no verdict with %s', async (_, response) => {
    const host = await hostOf(kernelModule({ response }));
    await expect(host.verdictAt({} as never)).rejects.toMatchObject(noAnswer('wrong shape'));
  });

  it('stops a module that loops', async () => {
    const host = await hostOf(loopingModule(), 50);
    await expect(host.describe()).rejects.toMatchObject(noAnswer('stopped after 50 ms'));
  });

  it('waits as long as it takes when the timeout is infinite', async () => {
    const count =
      '(loop $l (br_if $l (i32.ne (local.tee 1 (i32.add (local.get 1) (i32.const 1))) (i32.const 99999999))))';
    const host = await hostOf(kernelModule({ callBody: `${count} i32.const ${RESPONSE_ADDRESS}` }), Infinity);
    expect(await host.describe()).toEqual(description());
  });

  it('answers from a new instance after a trap', async () => {
    // A long request spoils the instance and traps; a spoiled instance returns address 0.
    const host = await hostOf(
      kernelModule({
        fields: `(global $address (mut i32) (i32.const ${RESPONSE_ADDRESS}))`,
        callBody: `(if (i32.gt_u (local.get 1) (i32.const 20))
          (then (global.set $address (i32.const 0)) unreachable)) global.get $address`,
      }),
    );
    await expect(host.classify({ position: 'long enough' })).rejects.toThrow(NoAnswer);
    expect(await host.describe()).toEqual(description());
  });

  it('sends no request above the limit', async () => {
    const host = await hostOf(kernelModule());
    const position = 'x'.repeat(MAX_REQUEST_BYTES);
    await expect(host.classify({ position })).rejects.toMatchObject(noAnswer('the request has'));
  });

  it.each([
    ['imports env.now', importingModule()],
    ['its tables can pass', kernelModule({ fields: '(table 600000 funcref) (table 600000 funcref)' })],
    [
      'its tables can pass',
      kernelModule({
        fields: '(table 1 funcref) (func (drop (table.grow 0 (ref.null func) (i32.const 9))))',
      }),
    ],
    ['could not be loaded', kernelModule({ fields: '(data (i32.const -2) "beyond")' })],
  ])('does not open when the module %s', async (reason, bytes) => {
    await expect(openHost(bytes)).rejects.toMatchObject(noAnswer(reason));
  });

  it('ends running and waiting requests when it is closed', async () => {
    const host = await hostOf(kernelModule({ abiBody: LOOP }), 600_000);
    const requests = Promise.allSettled([host.abi(), host.describe()]);
    await new Promise(setImmediate);
    await host.close();
    expect(await requests).toMatchObject(Array(2).fill({ reason: noAnswer('closed') }));
  });

  it('does not keep a process alive while idle, nor let it end during a request', async () => {
    const script = `
      const { openHost } = await import('${new URL('../../../../dist/index.js', import.meta.url)}');
      const bytes = Buffer.from('${Buffer.from(loopingModule()).toString('hex')}', 'hex');
      await (await openHost(bytes, { timeoutMs: 20 })).describe().catch((error) => console.log(error.name));
      console.log(await (await openHost(bytes)).abi());`;
    const { finished } = startProgram(process.execPath, ['--input-type=module', '-e', script]);
    expect(await finished).toMatchObject({ code: 0, stdout: `NoAnswer\n${KERNEL_ABI}\n` });
  });
});
