// The first two tests follow the text of the page, and share no code with the product.

import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { finalizeEvent, verifyEvent } from 'nostr-tools/pure';
import { expect, it, vi } from 'vitest';
import { whereaboutsIn } from '../../../shared/receipt/addresses.js';
import { readReceipt, receiptTemplate } from '../../../shared/receipt/format.js';
import { checkRecord } from '../../../shared/receipt/record.js';
import { retirementTemplate } from '../../../shared/receipt/retirement.js';
import { gatherSession } from '../../../shared/session/events.js';
import { sourceOver } from '../../../shared/session/source.js';

const page = readFileSync(new URL('../../../docs/reference/receipts.md', import.meta.url), 'utf8');
const blocks = [...page.slice(page.indexOf('## Test vectors')).matchAll(/^```\w+\n(.*?)^```/gms)].map(
  ([, text]) => text,
);
const [events, receipts] = blocks.slice(0, 2).map((block) =>
  block
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line)),
);
const [challenge, session] = events;

const GAPS = [
  { kind: 'pause', from: 1800000005, to: 1800000008 },
  { kind: 'break', from: 1800000012, to: 1800000021 },
];

const valuesOf = (event, name, ...markers) =>
  event.tags
    .filter((tag) => tag[0] === name && (markers.length === 0 || markers.includes(tag[3])))
    .map((tag) => tag[1]);

function isCovered(event) {
  if (event.kind === 3423 || event.kind === 3425) {
    return (
      `${valuesOf(event, 'e', 'game_session')}` === session.id &&
      valuesOf(session, 'p', 'player').includes(event.pubkey)
    );
  }
  return (
    event.kind === 3422 &&
    `${valuesOf(event, 'e', 'direct_challenge', 'pairing')}` === challenge.id &&
    valuesOf(challenge, 'p', 'opponent').includes(event.pubkey) &&
    event.created_at <= session.created_at &&
    `${valuesOf(event, 'timing_relay')}` === `${valuesOf(session, 'timing_relay')}`
  );
}

it('has authentic events, of which those are covered that it says', () => {
  expect([...events, ...receipts].filter((event) => !verifyEvent({ ...event }))).toEqual([]);
  expect(events.map((event) => Number(isCovered(event))).join('')).toBe('0111111000');
});

it('has receipts that follow from its rules', () => {
  const texts = receipts.map((receipt, index) => {
    const until = Number(valuesOf(receipt, 'until')[0]);
    const lines = events
      .filter((event) => isCovered(event) && event.created_at <= until)
      .map(({ id }) => `${id}\n`);
    const text = lines.sort().join('');
    const isTimer = index !== 2;
    const tags = [
      ['e', session.id, '', 'game_session'],
      ['timing_relay', valuesOf(session, 'timing_relay')[0]],
      ['role', isTimer ? 'timer' : 'witness'],
      ['until', `${until}`],
      ['count', `${lines.length}`],
      ['digest', createHash('sha256').update(text).digest('hex')],
      ...(isTimer ? [] : [['timer_key', receipts[0].pubkey]]),
      ...(index < 3 ? [] : GAPS.map(({ kind, from, to }) => [kind, `${from}`, `${to}`])),
    ];
    const secretKey = new Uint8Array(32).fill(isTimer ? 1 : 2, 31);
    expect(finalizeEvent({ kind: 7425, created_at: until, tags, content: '' }, secretKey).id).toBe(
      receipt.id,
    );
    return text;
  });
  expect(texts.slice(1)).toEqual([blocks[2], blocks[2], blocks[2]]);
});

it('is what the product reads and writes', async () => {
  const { evidence } = await gatherSession(session.id, sourceOver([...events, ...receipts]));
  const keys = receipts.map(({ pubkey }) => pubkey);
  const checked = checkRecord({
    ...evidence,
    selected: evidence.selected.sorted(),
    keys,
    closedAt: 1800000003,
  });
  expect(checked).toMatchObject({ status: 'vouched', by: { gaps: GAPS } });
  expect(checked.receipts.map(({ matches }) => matches)).toEqual([true, true, true, true]);
  for (const receipt of receipts)
    expect(receipt).toMatchObject(receiptTemplate(readReceipt(receipt) as never));
});

it('has a move and a retirement that the product reads', async () => {
  const [moved, retirement] = blocks[3]
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  const { evidence } = await gatherSession(session.id, sourceOver([...events, ...receipts, retirement]));
  expect(evidence.retirements).toEqual([retirement]);
  expect(retirement).toMatchObject({ pubkey: receipts[0].pubkey, ...retirementTemplate(1800100000) });
  expect(readReceipt(retirement)).toBeUndefined();
  const clock = vi.spyOn(Date, 'now').mockReturnValue(1000 * moved.created_at);
  const whereabouts = whereaboutsIn([moved], 'wss://new.example');
  clock.mockRestore();
  expect(whereabouts).toEqual([{ key: receipts[0].pubkey, formerUrls: ['wss://relay.example'] }]);
});
