import { describe, expect, it } from 'vitest';
import { leadingZeroBits } from '../../../shared/nostr/proof-of-work.js';
import { account, mine, ruleSystem, ruleSystemTags, sha256, sign } from '../../support/events.js';
import { testServer } from '../../support/server.js';

const publisher = account('publisher');
const tags = ruleSystemTags();
const without = (name: string) => tags.filter((tag) => tag[0] !== name);
const unmined = (...more: string[][]) =>
  sign(publisher, { kind: 3417, created_at: 1, tags: [...tags, ...more] });

describe('a Rule System', () => {
  it('is taken years late, found by digest, game and ABI, and outlives deletions and a restart', async () => {
    const server = await testServer();
    const relay = await server.connect();
    const old = ruleSystem(publisher, { created_at: 1_500_000_000 });
    const another = ruleSystem(publisher, { tags: ruleSystemTags(sha256('go'), 'go', 'other/1') });
    const deletion = (id: string) =>
      sign(publisher, {
        kind: 5,
        tags: [
          ['e', id],
          ['a', `3417:${publisher.pubkey}:`],
        ],
      });
    await relay.publishAll([deletion(old.id), old, another, deletion(another.id)]);
    await server.close();

    const restarted = await (
      await testServer({ data: server.data, limits: { minRuleSystemPow: 30 } })
    ).connect();
    expect(await restarted.query({ kinds: [3417] })).toEqual([another, old]);
    for (const filter of [{ '#x': [sha256('go')] }, { '#game': ['go'] }, { '#abi': ['other/1'] }]) {
      expect(await restarted.query(filter)).toEqual([another]);
    }
    expect((await restarted.publish(old)).ok).toBe(true);
    expect((await restarted.publish(ruleSystem(publisher))).message).toBe(
      'pow: committed target 10 is below the required minimum 30',
    );
  });

  const claimed = unmined(['nonce', '0', '10']);
  it.each([
    [unmined(), 'kind 3417 requires a NIP-13 nonce tag (minimum difficulty 10)'],
    [unmined(['nonce', '1', '10'], ['nonce', '2', '10']), 'kind 3417 requires exactly one NIP-13 nonce tag'],
    [unmined(['nonce', '1']), 'the nonce tag must commit to a target difficulty (minimum 10)'],
    [unmined(['nonce', '1', '1e2']), 'the nonce tag must commit to a target difficulty (minimum 10)'],
    [mine(publisher, { kind: 3417, tags }, 12, 9), 'committed target 9 is below the required minimum 10'],
    [
      claimed,
      `difficulty ${Math.clz32(Number.parseInt(claimed.id.slice(0, 8), 16))} is below the required minimum 10`,
    ],
  ])('needs work, and is told so before its signature is checked (%#)', async (event, reason) => {
    const relay = await (await testServer()).connect();
    expect(await relay.publish({ ...event, sig: '0'.repeat(128) })).toEqual({
      ok: false,
      message: `pow: ${reason}`,
    });
  });

  it.each([
    [{ tags: without('game') }, 'exactly one game tag, not 0'],
    [{ tags: [...tags, ['x', sha256('second')]] }, 'exactly one x tag, not 2'],
    [{ tags: [...without('game'), ['game', 'Sanki']] }, 'needs a game'],
    [{ tags: [...without('game'), ['game', 'sanki\n']] }, 'needs a game'],
    [{ tags: [...without('x'), ['x', 'AB'.repeat(32)]] }, 'needs an x tag'],
    [{ tags: [...without('abi'), ['abi', 'a b']] }, 'needs an abi'],
    [{ tags: [...without('abi'), ['abi', 'a'.repeat(65)]] }, 'needs an abi'],
    [{ tags: [...tags, ['url', '']] }, 'no empty url'],
    [{ tags: [...tags, ['spec', 'abc']] }, 'spec tag'],
    [{ tags: [...tags, ['spec', sha256('1')], ['spec', sha256('2')]] }, 'at most one spec'],
    [{ tags: [...tags, ['source', 'https://example.org']] }, 'source tag'],
    [{ tags: [...tags, ['expiration', '99999999999']] }, 'no expiration'],
    [{ content: 'é'.repeat(2049) }, 'at most 4096 bytes of content, not 4098'],
    [{ content: 'a\u202eb' }, 'U+202E'],
    [{ content: '\u0085' }, 'U+0085'],
    [{ tags: [...tags, ['note', 'x'.repeat(16_384)]] }, 'at most 16384 bytes'],
  ])('is refused when malformed (%#)', async (template, reason) => {
    const relay = await (await testServer()).connect();
    const { ok, message } = await relay.publish(ruleSystem(publisher, template));
    expect([ok, message.slice(0, 8)]).toEqual([false, 'invalid:']);
    expect(message).toContain(reason);
  });

  it('may have every optional tag, and 4096 bytes of content with tabs and line ends', async () => {
    const relay = await (await testServer()).connect();
    const more = [
      ['url', 'a'],
      ['url', 'b'],
      ['spec', sha256('s')],
      ['source', 'u', 'c'],
      ['m', 'application/wasm'],
    ];
    const event = ruleSystem(publisher, { tags: [...tags, ...more], content: '\t\r\n'.padEnd(4096, '.') });
    expect((await relay.publish(event)).ok).toBe(true);
  });
});

it('counts leading zero bits as NIP-13 does', () => {
  expect(['002f', '8000', '1', '0001', '0000'].map(leadingZeroBits)).toEqual([10, 0, 3, 15, 16]);
});
