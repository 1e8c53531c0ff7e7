// Reads or drops the body of a request, and gives up on a sender that stalls.

import type { IncomingMessage } from 'node:http';
import { MessageChannel } from 'node:worker_threads';
import type { HttpBindings } from '@hono/node-server';
import { HttpRefusal } from './refusal.js';

/** Less than this within the stall time is no progress, or a byte now and then would hold a place for ever. */
const MIN_PROGRESS_BYTES = 16 * 1024;
const LINGER_IDLE_MS = 2000;
const LINGER_MS = 30_000;

/**
 * V8 lets some 32 MiB of dead buffers pile up before it collects them. Transferring a buffer into a closed port
 * frees it at once; Node 20 has no plainer way.
 */
function chunkDisposer(): (chunk: Buffer) => void {
  const { port1 } = new MessageChannel();
  port1.close();
  return ({ buffer, length }) => {
    const ownsItsMemory = length > Buffer.poolSize && length === buffer.byteLength;
    if (ownsItsMemory) port1.postMessage(null, [buffer as ArrayBuffer]);
  };
}

/** Passes chunks on, and throws `stalled` if the source is too slow. Time spent by the consumer is not counted. */
export async function* withoutStalls<Chunk extends Uint8Array>(
  source: AsyncIterable<Chunk>,
  stallMs: number,
  stalled: () => Error,
): AsyncGenerator<Chunk> {
  const chunks = source[Symbol.asyncIterator]();
  let waitedMs = 0;
  let progressBytes = 0;
  try {
    for (;;) {
      const startMs = performance.now();
      let timer: NodeJS.Timeout | undefined;
      const next = await new Promise<IteratorResult<Chunk>>((resolve, reject) => {
        timer = setTimeout(() => reject(stalled()), Math.min(Math.max(stallMs - waitedMs, 1), 2 ** 31 - 1));
        chunks.next().then(resolve, reject);
      }).finally(() => clearTimeout(timer));
      if (next.done) return;
      waitedMs += performance.now() - startMs;
      progressBytes += next.value.length;
      if (progressBytes >= MIN_PROGRESS_BYTES) waitedMs = progressBytes = 0;
      yield next.value;
    }
  } finally {
    // Not awaited: a stalled source answers only when its pending read ends.
    chunks.return?.().catch(() => {});
  }
}

/** One chunk at a time as the parser made it, where the stream's own iterator would join and copy them. */
function chunksOf(incoming: IncomingMessage): AsyncIterable<Buffer> {
  let stopWaiting: (() => void) | undefined;
  const next = (): Promise<IteratorResult<Buffer>> =>
    new Promise((resolve, reject) => {
      const onData = (value: Buffer): void => {
        stopWaiting?.();
        resolve({ done: false, value });
      };
      const onOver = (): void => {
        stopWaiting?.();
        if (incoming.readableEnded) resolve({ done: true, value: undefined });
        else reject(new HttpRefusal(400, 'the connection ended before the body did'));
      };
      stopWaiting = () => incoming.pause().off('data', onData).off('end', onOver).off('close', onOver);
      if (incoming.readableEnded || incoming.destroyed) onOver();
      else incoming.on('data', onData).on('end', onOver).on('close', onOver).resume();
    });
  const leave = async (): Promise<IteratorResult<Buffer>> => {
    stopWaiting?.();
    return { done: true, value: undefined };
  };
  return { [Symbol.asyncIterator]: () => ({ next, return: leave }) };
}

/** The server listens for `checkContinue`, so that a refusal can come before the body does. This asks for it. */
export function askForBody({ incoming, outgoing }: HttpBindings): void {
  if (/100-continue/i.test(incoming.headers.expect ?? '') && incoming.httpVersion === '1.1')
    outgoing.writeContinue();
}

/** The body of a request. Each chunk is valid only until the next is asked for. */
export async function* requestBody(http: HttpBindings, stallMs: number): AsyncGenerator<Buffer> {
  askForBody(http);
  const dispose = chunkDisposer();
  const stalled = (): Error => new HttpRefusal(408, `the upload made no progress for ${stallMs / 1000} s`);
  for await (const chunk of withoutStalls(chunksOf(http.incoming), stallMs, stalled)) {
    yield chunk;
    dispose(chunk);
  }
}

/** Reads and drops the rest of a refused body, until it ends, stalls or has taken too long. */
export async function discardBody(incoming: IncomingMessage): Promise<void> {
  const dispose = chunkDisposer();
  const deadlineMs = performance.now() + LINGER_MS;
  try {
    for await (const chunk of withoutStalls(chunksOf(incoming), LINGER_IDLE_MS, () => new Error('stalled'))) {
      dispose(chunk);
      if (performance.now() > deadlineMs) return;
    }
  } catch {
    // The client has its answer, and nothing more is owed to it.
  }
}
