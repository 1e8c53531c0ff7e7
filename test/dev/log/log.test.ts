import { expect, it } from 'vitest';
import { logLines } from '../../../cli/output/dev-terminal.js';
import type { Dev } from '../../../dev/dev.js';
import type { LogEntry } from '../../../dev/log/entry.js';
import { leadingZeroBits } from '../../../shared/nostr/proof-of-work.js';
import { draftDirectChallenge } from '../../../shared/session/drafts.js';
import { account, mine, sha256, sign } from '../../support/events.js';
import { connect } from '../../support/socket.js';
import { download, join, PATIENT, plainUrl, testDev } from '../support.js';

const THEN = 1_800_000_000;
const author = account('author');
const lastOut = (dev: Dev) => dev.log().findLast(({ type }) => type === 'out') as LogEntry;

async function frozenDev() {
  const dev = await testDev();
  dev.clock.freeze();
  dev.clock.set(THEN);
  return { dev, client: await join(dev) };
}

it('has every frame of every connection, in order', async () => {
  const seen: LogEntry[] = [];
  const dev = await testDev({ onLog: (entry) => seen.push(entry) });
  const client = await join(dev);
  const event = await dev.sign({ kind: 1, content: 'hello' });
  const id = event.id.slice(0, 8);
  await client.publish(event);
  await client.subscribe('mine', { ids: [event.id] });
  client.socket.close();
  await expect.poll(() => seen.at(-1)?.summary, PATIENT).toBe('closed');
  expect(seen.map(({ type, summary }) => `${type} ${summary}`)).toEqual([
    'note connected from 127.0.0.1',
    expect.stringMatching(/^out AUTH /),
    `in EVENT ${id} kind 1 by account 0 “hello”`,
    `out OK ${id} true`,
    `in REQ mine {"ids":["${id}…"]}`,
    `out EVENT mine ${id} kind 1 by account 0 “hello”`,
    expect.stringMatching(/^out EOSE mine/),
    'note closed',
  ]);
  expect(seen[2]).toMatchObject({ seq: 3, connection: 1, frame: JSON.stringify(['EVENT', event]) });
  expect([dev.log(), dev.log(7)]).toEqual([seen, seen.slice(7)]);
});

it('says how to mend each refused event', async () => {
  const { dev, client } = await frozenDev();
  const ply = { kind: 3423, created_at: THEN };
  const unlucky = sign(author, { ...ply, tags: [['nonce', '0', '10']] });
  const note = sign(author);
  const cases: [object, string][] = [
    [mine(author, ply, 8), 'mined 8 bits, kind 3423 needs 10'],
    [unlucky, `mined ${leadingZeroBits(unlucky.id)} bits, kind 3423 needs 10`],
    [sign(author, ply), 'not mined, kind 3423 needs 10 bits'],
    [sign(author, { ...ply, tags: [['nonce', '1']] }), 'lacks its third item'],
    [mine(author, { ...ply, tags: [['nonce', '1', '10']] }), '2 nonce tags'],
    [
      mine(author, { ...ply, created_at: THEN - 3 }),
      "stamped 3 s before it arrived, kind 3423 allows 1; the relay's clock is frozen",
    ],
    [mine(author, { ...ply, created_at: THEN + 9 }), 'stamped 9 s ahead, kind 3423 allows 5'],
    [mine(author, { ...ply, created_at: THEN * 1000 }), 'is in milliseconds'],
    [{ ...note, id: sha256('other') }, `it should be ${note.id}, the SHA-256 of [0,"${author.pubkey}"`],
    [{ ...note, sig: unlucky.sig }, 'sign the 32 bytes of the id'],
    [{ ...note, sig: undefined }, 'sign the event'],
    [{ ...note, pubkey: dev.accounts[0].npub }, 'decode an npub'],
    [{ ...note, tags: [['step', 1]] }, 'write numbers as strings'],
    [{ ...note, created_at: 1.5 }, 'Math.floor'],
    [mine(author, { kind: 3417 }), 'rulekeep publish'],
    [sign(author, { tags: [['-']] }), 'answer the AUTH challenge'],
    [sign(author, { tags: [['expiration', '1']] }), 'sign a new one'],
  ];
  for (const [event, advice] of cases) {
    const { message } = await client.publish(event as typeof note);
    expect(lastOut(dev)).toMatchObject({ refusal: message, advice: expect.stringContaining(advice) });
  }
});

