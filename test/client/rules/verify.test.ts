import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { neventEncode, npubEncode } from 'nostr-tools/nip19';
import { describe, expect, it } from 'vitest';
import { writeCachedEvent } from '../../../client/rules/cache.js';
import type { VerifyOptions, VerifyResult } from '../../../client/rules/check.js';
import { verify } from '../../../client/rules/verify.js';
import { costlyToCompile, costlyToValidate } from '../../support/costly-modules.js';
import { account, mine, ruleSystem, ruleSystemTags, sha256, sign } from '../../support/events.js';
import { deadServer, servingServer, silentServer } from '../../support/mock-http.js';
import { mockRelay } from '../../support/mock-relay.js';
import {
  description,
  foreignModule,
  importingModule,
  kernelModule,
  loopingModule,
  lyingModule,
  trappingModule,
} from '../../support/modules.js';
import { scratchDirectory } from '../../support/scratch.js';

const alice = account('alice');
const good = kernelModule();
const tags = ruleSystemTags(sha256(good), 'tiny');

async function published(
  module = good,
  event = ruleSystem(alice, { tags: ruleSystemTags(sha256(module), 'tiny') }),
) {
  const relay = await mockRelay({ events: [event] });
  relay.blobs.set(sha256(module), module);
  const run = (options: Partial<VerifyOptions> = {}) =>
    verify({ id: event.id, relays: [relay.url], ...options });
  return { relay, event, run };
}

const ending = ({ status, checks }: VerifyResult) =>
  `${status} at ${checks.at(-1)?.name}: ${checks.at(-1)?.detail}`;

