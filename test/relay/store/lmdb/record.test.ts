import { expect, test } from 'vitest';
import { decodeRecord, encodeNote, encodeRecord, isSoundEvent } from '../../../../relay/store/lmdb/record.js';

const json = JSON.stringify({ id: 'ab'.repeat(32), content: '将棋 \u0000 "well" \n' });

test('a record is found by itself among other bytes', () => {
  const [event, note] = [encodeRecord('event', 2 ** 40, json), encodeNote(7, 'deleted/x', '')];
  const bytes = Buffer.concat([Buffer.from('junk'), event, note, Buffer.from('junk')]);
  const found = [...bytes.keys()].flatMap((offset) => decodeRecord(bytes, offset) ?? []);
  expect(found).toEqual([
    { type: 'event', seq: 2 ** 40, length: event.length, json },
    { type: 'note', seq: 7, length: note.length, key: 'deleted/x', value: '' },
  ]);
});

test('every flipped bit and every cut is noticed', () => {
  const record = encodeRecord('event', 5, json);
  expect([isSoundEvent(record, 5), isSoundEvent(record, 6)]).toEqual([true, false]);
  for (let bit = 0; bit < record.length * 8; bit++) {
    const flipped = Buffer.from(record);
    flipped[bit >> 3] = (flipped[bit >> 3] as number) ^ (1 << (bit & 7));
    for (const bytes of [flipped, record.subarray(0, bit >> 3)]) {
      expect([decodeRecord(bytes), isSoundEvent(bytes, 5)]).toEqual([undefined, false]);
    }
  }
});

test.each(['latin1', 'utf8', 'utf16le', 'hex'] as const)('a record quoted as %s is no record', (encoding) => {
  const planted = encodeNote(1, `deleted/${'ab'.repeat(32)}`, '1').toString(encoding);
  const bytes = encodeRecord('event', 1, JSON.stringify({ content: planted, tags: [['e', planted]] }));
  expect([...bytes.keys()].filter((offset) => decodeRecord(bytes, offset))).toEqual([0]);
});
