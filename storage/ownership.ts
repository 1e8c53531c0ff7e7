// Whose the files of a store or a backup are, and who may read them.

import {
  chmodSync,
  closeSync,
  constants,
  existsSync,
  lchownSync,
  lstatSync,
  openSync,
  readdirSync,
  type Stats,
  statSync,
} from 'node:fs';
import { join } from 'node:path';
import { BLOB_SHARD } from '../blossom/store/embedded/layout.js';

/** Which names in a directory are ours. The directory may hold others, as with `--data .`. */
export type IsOurs = (name: string) => boolean;

const OTHERS = 0o077;
const STICKY = 0o1000;
const SWEEP_MS = 1000;
/** Some file systems keep times this coarsely. */
const TIME_GRAIN_MS = 2000;

/** A file may have gone meanwhile or be another user's, and some file systems know neither owners nor modes. */
function attempt<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

/** Shuts out all but the owner. A directory that is for everybody, like /tmp, stays so. */
export function makePrivate(path: string): void {
  attempt(() => {
    const { mode } = statSync(path);
    if (mode & OTHERS && !(mode & STICKY)) chmodSync(path, mode & 0o7777 & ~OTHERS);
  });
}

export function makeOursPrivate(directory: string, isOurs: IsOurs): void {
  for (const name of attempt(() => readdirSync(directory)) ?? [])
    if (isOurs(name)) makePrivate(join(directory, name));
}

/** The user for whom root works here: the first of the paths' owners who is another. Nothing unless this is root. */
export function ownerServed(...paths: string[]): Stats | undefined {
  if (process.geteuid?.() !== 0) return undefined;
  return paths.map((path) => attempt(() => statSync(path))).find((stats) => stats?.uid);
}

export function giveTo({ uid, gid }: Stats, path: string): void {
  attempt(() => lchownSync(path, uid, gid));
}

/** It follows no link, and holds each directory open, so that the owner cannot steer it to root's other files. */
function sweep(directory: string, owner: Stats, sinceMs: number, isOurs: IsOurs = () => true): void {
  const descriptor = openSync(directory, constants.O_DIRECTORY | constants.O_NOFOLLOW);
  try {
    const held = `/proc/self/fd/${descriptor}`;
    const base = existsSync(held) ? held : directory;
    for (const name of readdirSync(base).filter(isOurs)) {
      const path = join(base, name);
      const stats = lstatSync(path, { throwIfNoEntry: false });
      if (stats?.uid === 0 && (stats.isDirectory() || stats.nlink === 1)) giveTo(owner, path);
      if (stats?.isDirectory() && !(BLOB_SHARD.test(name) && stats.mtimeMs < sinceMs))
        attempt(() => sweep(path, owner, sinceMs));
    }
  } finally {
    closeSync(descriptor);
  }
}

export interface Handover {
  now(): void;
  end(): void;
}

/**
 * While root works in another user's directory, gives that user all of ours in it that is root's: every second, when
 * asked, and at the end. Becoming that user would cut root off from its own backups, and from an install in its home.
 */
export function beginHandover(directory: string, isOurs: IsOurs, owner: Stats | undefined): Handover {
  let sinceMs = 0;
  const now = (): void => {
    const beganMs = Date.now();
    if (owner) attempt(() => sweep(`${directory}/.`, owner, sinceMs, isOurs));
    sinceMs = beganMs - TIME_GRAIN_MS;
  };
  const timer = owner && setInterval(now, SWEEP_MS).unref();
  return {
    now,
    end(): void {
      clearInterval(timer);
      now();
    },
  };
}