it('says how to mend other frames and HTTP requests', async () => {
  const { dev, client } = await frozenDev();
  const frames = [
    ['{"kinds":[1]}', 'as JSON, stringified once'],
    ['["REQ","q",[{}]]', 'each filter is an item of its own'],
    ['["REQ","q",{"kinds":[4]}]', 'answer the AUTH challenge'],
    [`["REQ","q",${'['.repeat(50_000)}${']'.repeat(50_000)}]`, 'each filter is an item of its own'],
  ];
  for (const [frame, advice] of frames) {
    client.socket.send(frame);
    await client.take(([verb]) => verb === 'CLOSED' || verb === 'NOTICE');
    expect(lastOut(dev).advice).toContain(advice);
  }
  await download(dev, sha256('absent'));
  await fetch(plainUrl(dev, '/upload'), { method: 'PUT', body: 'x' });
  await expect
    .poll(() => dev.log().filter(({ type }) => type === 'http'), PATIENT)
    .toMatchObject([
      { summary: expect.stringMatching(/^GET \/\w{8}… 404/), advice: expect.stringContaining('--module') },
      { refusal: expect.stringContaining('Authorization'), advice: expect.stringContaining('kind 24242') },
    ]);
});

it('has the refusals of other paths too, but not the pages', async () => {
  const dev = await testDev();
  await fetch(plainUrl(dev, '/dev/state'));
  await expect(connect(`${dev.relayUrl}/relay`)).rejects.toThrow('404');
  await fetch(plainUrl(dev, '/dev/reset'), { method: 'POST', headers: { origin: 'http://localhost:5173' } });
  await expect
    .poll(() => dev.log(), PATIENT)
    .toMatchObject([
      { summary: 'WebSocket /relay 404', advice: expect.stringContaining('without a path') },
      { refusal: expect.stringContaining('closed to other web pages') },
    ]);
});

it('warns of events that are stored but that players will ignore', async () => {
  const { dev, client } = await frozenDev();
  const adviceOn = async (event: ReturnType<typeof sign>) => {
    await client.publishAll([event]);
    return lastOut(dev).advice;
  };
  const terms = { game: 'go', rules: dev.example.id, opponent: account().pubkey, createdAt: THEN };
  const challenge = (timingRelay: string) =>
    draftDirectChallenge({ ...terms, timingRelay, timeControl: [[300, 3, null]] });
  expect(await adviceOn(mine(author, challenge('wss://localhost')))).toBeUndefined();
  expect(await adviceOn(mine(author, challenge('ws://localhost')))).toContain('only a wss:// timing_relay');
  expect(await adviceOn(mine(author, { kind: 3420, created_at: THEN }))).toMatch(
    /will ignore it: .*opponent/,
  );
  expect(await adviceOn(mine(author, { kind: 3423, created_at: THEN }, 10, 30))).toContain('will ignore it');
});

it('is bounded, and keeps what clients send from steering the terminal', async () => {
  const { dev, client } = await frozenDev();
  for (let index = 0; index < 2100; index++) client.send('CLOSE', 'q');
  client.socket.send(`\x1b[2J\n${'x'.repeat(100_000)}`);
  await client.take();
  const entry = dev.log().at(-2) as LogEntry;
  expect([dev.log().length, entry.frame?.length]).toEqual([2000, 16 * 1024 + 1]);
  expect(logLines(entry, false)).toMatch(/^08:00:00\.000 #1 {2}→ \\u001b\[2J\\u000ax+…$/);
});
