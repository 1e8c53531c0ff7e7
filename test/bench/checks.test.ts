import { expect, it } from 'vitest';
import { checkAnswer, checkDownload, checkOks, fingerprint, WrongAnswer } from '../../bench/speed/checks.js';
import { flood } from '../../bench/speed/load.js';
import { isMet } from '../../bench/speed/report.js';
import type { Row } from '../../bench/speed/rounds.js';
import { messageFrame, withWires } from '../../bench/speed/wire.js';
import { account, sign } from '../support/events.js';
import { testServer } from '../support/server.js';

const alice = account('alice');
const [one, two, other] = ['one', 'two', 'other'].map((content) => sign(alice, { content }));
const texts = (...messages: unknown[][]) => messages.map((message) => JSON.stringify(message));
const answer = (...events: unknown[]) =>
  texts(...events.map((event) => ['EVENT', 'q', event]), ['EOSE', 'q']);
const both = { count: 2, events: fingerprint([one, two]) };

it('takes a real relay at its right answers, of any frame size, and only at those', async () => {
  const { relayUrl } = await testServer();
  const events = [one, sign(alice, { content: '将'.repeat(50_000) })];
  const lines = events.map((event) => Buffer.from(JSON.stringify(event)));
  expect(await flood(relayUrl, lines, 2, 'stored')).toBeGreaterThan(0);
  await expect(flood(relayUrl, lines, 2, 'stored')).rejects.toThrow(WrongAnswer);
  const stored = await withWires(relayUrl, 1, ([wire]) => wire.ask(messageFrame('REQ', 'q', {})));
  checkAnswer(stored, { count: 2, events: fingerprint(events) });
  expect(() => checkAnswer(stored, both)).toThrow(WrongAnswer);
});

it.each([
  ['a missing event', answer(one)],
  ['an extra event', answer(one, two, other)],
  ['a repeated event', answer(one, one)],
  ['another event', answer(one, other)],
  ['altered content', answer(one, { ...two, content: 'altered' })],
  ['an altered signature', answer(one, { ...two, sig: one.sig })],
  ['a refusal', texts(['CLOSED', 'q', 'error: no'])],
  ['silence', []],
])('fails a query for %s', (_, messages) => {
  checkAnswer(answer(two, one), both);
  expect(() => checkAnswer(messages, both)).toThrow(WrongAnswer);
});

it('fails a wrong count', () => {
  checkAnswer(texts(['COUNT', 'q', { count: 2 }]), { count: 2 });
  expect(() => checkAnswer(texts(['COUNT', 'q', { count: 3 }]), { count: 2 })).toThrow(WrongAnswer);
});

it.each([
  ['a refusal', 'stored', [['OK', 'a', false, 'rate-limited: later']]],
  ['no answer', 'stored', []],
  ['two answers', 'stored', Array(2).fill(['OK', 'a', true, ''])],
  ["another event's answer", 'stored', [['OK', 'b', true, '']]],
  ['a duplicate taken as new', 'duplicate', [['OK', 'a', true, '']]],
  ['an unmined event refused for another reason', 'unmined', [['OK', 'a', false, 'invalid: id']]],
] as const)('fails a write for %s', (_, outcome, messages) => {
  expect(() => checkOks(texts(...(messages as unknown[][])), ['a'], outcome)).toThrow(WrongAnswer);
});

it('fails a download of another status, length or content', () => {
  const blob = Buffer.from('blob');
  const head = (status: number, length: number) => `HTTP/1.1 ${status} OK\r\nContent-Length: ${length}\r\n`;
  checkDownload(head(200, 4), blob, blob);
  expect(() => checkDownload(head(404, 4), blob, blob)).toThrow(WrongAnswer);
  expect(() => checkDownload(head(200, 5), blob, blob)).toThrow(WrongAnswer);
  expect(() => checkDownload(head(200, 4), Buffer.from('blub'), blob)).toThrow(WrongAnswer);
});

it('judges a target by medians, and gives no verdict without the peer', () => {
  const alone: Row = { work: '', unit: '/s', ours: { name: '', values: [1, 11, 90] } };
  const row = { ...alone, reference: { name: '', values: [10] } };
  const targets = [
    { atLeast: 1.05 },
    { atLeast: 1.2 },
    { atMost: 1.2 },
    { atMost: 1 },
    { under: 12 },
    { under: 11 },
  ];
  expect(targets.map((target) => isMet({ ...row, target }))).toEqual([true, false, true, false, true, false]);
  expect(isMet({ ...alone, target: { atLeast: 1 } })).toBeUndefined();
});
