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

const BROWSERS: string[] = ['chrome111', 'firefox119', 'safari16.4'];

await build({
  absWorkingDir: ROOT,
  entryPoints: paths
    .filter((path) => ENTRY_POINT.test(path))
    .map((path) => ({ in: path, out: basename(path).replace(ENTRY_POINT, '') })),
  outdir: 'dist/assets',
  bundle: true,
  minify: true,
  format: 'esm',
  target: BROWSERS,
  loader: { '.svg': 'copy' },
  logLevel: 'warning',
});

// The browser's build of `rulekeep/client` is one file, with its worker inside.
const CLIENT = { absWorkingDir: ROOT, bundle: true, minify: true, target: BROWSERS } as const;
const worker = await build({ ...CLIENT, entryPoints: ['client/game/browser/worker.ts'], write: false });
await build({
  ...CLIENT,
  entryPoints: ['client/game/browser/entry.ts'],
  outfile: 'dist/client/game/browser.js',
  format: 'esm',
  define: { WORKER_SOURCE: JSON.stringify(worker.outputFiles[0]?.text) },
  logLevel: 'warning',
});