describe('verify', () => {
  it('verifies a Rule System and pins its publisher', async () => {
    const { run, event } = await published();
    const result = await run({ publisher: npubEncode(alice.pubkey) });
    expect(result).toMatchObject({
      status: 'verified',
      event,
      game: 'tiny',
      digest: sha256(good),
      passedOver: [],
    });
    expect(result.checks.map(({ name }) => name).join()).toBe('event,publisher,tags,work,module,abi');
    expect(ending(await run({ publisher: account('bob').pubkey }))).toMatch(/^non-conforming at publisher/);
  });

  it.each([
    [/^non-conforming at abi: the module imports/, importingModule()],
    [/^non-conforming at abi: the module is not WebAssembly/, Buffer.from('text')],
    [/^non-conforming at abi: .*its game is "another"/, lyingModule()],
    [/^non-conforming at abi: .*abi\(\) names/, foreignModule()],
    [/^non-conforming at abi: .*describe names/, kernelModule({ response: description({ abi: 'x' }) })],
    [/^unverified at abi: .*no answer/, trappingModule()],
  ])('judges a module: %s', async (expected, module) => {
    expect(ending(await (await published(module)).run())).toMatch(expected);
  });

  it.each([
    ['validate', costlyToValidate],
    ['compile', costlyToCompile],
  ])('stops a module that takes gigabytes to %s, and passes no judgement', async (_, build) => {
    const { run } = await published(build());
    expect(ending(await run({ timeoutMs: 100_000 }))).toMatch(
      /^unverified at abi: .*no answer.*memory bound of 384 MiB/,
    );
  });

  it('stops a module that loops, and passes no judgement', async () => {
    const { run } = await published(loopingModule());
    expect(ending(await run({ timeoutMs: 3000 }))).toMatch(/^unverified at abi: .*no answer/);
  });

  it('checks the digest of a module of another ABI, and does not hold it to the profile', async () => {
    const module = importingModule();
    const event = ruleSystem(alice, { tags: ruleSystemTags(sha256(module), 'go', 'other/1') });
    expect(ending(await (await published(module, event)).run())).toMatch(
      /^unverified at abi: cannot run other\/1/,
    );
  });

  it.each([
    [/at tags: .*is kind 3417, not 1/, sign(alice)],
    [/at tags: .*no expiration/, ruleSystem(alice, { tags: [...tags, ['expiration', '9999999999']] })],
    [/at work: committed target 4/, mine(alice, { kind: 3417, tags }, 10, 4)],
    [
      /at work: difficulty/,
      sign(alice, { kind: 3417, created_at: 1, tags: [...tags, ['nonce', '0', '20']] }),
    ],
  ])('finds an event non-conforming %s', async (expected, event) => {
    const result = await (await published(good, event)).run();
    expect([result.status, ending(result)]).toEqual(['non-conforming', expect.stringMatching(expected)]);
  });

  it.each([
    [{ content: 'altered' }, 'the id is not the hash'],
    [{ sig: '1'.repeat(128) }, 'the signature does not verify'],
    [{ sig: '' }, 'sig must be'],
  ])('blames the relay, not the Rule System, for a false copy (%j)', async (changes, reason) => {
    const { relay, event, run } = await published();
    const liar = await mockRelay({ events: [{ ...event, ...changes }] });
    const result = await run({ relays: [liar.url] });
    expect(result).toMatchObject({
      status: 'unverified',
      passedOver: [{ reason: expect.stringContaining(reason) }],
    });
    expect(result.event).toBeUndefined();
    expect((await run({ relays: [liar.url, relay.url] })).status).toBe('verified');
  });

  it('does not wait for a silent relay when another has the event', async () => {
    const { url } = await servingServer(good);
    const { relay, run } = await published(good, ruleSystem(alice, { tags: [...tags, ['url', url]] }));
    const result = await run({ relays: [(await silentServer()).url, relay.url], timeoutMs: 600_000 });
    expect(result).toMatchObject({ status: 'verified', passedOver: [] });
  });

  it("passes over dead and lying urls to the publisher's servers", async () => {
    const [dead, liar, listed] = [await deadServer(), await servingServer('lie'), await servingServer(good)];
    const event = ruleSystem(alice, { tags: [...tags, ['url', dead.url], ['url', liar.url]] });
    const { relay, run } = await published(good, event);
    relay.blobs.clear();
    expect(ending(await run())).toMatch(/^unverified at module/);
    relay.events.push(sign(alice, { kind: 10063, tags: [['server', listed.url]] }));
    const result = await run();
    expect([result.status, result.passedOver.map(({ url }) => url)]).toEqual([
      'verified',
      [dead.url, liar.url],
    ]);
    expect(result.checks.at(-2)?.detail).toContain("Sashité's client would not find it");
  });

  it('follows urls and relay hints to loopback only with leave', async () => {
    const server = await servingServer(good);
    const { relay, event } = await published(
      good,
      ruleSystem(alice, { tags: [...tags, ['url', server.url]] }),
    );
    const cacheDirectory = scratchDirectory();
    await writeCachedEvent(cacheDirectory, event);
    const id = neventEncode({ id: event.id, relays: [relay.url] });
    expect(ending(await verify({ id }))).toMatch(/^unverified at event/);
    expect(ending(await verify({ id, cacheDirectory }))).toMatch(/^unverified at module/);
    expect([server.requests, relay.requests]).toEqual([[], []]);
    expect((await verify({ id, allowPrivate: true })).status).toBe('verified');
  });

  it('fills a cache, works from it alone, and mends it', async () => {
    const { event, run } = await published();
    const cacheDirectory = scratchDirectory();
    const offline = async () => (await verify({ id: event.id, cacheDirectory })).status;
    await run({ cacheDirectory });
    expect(await offline()).toBe('verified');
    writeFileSync(join(cacheDirectory, `${sha256(good)}.wasm`), 'rot');
    expect(await offline()).toBe('unverified');
    await run({ cacheDirectory });
    expect(await offline()).toBe('verified');
  });

  it('caches nothing that is non-conforming', async () => {
    const cacheDirectory = scratchDirectory();
    await (await published(lyingModule())).run({ cacheDirectory });
    expect(readdirSync(cacheDirectory)).toEqual([]);
  });

  it('caches a module that it could not run', async () => {
    const cacheDirectory = scratchDirectory();
    await (await published(trappingModule())).run({ cacheDirectory });
    expect(readdirSync(cacheDirectory)).toHaveLength(2);
  });

  it('stops a running module when aborted', async () => {
    const { run } = await published(loopingModule());
    const signal = AbortSignal.timeout(2000);
    await expect(run({ signal, timeoutMs: 600_000 })).rejects.toSatisfy((error) => error === signal.reason);
  });

  it('rejects when aborted, and gives no verdict', async () => {
    const { relay, run } = await published();
    const stop = new AbortController();
    relay.intercept = () => stop.abort(new Error('enough'));
    await expect(run({ signal: stop.signal })).rejects.toThrow('enough');
  });
});
