import { getEventListeners, once } from 'node:events';
import { expect, it } from 'vitest';
import { linkedAbort } from '../../shared/linked-abort.js';

it('fires with its parent, whether that fires before or after, and keeps the reason', () => {
  const parent = new AbortController();
  const early = linkedAbort(parent.signal);
  expect(early.signal.aborted).toBe(false);
  parent.abort('enough');
  expect([early.signal.reason, linkedAbort(parent.signal).signal.reason]).toEqual(['enough', 'enough']);
});

it('fires after its time with the given error, and leaves its parent alone', async () => {
  const [parent, late] = [new AbortController(), new Error('late')];
  const { signal } = linkedAbort(parent.signal, 1, late);
  await once(signal, 'abort');
  expect(signal.reason).toBe(late);
  expect(parent.signal.aborted).toBe(false);
});

it('holds on to nothing once it is released', async () => {
  const parent = new AbortController();
  const { signal, release } = linkedAbort(parent.signal, 1);
  release();
  expect(getEventListeners(parent.signal, 'abort')).toEqual([]);
  await once(linkedAbort(undefined, 2).signal, 'abort');
  expect(signal.aborted).toBe(false);
});
