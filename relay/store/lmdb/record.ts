// The records, since format 2. Each is whole by itself, so it can be found and checked in the raw bytes of a broken file.
//
//   marker (4) | CRC-32 of all that follows (4) | length of the record (4) | seq (6) | type (1) | JSON in UTF-8
//
// Nobody can plant a record in a store. A header holds zero bytes, which JSON never does. An index holds bytes that
// strangers choose, but never `MIN_TEXT_BYTES` in a row without a zero byte.

import { isUtf8 } from 'node:buffer';
import { crc32 } from 'node:zlib';
import { parseJson } from '../../../shared/json.js';

/** None of these bytes occurs in UTF-8. */
const RECORD_MARKER: Buffer = Buffer.from([0xff, 0xfb, 0xfd, 0xf9]);
export const HEADER_BYTES = 19;

const CHECKSUM_AT = 4;
const LENGTH_AT = 8;
const SEQ_AT = 12;
const TYPE_AT = 18;
const MIN_TEXT_BYTES = 64;
const MARKER: number = RECORD_MARKER.readUInt32BE();

/** `unsound` holds what was left of a record that was already damaged in format 1. */
const TYPES = { event: 1, note: 2, settings: 3, unsound: 4, counters: 5 } as const;
export type RecordType = keyof typeof TYPES;

/** The `seq` of a record that is no event is the head of the log when it was written. */
export type FoundRecord = { seq: number; length: number } & (
  | { type: Exclude<RecordType, 'note'>; json: string }
  | { type: 'note'; key: string; value: string }
);

/** The CRC-32 of the rest. A plain view is made faster than a `Buffer`. */
export function checksumFrom({ buffer, byteOffset, length }: Buffer, start: number): number {
  return crc32(new Uint8Array(buffer, byteOffset + start, length - start));
}

export function encodeRecord(type: RecordType, seq: number, json: string): Buffer {
  const text = json.padEnd(MIN_TEXT_BYTES);
  const record = Buffer.allocUnsafe(HEADER_BYTES + Buffer.byteLength(text));
  record.writeUInt32BE(MARKER);
  record.writeUInt32BE(record.length, LENGTH_AT);
  record.writeUIntBE(seq, SEQ_AT, 6);
  record[TYPE_AT] = TYPES[type];
  record.write(text, HEADER_BYTES);
  record.writeUInt32BE(checksumFrom(record, LENGTH_AT), CHECKSUM_AT);
  return record;
}

export function encodeNote(seq: number, key: string, value: string): Buffer {
  return encodeRecord('note', seq, JSON.stringify([key, value]));
}

function isWhole(record: Buffer): boolean {
  const { length } = record;
  return (
    length >= HEADER_BYTES + MIN_TEXT_BYTES &&
    record.readUInt32BE(0) === MARKER &&
    record.readUInt32BE(LENGTH_AT) === length &&
    record.readUInt32BE(CHECKSUM_AT) === checksumFrom(record, LENGTH_AT)
  );
}

/** The seq of a record of this type, if these bytes are one as it was written. */
export function soundSeq(record: Buffer, type: RecordType): number | undefined {
  return isWhole(record) && record[TYPE_AT] === TYPES[type] ? record.readUIntBE(SEQ_AT, 6) : undefined;
}

export function isSoundEvent(record: Buffer, seq: number): boolean {
  return soundSeq(record, 'event') === seq;
}

/** The length that a record at `offset` claims for itself, or nothing if none starts there. Needs `HEADER_BYTES`. */
export function claimedLength(bytes: Buffer, offset: number): number | undefined {
  if (offset + HEADER_BYTES > bytes.length || bytes.readUInt32BE(offset) !== MARKER) return undefined;
  return bytes.readUInt32BE(offset + LENGTH_AT);
}

/** The sound record that starts at `offset`, if there is one. Never throws, whatever the bytes. */
export function decodeRecord(bytes: Buffer, offset: number = 0): FoundRecord | undefined {
  const length = claimedLength(bytes, offset);
  if (length === undefined || offset + length > bytes.length) return undefined;
  const record = bytes.subarray(offset, offset + length);
  const text = record.subarray(HEADER_BYTES);
  if (!isWhole(record) || text.includes(0) || !isUtf8(text)) return undefined;
  const seq = record.readUIntBE(SEQ_AT, 6);
  const json = text.toString().trimEnd();
  const type = (Object.keys(TYPES) as RecordType[]).find((name) => TYPES[name] === record[TYPE_AT]);
  if (type !== 'note') return type && { type, seq, length, json };
  const note = parseJson(json);
  const [key, value] = Array.isArray(note) ? note : [];
  return typeof key === 'string' && typeof value === 'string' ? { type, seq, length, key, value } : undefined;
}
