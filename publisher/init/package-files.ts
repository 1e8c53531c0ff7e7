// The files of the rulekeep that is running, and a tarball of them that npm can install.

import { readdir, readFile, stat } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join, relative, sep } from 'node:path';
import { gzipSync } from 'node:zlib';
import { createTar } from 'nanotar';
import { Failure } from '../../shared/failure.js';
import { unless } from '../../shared/system-errors.js';

const ROOT = dirname(createRequire(import.meta.url).resolve('rulekeep/package.json'));
/** npm packs these unasked. */
const ALWAYS_PACKED: readonly string[] = ['README.md', 'LICENSE'];

export interface OwnManifest {
  version: string;
  files: string[];
  devDependencies: { assemblyscript: string };
}

export async function ownText(path: string): Promise<string> {
  const text = await unless('ENOENT', readFile(join(ROOT, path), 'utf8'));
  if (text !== undefined) return text;
  throw new Failure('unavailable', `${join(ROOT, path)} is missing; install the whole package with npm`);
}

export async function ownManifest(): Promise<OwnManifest> {
  return JSON.parse(await ownText('package.json'));
}

async function pathsAt(entry: string): Promise<string[]> {
  const found = await unless('ENOENT', stat(join(ROOT, entry)));
  if (!found?.isDirectory()) return found ? [entry] : [];
  return (await readdir(join(ROOT, entry), { recursive: true, withFileTypes: true }))
    .filter((one) => one.isFile())
    .map((one) => relative(ROOT, join(one.parentPath, one.name)).replaceAll(sep, '/'));
}

/** `npm pack` would run `prepare`, which an installed package lacks the sources for. */
export async function ownTarball(): Promise<Uint8Array> {
  const manifest = await ownManifest();
  const paths = new Set<string>();
  for (const entry of [...manifest.files, ...ALWAYS_PACKED]) {
    for (const path of await pathsAt(entry.replace(/^!/, ''))) {
      if (entry.startsWith('!')) paths.delete(path);
      else paths.add(path);
    }
  }
  const text = JSON.stringify({ ...manifest, scripts: undefined }, null, 2);
  const files = [{ name: 'package/package.json', data: Buffer.from(text) }];
  for (const path of [...paths].sort())
    files.push({ name: `package/${path}`, data: await readFile(join(ROOT, path)) });
  return gzipSync(createTar(files, { attrs: { mode: '644', mtime: Date.UTC(2000, 0) } }));
}
