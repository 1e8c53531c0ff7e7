// Bundles the source into dist/: for Node, for the pages, and `rulekeep/client` for browsers.

import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type BuildOptions, type BuildResult, build, type Metafile } from 'esbuild';
import { licencesOf } from './licences.js';

const ROOT = fileURLToPath(new URL('..', import.meta.url));

/** Threads and processes, which the source finds as `#dist/…`. */
const WORKERS: string[] = [
  'blossom/store/validator-worker.ts',
  'client/rules/run/sandbox-worker.ts',
  'client/rules/run/polywasm-worker.ts',
  'publisher/publish/mine-worker.ts',
  'relay/signatures/worker.ts',
  'relay/store/lmdb/write-worker.ts',
  'sandbox/guard.ts',
];

/** Loaded from where npm has put them. Every other package is bundled. */
const EXTERNAL: string[] = [
  // They find an addon or a WebAssembly file beside themselves.
  'lmdb',
  'koffi',
  'tiny-secp256k1',
  // Only a cluster loads them.
  'pg',
  'pg-connection-string',
  'aws4fetch',
  // The test of the released flags reaches into it.
  'commander',
];

const FOR_NODE: BuildOptions = {
  outdir: 'dist',
  outbase: '.',
  platform: 'node',
  target: 'node20.19',
  minifyWhitespace: true,
  // Node prints the line on which it crashes.
  lineLimit: 120,
  sourcemap: true,
  sourcesContent: false,
  external: EXTERNAL,
  // Bundled CommonJS asks for Node's own modules with `require`.
  banner: { js: "const require = process.getBuiltinModule('module').createRequire(import.meta.url);" },
};

const ASSET = /\.browser\.(ts|css|svg)$/;
const FOR_BROWSERS: BuildOptions = { minify: true, target: ['chrome111', 'firefox119', 'safari16.4'] };

function filesIn(folder: string): string[] {
  return readdirSync(join(ROOT, folder), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));
}

function bundle(options: BuildOptions): Promise<BuildResult<{ metafile: true }>> {
  return build({
    absWorkingDir: ROOT,
    bundle: true,
    format: 'esm',
    logLevel: 'warning',
    ...options,
    metafile: true,
  });
}

// What the source loads on demand is still loaded on demand, from chunks.
const command = await bundle({
  ...FOR_NODE,
  entryPoints: ['cli/main.ts', 'cli/run.ts', 'cli/serve-worker.ts'],
  splitting: true,
  chunkNames: 'cli/chunks/[name]-[hash]',
});
// These share their chunks, so that a class such as `Failure` exists once.
const library = await bundle({
  ...FOR_NODE,
  entryPoints: ['index.ts', 'client/game/node.ts'],
  splitting: true,
  chunkNames: 'chunks/[name]-[hash]',
});
const workers = await bundle({ ...FOR_NODE, entryPoints: WORKERS });

// `rulekeep/play` runs anywhere, and shares no class with the rest.
const play = await bundle({
  entryPoints: ['play/play.ts'],
  outdir: 'dist/play',
  platform: 'neutral',
  target: 'es2023',
  packages: 'external',
});

/** Each NAME.browser.{ts,css,svg} becomes dist/assets/NAME.{js,css,svg}. */
const assets = await bundle({
  ...FOR_BROWSERS,
  entryPoints: ['server', 'dev']
    .flatMap(filesIn)
    .filter((path) => ASSET.test(path))
    .map((path) => ({ in: path, out: basename(path).replace(ASSET, '') })),
  outdir: 'dist/assets',
  loader: { '.svg': 'copy' },
});

// The browser's build of `rulekeep/client` is one file, with its worker inside.
const worker = await bundle({
  ...FOR_BROWSERS,
  entryPoints: ['client/game/browser/worker.ts'],
  format: 'iife',
  write: false,
});
const client = await bundle({
  ...FOR_BROWSERS,
  entryPoints: ['client/game/browser/entry.ts'],
  outfile: 'dist/client/game/browser.js',
  define: { WORKER_SOURCE: JSON.stringify(worker.outputFiles?.[0]?.text) },
});

const built: Metafile[] = [command, library, workers, play, assets, worker, client].map(
  ({ metafile }) => metafile,
);

// Only what is stale goes, since a server may be running from dist/. The example modules have builds of their own.
const kept = new Set(built.flatMap(({ outputs }) => Object.keys(outputs).map((path) => join(ROOT, path))));
for (const path of filesIn('dist')) {
  if (!kept.has(path) && !path.startsWith(join(ROOT, 'dist/examples/'))) rmSync(path);
}

const inputs = built.flatMap(({ inputs }) => Object.keys(inputs).map((path) => join(ROOT, path)));
writeFileSync(join(ROOT, 'dist/LICENSES.txt'), licencesOf(inputs));
