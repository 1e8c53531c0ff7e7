// The ways in which a directory is hurt.
import {
  cpSync,
  existsSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import type { Random } from '../random.js';

const PAGE_BYTES = 4096;

interface Victim {
  /** From the directory that holds `data` and `backup`. */
  name: string;
  path: string;
  bytes: Buffer;
  /** The same file a day earlier, if there was one. */
  earlier: string;
}

/** Most of a store's file is zeros, where a flip does nothing. A third of the flips go to the headers of pages. */
function placeIn(bytes: Buffer, random: Random): number {
  const isInHeader = random.oneIn(3);
  for (let tries = 0; ; tries++) {
    const at = random.below(bytes.length);
    if (isInHeader) return Math.min(at - (at % PAGE_BYTES) + random.below(32), bytes.length - 1);
    if (bytes[at] !== 0 || tries === 4) return at;
  }
}

/** Each says what it did. */
const INJURIES = {
  'flipped bit': ({ name, path, bytes }: Victim, random: Random): string => {
    const [at, bit] = [placeIn(bytes, random), random.below(8)];
    bytes.writeUInt8(bytes.readUInt8(at) ^ (1 << bit), at);
    writeFileSync(path, bytes);
    return `bit ${bit} of byte ${at} flipped in ${name}`;
  },
  'zeroed page': ({ name, path, bytes }: Victim, random: Random): string => {
    const page = random.below(Math.ceil(bytes.length / PAGE_BYTES));
    writeFileSync(path, bytes.fill(0, page * PAGE_BYTES, Math.min((page + 1) * PAGE_BYTES, bytes.length)));
    return `page ${page} zeroed in ${name}`;
  },
  'cut file': ({ name, path, bytes }: Victim, random: Random): string => {
    const length = random.oneIn(5) ? 0 : random.below(bytes.length);
    const kept = random.oneIn(2) ? length : length - (length % PAGE_BYTES);
    truncateSync(path, kept);
    return `${name} cut to ${kept} bytes`;
  },
  'missing file': ({ name, path }: Victim, random: Random): string => {
    const isWholeFolder = random.oneIn(4) && dirname(name).includes('/');
    rmSync(isWholeFolder ? dirname(path) : path, { recursive: true });
    return `${isWholeFolder ? dirname(name) : name} removed`;
  },
  "yesterday's file": ({ name, path, earlier }: Victim): string => {
    cpSync(earlier, path);
    return `${name} put back from yesterday`;
  },
};

export type InjuryKind = keyof typeof INJURIES;

/** A backup names its lists anew each day. */
function earlierOf(yesterday: string, name: string): string {
  const list = /^backup\/(\w+-)/.exec(name)?.[1];
  const earlier = list && readdirSync(join(yesterday, 'backup')).find((file) => file.startsWith(list));
  return join(yesterday, earlier ? join('backup', earlier) : name);
}

/** Hurts one file under `root/folder`. The event file, which is the most intricate, gets half of a store's share. */
export function injure(
  root: string,
  folder: 'data' | 'backup',
  yesterday: string,
  kind: InjuryKind,
  random: Random,
): string {
  const victims = readdirSync(join(root, folder), { recursive: true, encoding: 'utf8' })
    .map((file) => join(folder, file))
    .filter((name) => statSync(join(root, name)).isFile())
    .sort()
    .map((name) => ({
      name,
      path: join(root, name),
      bytes: readFileSync(join(root, name)),
      earlier: earlierOf(yesterday, name),
    }))
    .filter(({ bytes }) => bytes.length > 0)
    .filter(
      ({ bytes, earlier }) =>
        kind !== "yesterday's file" || (existsSync(earlier) && !bytes.equals(readFileSync(earlier))),
    );
  const eventFile = victims.find(({ name }) => name.endsWith('data.mdb'));
  return INJURIES[kind](eventFile && random.oneIn(2) ? eventFile : random.pick(victims), random);
}
