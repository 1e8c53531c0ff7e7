import { readdir } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

// Every cli/**/NAME.browser.{ts,css,svg} becomes dist/assets/NAME.{js,css,svg}, with all that it imports.

const ROOT = fileURLToPath(new URL('..', import.meta.url));
const ENTRY_POINT = /\.browser\.(ts|css|svg)$/;

const paths = await readdir(join(ROOT, 'cli'), { recursive: true });

await build({
  absWorkingDir: ROOT,
  entryPoints: paths
    .filter((path) => ENTRY_POINT.test(path))
    .map((path) => ({ in: join('cli', path), out: basename(path).replace(ENTRY_POINT, '') })),
  outdir: 'dist/assets',
  bundle: true,
  minify: true,
  format: 'esm',
  target: ['chrome111', 'firefox119', 'safari16.4'],
  loader: { '.svg': 'copy' },
  logLevel: 'warning',
});
