import { readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

// Every {server,dev}/**/NAME.browser.{ts,css,svg} becomes dist/assets/NAME.{js,css,svg}, with all that it imports.

const ROOT = fileURLToPath(new URL('..', import.meta.url));
const ENTRY_POINT = /\.browser\.(ts|css|svg)$/;

const FOLDERS: readonly string[] = ['server', 'dev'];

const paths = FOLDERS.flatMap((folder) =>
  readdirSync(join(ROOT, folder), { recursive: true, encoding: 'utf8' }).map((path) => join(folder, path)),
);

await build({
  absWorkingDir: ROOT,
  entryPoints: paths
    .filter((path) => ENTRY_POINT.test(path))
    .map((path) => ({ in: path, out: basename(path).replace(ENTRY_POINT, '') })),
  outdir: 'dist/assets',
  bundle: true,
  minify: true,
  format: 'esm',
  target: ['chrome111', 'firefox119', 'safari16.4'],
  loader: { '.svg': 'copy' },
  logLevel: 'warning',
});
