import { readdirSync } from 'node:fs';
import { getPriority } from 'node:os';
import { Worker } from 'node:worker_threads';
import { schnorr } from '@noble/curves/secp256k1.js';
import fc from 'fast-check';
import { getEventHash, verifyEvent } from 'nostr-tools/pure';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { CHECKS_BEFORE_THREADS, SignaturePool } from '../../../relay/signatures/pool.js';
import { loadVerifier, nativeVerifier, type SignatureEngine } from '../../../relay/signatures/verifier.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { account, sha256, sign } from '../../support/events.js';
import { describeWith } from '../../support/requirements.js';
import { BIP_340_VECTORS } from './bip-340-vectors.js';

const OFF_THE_CURVE = BIP_340_VECTORS[5]?.pubkey as string;
const intact = sign(account('alice'), { created_at: 1, content: 'intact' });

const hex = (bytes: number) =>
  fc.uint8Array({ minLength: bytes, maxLength: bytes }).map((value) => Buffer.from(value).toString('hex'));

function flipDigit(text: string, place: number) {
  const at = place % text.length;
  return text.slice(0, at) + (Number.parseInt(text.charAt(at), 16) ^ 1).toString(16) + text.slice(at + 1);
}

/** With a true id, so that nostr-tools too gets as far as the signature. */
const rehashed = (event: NostrEvent) => ({ ...event, id: getEventHash(event) });

const signed = fc
  .record({ name: fc.string(), content: fc.string({ unit: 'grapheme' }), created_at: fc.nat() })
  .map(({ name, ...template }) => sign(account(name), template));

const events = fc.oneof(
  { arbitrary: signed, weight: 3 },
  fc.tuple(signed, fc.nat()).map(([event, place]) => ({ ...event, sig: flipDigit(event.sig, place) })),
  fc.tuple(signed, hex(64)).map(([event, sig]) => ({ ...event, sig })),
  fc.tuple(signed, hex(32)).map(([event, pubkey]) => rehashed({ ...event, pubkey })),
  signed.map((event) => rehashed({ ...event, content: `${event.content}!` })),
  fc
    .tuple(signed, fc.constantFrom('id', 'pubkey', 'sig'))
    .map(([event, field]) => ({ ...event, [field]: '' })),
);
const sample = fc.sample(events, { seed: 340, numRuns: 160 });
// A copy, since nostr-tools notes its verdict on the event.
const verdicts = sample.map((event) => verifyEvent({ ...event }));

/** Until a thread has started, checks are made on the spot. */
async function warmPool(allowNative = true) {
  const pool = new SignaturePool(allowNative);
  onTestFinished(() => pool.close());
  const sent = vi.spyOn(Worker.prototype, 'postMessage');
  onTestFinished(() => sent.mockRestore());
  while (!sent.mock.calls.some(([claims]) => claims.length > 0))
    await Promise.all(Array.from({ length: 8 }, () => pool.check(intact)));
  sent.mockClear();
  return { pool, sent };
}

