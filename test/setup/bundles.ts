// The suite starts the command and the examples some hundreds of times. Node 20 spends most of each start on
// finding and reading a few hundred modules, so they are joined once for the run. `package.test.ts` and the
// campaign run the files as they are shipped.
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build, type Plugin } from 'esbuild';
import type { TestProject } from 'vitest/node';
import { MAIN, PROJECT_ROOT } from '../support/program.js';

declare module 'vitest' {
  interface ProvidedContext {
    /** Holds each entry point under its own path, ending in `.js`. */
    bundles: string;
  }
}

const EXAMPLES = ['arena/main.ts', 'arena/verify.ts', 'rock-paper-scissors/main.ts', 'two-clients/main.ts'];
const COMMONJS_ON_DEMAND = /import\('(undici|yaml)'\)/g;

const asIfUnbundled: Plugin = {
  name: 'as if unbundled',
  setup: ({ onLoad }) =>
    onLoad({ filter: /\.[jt]s$/ }, ({ path }) => ({
      loader: 'default',
      contents: readFileSync(path, 'utf8')
        // A module finds its threads, addons and files from where it really is.
        .replaceAll('import.meta.url', JSON.stringify(pathToFileURL(path)))
        // Node finds the names that such a package exports, and esbuild gives only its default.
        .replace(COMMONJS_ON_DEMAND, '$&.then((loaded) => loaded.default)'),
    })),
};

const bundle = (entryPoints: string[], outdir: string) =>
  build({
    entryPoints,
    outdir,
    outbase: PROJECT_ROOT,
    bundle: true,
    // What the product loads on demand is still loaded on demand.
    splitting: true,
    format: 'esm',
    platform: 'node',
    target: 'node20',
    // One starts a program from its own folder. The other, LMDB's key codec, has an `eval` that renaming breaks.
    external: ['esbuild', 'ordered-binary'],
    banner: { js: "const require = process.getBuiltinModule('module').createRequire(import.meta.url);" },
    plugins: [asIfUnbundled],
    logLevel: 'error',
  });

export default async function setUp(project: TestProject) {
  // Inside the checkout, from where the external packages can be found.
  const cache = join(PROJECT_ROOT, '.cache');
  mkdirSync(cache, { recursive: true });
  const directory = mkdtempSync(join(cache, 'bundles-'));
  project.provide('bundles', directory);
  const examples = EXAMPLES.map((path) => join(PROJECT_ROOT, 'examples', path));
  // A unit test needs no build.
  if (existsSync(MAIN)) {
    await bundle([MAIN], directory);
    await bundle(examples, directory);
  }
  return () => rmSync(directory, { recursive: true });
}
