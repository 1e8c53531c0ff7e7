import fc from 'fast-check';
import { getPow } from 'nostr-tools/nip13';
import { getEventHash } from 'nostr-tools/pure';
import { describe, expect, it } from 'vitest';
import { mine } from '../../../publisher/publish/mine.js';
import { account, mine as mineNaively } from '../../support/events.js';

const alice = account('alice');
const event = {
  pubkey: alice.pubkey,
  created_at: 1_800_000_000,
  kind: 3417,
  tags: [['t', 'é']],
  content: '♞',
};

describe('mining', () => {
  it('finds the nonce that a naive search finds, whatever the text', async () => {
    const text = fc.oneof(fc.string({ unit: 'binary' }), fc.constant('"]],"nonce","'));
    await fc.assert(
      fc.asyncProperty(text, text, fc.nat(11), async (content, value, bits) => {
        const unsigned = { ...event, tags: [['t', value]], content };
        const { sig: _, ...expected } = mineNaively(alice, unsigned, bits);
        expect(await mine(unsigned, bits)).toEqual(expected);
      }),
      { seed: 13, numRuns: 60 },
    );
  });

  it('gives the same event on one thread and on several, and reports progress', async () => {
    const progress: number[] = [];
    const mined = await mine(event, 17, { threads: 3, onProgress: (hashes) => progress.push(hashes) });
    expect(mined).toEqual(await mine(event, 17, { threads: 1 }));
    expect(getPow(getEventHash(mined))).toBeGreaterThanOrEqual(17);
    expect(progress.at(-1)).toBeGreaterThan(Number(mined.tags.at(-1)?.[1]));
  });

  it('replaces an earlier nonce', async () => {
    expect(await mine({ ...event, tags: [['nonce', '7', '3'], ...event.tags] }, 8)).toEqual(
      await mine(event, 8),
    );
  });

  it.each([1, 2])('stops when aborted, on %i threads', async (threads) => {
    const stop = new AbortController();
    const onProgress = () => stop.abort(new Error('enough'));
    await expect(mine(event, 40, { threads, signal: stop.signal, onProgress })).rejects.toThrow('enough');
  });

  it.each([-1, 1.5, 41, Number.NaN])('refuses a target of %d', async (bits) => {
    await expect(mine(event, bits)).rejects.toMatchObject({ kind: 'usage' });
  });
});
