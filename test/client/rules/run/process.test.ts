import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { describe, expect, it, onTestFinished } from 'vitest';
import { openHost } from '../../../../client/rules/run/host.js';
import { KERNEL_ABI, MAX_REQUEST_BYTES } from '../../../../shared/module/abi.js';
import { MAX_RESPONSE_CONTAINERS } from '../../../../shared/module/instance.js';
import { MAX_MODULE_BYTES } from '../../../../shared/module/wasm-profile.js';
import { startProgram } from '../../../support/command.js';
import {
  binaryModule,
  constant,
  costlyToCompile,
  costlyToOptimize,
  costlyToValidate,
  END,
  join,
  sized,
} from '../../../support/costly-modules.js';
import { description, kernelModule, loopingModule } from '../../../support/modules.js';

const MIB = 1024 * 1024;
const AT_BOUND = { name: 'NoAnswer', reason: 'it was stopped at its memory bound of 384 MiB' };

async function hostOf(bytes: Uint8Array) {
  const host = await openHost(bytes, { timeoutMs: 100_000 });
  onTestFinished(() => host.close());
  return host;
}

/** The processes that this one starts from now on. */
function watchChildren() {
  const children = [];
  const note = (message) => children.push(message.process);
  subscribe('child_process', note);
  onTestFinished(() => void unsubscribe('child_process', note));
  return children;
}

function isRunning(pid: number) {
  try {
    process.kill(pid, 0);
    // An ended process stays listed, as a zombie, in a container where nothing collects orphans.
    return process.platform !== 'linux' || !readFileSync(`/proc/${pid}/stat`, 'utf8').includes(') Z ');
  } catch {
    return false;
  }
}

describe("a module's memory", () => {
  it.each([
    ['validated', costlyToValidate],
    ['optimized in the background', costlyToOptimize],
  ])('is bounded while it is %s', async (_, build) => {
    await expect(hostOf(build()).then((host) => host.describe())).rejects.toMatchObject(AT_BOUND);
  });

  it('is bounded while it is compiled, and the host stays usable', async () => {
    const host = await hostOf(costlyToCompile());
    await expect(host.describe()).rejects.toMatchObject(AT_BOUND);
    expect(await host.abi()).toBe(KERNEL_ABI);
  });

  it('has room for the largest module, all its pages and the largest request, again and again', async () => {
    const data = join([0], constant(8 * MIB), [END], sized(Buffer.alloc(MAX_MODULE_BYTES - 1000, 1)));
    const fill = [...constant(8 * MIB), ...constant(1), ...constant(120 * MIB), 0xfc, 11, 0];
    const host = await hostOf(
      binaryModule({ sections: { 11: [data] }, code: fill, response: '{"status":"ongoing"}' }),
    );
    const position = 'x'.repeat(MAX_REQUEST_BYTES - 100);
    for (let round = 0; round < 4; round++) {
      expect(await host.classify({ position })).toEqual({ status: 'ongoing' });
    }
  });

  it('does not spread to the caller through a response of countless arrays and objects', async () => {
    const describeWith = async (padding: unknown) => {
      const response = JSON.stringify(description({ parameters: { padding } }));
      return (await hostOf(binaryModule({ response }))).describe();
    };
    await expect(describeWith(['\\', ...Array(MAX_RESPONSE_CONTAINERS / 2).fill([{}])])).rejects.toThrow(
      'more than 100000 arrays and objects',
    );
    await expect(describeWith('"[{'.repeat(MAX_RESPONSE_CONTAINERS))).resolves.toMatchObject({
      game: 'tiny',
    });
  });
});

describe("a module's process", () => {
  it('is replaced if it ends between requests, and is gone once the host is closed', async () => {
    const children = watchChildren();
    const host = await hostOf(kernelModule());
    children[0].kill('SIGKILL');
    await once(children[0], 'close');
    await new Promise(setImmediate);
    expect(await host.abi()).toBe(KERNEL_ABI);
    await host.close();
    expect(children.map((child) => child.signalCode)).toEqual(['SIGKILL', 'SIGKILL']);
  });

  it('gives no answer at once if it is killed during a request', async () => {
    const children = watchChildren();
    const answer = (await hostOf(loopingModule())).describe();
    setImmediate(() => children[0].kill('SIGKILL'));
    await expect(answer).rejects.toMatchObject({ name: 'NoAnswer', reason: 'its process failed (SIGKILL)' });
  });

  it.each([
    ['as it starts', 'openHost(bytes); setImmediate(die);'],
    ['in an endless loop', '(await openHost(bytes)).describe(); setTimeout(die, 300);'],
  ])('ends when its parent is killed %s', async (_, steps) => {
    const script = `
      const { openHost } = await import('${new URL('../../../../dist/index.js', import.meta.url)}');
      const bytes = Buffer.from('${Buffer.from(loopingModule()).toString('hex')}', 'hex');
      let child;
      (await import('node:diagnostics_channel')).subscribe('child_process', (message) => (child = message.process));
      const die = () => process.stdout.write(String(child.pid), () => process.kill(process.pid, 'SIGKILL'));
      ${steps}`;
    const { stdout: pid } = await startProgram(process.execPath, ['--input-type=module', '-e', script])
      .finished;
    expect(pid).toMatch(/^\d+$/);
    await expect.poll(() => isRunning(Number(pid)), { timeout: 30_000 }).toBe(false);
  });
});
