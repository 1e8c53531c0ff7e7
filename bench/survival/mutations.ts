// Spoils good values, bytes and tags at random.

import { isRecord } from '../../shared/nostr/event.js';
import type { Random } from './random.js';
import { times } from './trial.js';

export const ODD_TEXTS: readonly string[] = [
  ...['', ' ', '0', '-1', '1e400', '0x10', '1.5', 'NaN', 'null', '9'.repeat(30), '281474976710656'],
  ...['\0', '\r\n', '\ud800', '\u202e', '\ufeff', '\uffff', 'İ', '𝒳'.repeat(40), 'x'.repeat(3000)],
  ...[
    '__proto__',
    'constructor',
    'toString',
    '../..',
    '%',
    '%00',
    '%ff',
    '%2e%2e',
    ':',
    '::',
    '*',
    '\\',
    '"',
    "'",
  ],
  ...[
    '<script>alert(1)</script>',
    'javascript:alert(1)',
    'ws://',
    'ALL_RELAYS',
    'npub1',
    'nevent1qqq',
    'note1',
  ],
  ...['0'.repeat(64), 'f'.repeat(64), 'F'.repeat(64), 'f'.repeat(63), 'f'.repeat(128), '10.0.0.0/33'],
];
const ODD_NUMBERS: readonly number[] = [
  0,
  -1,
  1,
  0.5,
  65_535,
  65_536,
  2 ** 31,
  2 ** 32,
  2 ** 48 - 1,
  2 ** 48,
  2 ** 53,
  1e308,
];
/** What `JSON.stringify` cannot write. */
const RAW_VALUES: readonly string[] = [
  '1e999',
  '-0',
  '{"__proto__":{"length":1}}',
  '{"toString":1}',
  `${'['.repeat(9000)}${']'.repeat(9000)}`,
];
const RAW_MARK = '@raw@';

function oddValue(random: Random): unknown {
  return random.pick<() => unknown>([
    () => random.pick(ODD_TEXTS),
    () => random.pick(ODD_NUMBERS),
    () => random.pick([null, true, false, [], {}, [[]], [null], RAW_MARK, RAW_MARK]),
    () => times(random.below(4), () => oddValue(random)),
    () => ({ [random.pick(ODD_TEXTS)]: oddValue(random) }),
  ])();
}

/** A copy with one member, at any depth, replaced, dropped or added. */
export function mutateValue(random: Random, value: unknown): unknown {
  if (Array.isArray(value) && value.length > 0 && !random.oneIn(12)) {
    // The first item is mostly a verb or a name, and without it the rest is not looked at.
    const at = Math.max(random.below(value.length), random.below(value.length));
    if (random.oneIn(6))
      return value.toSpliced(at, random.below(2), ...times(random.below(2), () => oddValue(random)));
    return value.with(at, mutateValue(random, value[at]));
  }
  if (isRecord(value) && !random.oneIn(12)) {
    const key = random.pick(random.oneIn(10) ? ODD_TEXTS : Object.keys(value)) ?? '';
    return { ...value, [key]: random.oneIn(8) ? undefined : mutateValue(random, value[key]) };
  }
  return typeof value === 'string' && random.oneIn(3)
    ? mutateBytes(random, Buffer.from(value)).toString()
    : oddValue(random);
}

/** A copy that is cut short, or has a few bytes changed, dropped, added or repeated. */
export function mutateBytes(random: Random, bytes: Buffer): Buffer {
  const at = random.below(bytes.length);
  if (random.oneIn(8)) return bytes.subarray(0, at);
  const inserted = random.pick<() => Buffer>([
    () => Buffer.alloc(0),
    () => Buffer.of(Number(bytes[at]) ^ (1 << random.below(8))),
    () => random.bytes(1 + random.below(4)),
    () => Buffer.alloc(1 + random.below(12), 0xff),
    () => Buffer.from(random.pick(ODD_TEXTS)),
    () => bytes.subarray(at, at + random.below(40)),
  ])();
  const end = at + (random.oneIn(2) ? inserted.length : random.below(3));
  const changed = Buffer.concat([bytes.subarray(0, at), inserted, bytes.subarray(end)]);
  return random.oneIn(3) ? mutateBytes(random, changed) : changed;
}

export function jsonOf(random: Random, value: unknown): string {
  return JSON.stringify(value).replaceAll(`"${RAW_MARK}"`, () => random.pick(RAW_VALUES));
}

export function mutateJson(random: Random, value: unknown): string {
  if (random.oneIn(5)) return mutateBytes(random, Buffer.from(JSON.stringify(value))).toString();
  return jsonOf(random, mutateValue(random, value));
}

/** Tags with strange values, which a signature then makes worth a closer look. */
export function mutateTags(random: Random, tags: readonly string[][]): string[][] {
  const at = random.below(tags.length);
  const tag = tags[at] ?? ['t'];
  const odd = random.pick(ODD_TEXTS).toWellFormed();
  const changed = random.oneIn(5)
    ? tag.slice(0, 1 + random.below(2))
    : tag.toSpliced(1 + random.below(tag.length), 1, odd);
  return random.oneIn(6) ? tags.toSpliced(at, 1) : tags.toSpliced(at, random.oneIn(4) ? 0 : 1, changed);
}

/** What Node's client will put in a header. */
export function headerSafe(bytes: Buffer): string {
  return bytes.toString('latin1').replace(/[^\t\x20-\x7e\x80-\xff]/g, '?');
}