function engineSuite(engine: SignatureEngine) {
  /** The verdicts on the main thread and those of the workers, which must agree. */
  async function judge(given: NostrEvent[]) {
    const { pool } = await warmPool(engine === 'libsecp256k1');
    expect(pool.engine).toBe(engine);
    const inThreads = await Promise.all(given.map((event) => pool.check(event)));
    expect(given.map((event) => pool.checkNow(event))).toEqual(inThreads);
    return inThreads;
  }

  it('gives the verdicts of BIP-340', async () => {
    const given = BIP_340_VECTORS.map(({ id, pubkey, sig }) => ({ ...intact, id, pubkey, sig }));
    expect(await judge(given)).toEqual(BIP_340_VECTORS.map(({ isValid }) => isValid));
  });

  it('makes the signatures that another library makes, and refuses a secret that is no key', () => {
    const { signSchnorr } = loadVerifier(engine === 'libsecp256k1');
    for (const [id, secret] of fc.sample(fc.tuple(hex(32), hex(32)), { seed: 340, numRuns: 20 })) {
      const [message, key] = [Buffer.from(id, 'hex'), Buffer.from(sha256(secret), 'hex')];
      expect(signSchnorr(message, key)).toEqual(schnorr.sign(message, key, new Uint8Array(32)));
    }
    expect(() => signSchnorr(new Uint8Array(32), new Uint8Array(32))).toThrow();
  });

  it("leaves its host process's priority alone, and its threads have the same", async () => {
    const before = getPriority(process.pid);
    await judge(Array(8).fill(intact));
    expect(getPriority(process.pid)).toBe(before);
    // Only Linux gives a thread a priority of its own. One may end meanwhile.
    for (const thread of process.platform === 'linux' ? readdirSync('/proc/self/task') : [])
      expect(
        await Promise.resolve(Number(thread))
          .then(getPriority)
          .catch(() => before),
      ).toBe(before);
  });

  it('agrees with nostr-tools on random events, intact and spoiled', async () => {
    expect(verdicts.filter(Boolean).length).toBeGreaterThan(40);
    expect(verdicts.filter((isValid) => !isValid).length).toBeGreaterThan(40);
    expect(await judge(sample)).toEqual(verdicts);
  });

  it('refuses a malformed field right after the intact event, and takes the intact one again', async () => {
    const spoiled = (['id', 'pubkey', 'sig'] as const).flatMap((field) => {
      const value = intact[field];
      const faults = [
        '',
        value.slice(0, -2),
        `${value}00`,
        `${value.slice(0, -2)}zz`,
        '0'.repeat(value.length),
      ];
      return faults.map((fault) => ({ ...intact, [field]: fault }));
    });
    const given = [intact, ...spoiled.flatMap((event) => [event, intact])];
    expect(await judge(given)).toEqual(given.map((event) => event === intact));
  });

  it.each([
    ['keys off the curve', { pubkey: OFF_THE_CURVE }],
    ['keys beyond the field', { pubkey: 'f'.repeat(64) }],
    ['signatures beyond the field', { sig: 'f'.repeat(128) }],
  ])('still works after thousands of %s', async (_, fault) => {
    const given = [...Array(6000).fill({ ...intact, ...fault }), ...Array(200).fill(intact)];
    expect(await judge(given)).toEqual(given.map((event) => event === intact));
  });
}

describeWith('libsecp256k1', nativeVerifier(), 'native signatures', () => engineSuite('libsecp256k1'));
describe('WebAssembly signatures', () => engineSuite('WebAssembly'));

it('lets a second address past the checks of a thousand connections from one', async () => {
  const { pool, sent } = await warmPool();
  const move = sign(account('player'));
  const crowd = Array.from({ length: 1000 }, () => pool.check(intact, { address: 'crowd' }));
  expect(await pool.check(move, { address: 'player' })).toBe(true);
  await Promise.all(crowd);
  // Which thread finishes first is chance, so this looks at the first batch that is handed out.
  expect(Buffer.from(sent.mock.calls.find(([claims]) => claims.length > 0)?.[0]).toString('hex')).toContain(
    move.id,
  );
});

it('starts no thread for its first few checks', async () => {
  const pool = new SignaturePool();
  onTestFinished(() => pool.close());
  const sent = vi.spyOn(Worker.prototype, 'postMessage');
  onTestFinished(() => sent.mockRestore());
  const given = [{ ...intact, sig: '0'.repeat(128) }, ...Array(CHECKS_BEFORE_THREADS - 1).fill(intact)];
  expect(await Promise.all(given.map((event) => pool.check(event)))).toEqual(
    given.map((event) => event === intact),
  );
  expect(sent).not.toHaveBeenCalled();
  await Promise.all(given.map((event) => pool.check(event)));
  expect(sent).toHaveBeenCalled();
});

it('lets no check wait for a thread that has yet to start', async () => {
  const pool = new SignaturePool();
  onTestFinished(() => pool.close());
  const unheard = vi.spyOn(Worker.prototype, 'postMessage').mockImplementation(() => {});
  onTestFinished(() => unheard.mockRestore());
  expect(await Promise.all(sample.map((event) => pool.check(event)))).toEqual(verdicts);
  expect(unheard).toHaveBeenCalledOnce();
});

it('lets its threads end by themselves, also while they start', async () => {
  const stopped = vi.spyOn(Worker.prototype, 'terminate');
  onTestFinished(() => stopped.mockRestore());
  const sent = vi.spyOn(Worker.prototype, 'postMessage');
  onTestFinished(() => sent.mockRestore());
  const pool = new SignaturePool();
  await Promise.all(sample.map((event) => pool.check(event)));
  await pool.close();
  expect(sent.mock.contexts.map(({ threadId }) => threadId)).toContain(-1);
  expect(stopped).not.toHaveBeenCalled();
});
