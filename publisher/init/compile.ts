// Compiles a file of rules together with kernel/, and words each fault as a place in the author's files.

import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { basename, dirname, extname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { setFlagsFromString } from 'node:v8';
import { readUserFile } from '../../client/read-file.js';
import { decodeText, withLineFeeds } from '../../disk/user-text.js';
import { Failure } from '../../shared/failure.js';
import { inspectProfile } from '../../shared/module/wasm-profile.js';
import { printable } from '../../shared/printable.js';
import { ownManifest, ownText } from './package-files.js';

const MAX_RULES_BYTES = 16 * 1024 * 1024;
const MAX_FAULTS_SHOWN = 10;
/** Where the compiler sees the kernel and the author's folder. It orders functions by these, so they decide the bytes. */
const KERNEL = 'assembly';
const AUTHOR = `${KERNEL}/game/`;
/** Whatever the real file is called. */
const RULES = `${AUTHOR}rules.ts`;
const ARGUMENTS: readonly string[] = [
  `${KERNEL}/exports.ts`,
  ...['--runtime', `./${KERNEL}/arena`, '--stackSize', '0'],
  // Without `abort`, the module imports nothing and a failed assertion is a trap.
  ...['--use', 'abort='],
  ...['--initialMemory', '2048', '--maximumMemory', '2048', '--outFile', 'out.wasm'],
];
const OPTIMIZED: readonly string[] = ['--optimizeLevel', '2', '--shrinkLevel', '0'];
const TRACEABLE: readonly string[] = ['--debug', '--sourceMap', '--textFile', 'out.text'];
const ERROR_CATEGORY = 3;
/** As in `~lib/string/String`. */
const PATH_IN_NAMES = /(?<=['<(| ])(assembly\/game\/(rules\/)?|(assembly|~lib)\/\w+\/(?=[A-Z]))/g;

interface Diagnostic {
  category: number;
  message: string;
  range: { start: number; source: { normalizedPath: string } } | null;
}

/** The part of `assemblyscript/asc` that is used. Its own types declare globals that clash with Node's. */
interface Compiler {
  main(args: string[], hooks: object): Promise<{ error: Error | null }>;
}

export interface Compiled {
  wasm: Uint8Array;
  /** Only in a traceable build, like the next. */
  text?: string;
  map?: string;
}

export class RulesSource {
  /** The author's files that have been read, by the compiler's names for them. */
  private readonly texts = new Map<string, string>();

  private constructor(readonly path: string) {}

  static async open(path: string): Promise<RulesSource> {
    if (!path.endsWith('.ts')) throw new Failure('usage', `${path}: rules are a file that ends in .ts`);
    const source = new RulesSource(path);
    source.keep(RULES, await readUserFile(path, MAX_RULES_BYTES));
    return source;
  }

  /** As in `rules.ts:12`, and the line itself. Undefined in a file that is not the author's. */
  placeOf(file: string, lineIndex: number, message: string): string | undefined {
    const line = this.texts.get(file)?.split('\n')[lineIndex];
    if (line === undefined) return undefined;
    const where = printable(`${this.pathOf(file)}:${lineIndex + 1}: ${message}`, 1000);
    return `${where}\n    ${printable(line.trim(), 200)}`;
  }

  /** The first line of the rules that matches, or else just their file. */
  placeMatching(pattern: RegExp | undefined, message: string): string {
    const isMatch = (line: string): boolean => !/^\s*(\/[/*]|\*)/.test(line) && pattern?.test(line) === true;
    const index = this.texts.get(RULES)?.split('\n').findIndex(isMatch) ?? -1;
    return this.placeOf(RULES, index, message) ?? printable(`${this.path}: ${message}`, 1000);
  }

  /** A module that keeps the profile, or else what the author must mend. */
  async build(): Promise<Uint8Array | string[]> {
    const built = await this.compile(false);
    if (Array.isArray(built)) return built;
    const report = inspectProfile(built.wasm);
    return 'breach' in report ? [await this.explainBreach(report.breach)] : built.wasm;
  }

  async compile(isTraceable: boolean): Promise<Compiled | string[]> {
    const output: Record<string, unknown> = {};
    const errors: Diagnostic[] = [];
    const compiler = await this.loadCompiler();
    const { error } = await compiler.main([...ARGUMENTS, ...(isTraceable ? TRACEABLE : OPTIMIZED)], {
      readFile: (name: string) => this.read(name.replaceAll('\\', '/').replace(/^\.\//, '')),
      writeFile: (name: string, content: unknown) =>
        Object.assign(output, { [extname(name).slice(1)]: content }),
      reportDiagnostic: (one: Diagnostic) => one.category === ERROR_CATEGORY && errors.push(one),
    });
    if (!error) return output as unknown as Compiled;
    if (errors.length === 0) return [this.placeMatching(undefined, `the compiler failed: ${error.message}`)];
    // An error in the author's file mostly causes those in the kernel.
    const own = errors.flatMap((one) => this.placeOfError(one) ?? []);
    const others = errors
      .filter(({ message }) => !message.includes(`'${KERNEL}/game'`))
      .map(({ message }) => this.placeMatching(undefined, message));
    return [...new Set(own.length > 0 ? own : others)]
      .slice(0, MAX_FAULTS_SHOWN)
      .map((fault) => fault.replace(PATH_IN_NAMES, ''));
  }

  private placeOfError({ range, message }: Diagnostic): string | undefined {
    const file = range?.source.normalizedPath ?? '';
    const before = this.texts.get(file)?.slice(0, range?.start) ?? '';
    return this.placeOf(file, before.split('\n').length - 1, message);
  }

  private async explainBreach(breach: string): Promise<string> {
    const traceable = await this.compile(true);
    const text = Array.isArray(traceable) ? '' : (traceable.text ?? '');
    if (text.includes('\n (import ')) {
      const message = 'rules can use nothing from outside, such as chance, the time or the console';
      return this.placeMatching(/\b(Math\.random|Date\.now|console\.|trace\(|declare )/, message);
    }
    if (!text.includes('\n (start ')) return this.placeMatching(undefined, `the module is unfit: ${breach}`);
    const name = /^ \(func \$start:assembly\/game\/(?:.*\n {2})*?global\.set \S*[/.](\w+)$/m.exec(text)?.[1];
    const message = 'outside functions, only numbers, strings and flat lists of them can be written';
    return this.placeMatching(name ? new RegExp(`\\b${name}\\b`) : undefined, `${message}; use a function`);
  }

  private pathOf(file: string): string {
    return file === RULES ? this.path : join(dirname(this.path), file.replace(AUTHOR, ''));
  }

  private keep(file: string, bytes: Uint8Array): string {
    const text = withLineFeeds(decodeText(bytes, this.pathOf(file)));
    this.texts.set(file, text);
    return text;
  }

  private async read(file: string): Promise<string | null> {
    if (file === RULES) return this.texts.get(file) as string;
    if (file.endsWith('node_modules/rulekeep/kernel.ts')) return `export * from "../../${KERNEL}/index";`;
    if (dirname(file) === KERNEL) {
      const text = await ownText(`kernel/${basename(file)}`).catch(() => null);
      return text?.replace("'../examples/tictactoe/rules'", "'./game/rules'") ?? null;
    }
    // An asconfig.json would change the bytes.
    if (!file.endsWith('.ts')) return null;
    const bytes = await readFile(this.pathOf(file)).catch(() => undefined);
    return bytes ? this.keep(file, bytes) : null;
  }

  /** The project's own, since it is too large for every server to install. It changes the globals of this process. */
  private async loadCompiler(): Promise<Compiler> {
    let path: string;
    try {
      path = createRequire(resolve(this.path)).resolve('assemblyscript/dist/asc.js');
    } catch {
      const wanted = `assemblyscript@${(await ownManifest()).devDependencies.assemblyscript}`;
      const remedy = `run "npm install" in a project that "rulekeep init" made, or else install ${wanted}`;
      throw new Failure('unavailable', `no compiler is installed for ${this.path}; ${remedy}`);
    }
    // V8 would spend longer on optimizing the compiler than the compiler runs.
    setFlagsFromString('--liftoff-only');
    return import(pathToFileURL(path).href);
  }
}
