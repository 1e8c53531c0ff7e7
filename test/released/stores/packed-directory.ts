// Keeps a directory in git byte for byte: each file gzipped, and a marker in each empty folder.
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';

const EMPTY = '.empty';
/** LMDB makes these anew, and they hold process ids. */
const LOCK_FILE = /(lock\.mdb|\.mdb-lock)$/;

const namesIn = (directory: string) => readdirSync(directory, { recursive: true, encoding: 'utf8' });

function write(path: string, bytes: Uint8Array | string) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, bytes);
}

export function packFile(path: string, bytes: Uint8Array) {
  write(`${path}.gz`, gzipSync(bytes, { level: 9 }));
}

export function packDirectory(from: string, to: string) {
  for (const name of namesIn(from).filter((name) => !LOCK_FILE.test(name))) {
    const path = join(from, name);
    if (statSync(path).isFile()) packFile(join(to, name), readFileSync(path));
    else if (readdirSync(path).length === 0) write(join(to, name, EMPTY), '');
  }
}

export function packedFiles(directory: string): [name: string, bytes: Buffer][] {
  return namesIn(directory)
    .filter((name) => name.endsWith('.gz'))
    .map((name) => [name.slice(0, -'.gz'.length), gunzipSync(readFileSync(join(directory, name)))]);
}

export function unpackDirectory(from: string, to: string) {
  for (const [name, bytes] of packedFiles(from)) write(join(to, name), bytes);
  for (const name of namesIn(from)) {
    if (basename(name) === EMPTY) mkdirSync(join(to, dirname(name)), { recursive: true });
  }
  return to;
}
