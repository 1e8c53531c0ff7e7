// Tries every released argument, flag, variable and configuration key on the built command's parser.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { npubEncode } from 'nostr-tools/nip19';
import { expect } from 'vitest';
import { MAIN, startProgram } from '../../support/command.js';
import { account } from '../../support/events.js';
import { scratchDirectory } from '../../support/scratch.js';
import { COMMANDS, EMPTY_CONFIG, type Flag } from './commands.js';

const PROBE = fileURLToPath(new URL('parse-probe.mjs', import.meta.url));

interface Parsed {
  code: number;
  output: string;
  operands?: (string | null)[];
  flags: Record<string, unknown>;
}

/** Gathers calls, which are all answered by one process once `run` is called. */
class Parser {
  private readonly directory = scratchDirectory();
  private readonly calls: { args: string[]; env?: object; resolve(parsed: Parsed): void }[] = [];

  async parse(args: string[], env?: Record<string, string>) {
    const parsed = await new Promise<Parsed>((resolve) => this.calls.push({ args, env, resolve }));
    expect.soft(parsed.code, `${JSON.stringify({ args, env })}: ${parsed.output}`).toBe(0);
    return parsed;
  }

  configFile(text: string, name = `${this.calls.length}.yaml`) {
    writeFileSync(join(this.directory, name), text);
    return name;
  }

  async run() {
    const options = { cwd: this.directory, input: JSON.stringify(this.calls) };
    const { code, stdout, stderr } = await startProgram(process.execPath, [PROBE, MAIN], options).finished;
    expect(code, stderr).toBe(0);
    const results: Parsed[] = JSON.parse(stdout);
    for (const [index, { resolve }] of this.calls.entries()) resolve(results[index]);
  }
}

function requiredFlags(command: string, except?: string) {
  return Object.entries(COMMANDS[command].required ?? {})
    .filter(([name]) => name !== except)
    .flat();
}

function configKeys(command: string, name: string) {
  const isConfigured = '--config' in COMMANDS[command].flags && name in COMMANDS.serve.flags;
  if (!isConfigured || name === '--config') return [];
  const key = name.slice(2);
  if (command !== 'serve') return [key];
  const camel = key.replace(/-(.)/g, (_, letter) => letter.toUpperCase());
  return [...new Set([key, key.replaceAll('-', '_'), camel])];
}

/** Parsed values are the product's own business, so they are compared with each other, and only defaults outright. */
async function expectFlag(parser: Parser, command: string, name: string, flag: Flag, bare: Promise<Parsed>) {
  const label = `${command} ${name}`;
  const base = [command, ...COMMANDS[command].operands[0], ...requiredFlags(command, name)];
  const read = async (args: string[], env?: Record<string, string>) =>
    (await parser.parse([...base, ...args], env)).flags[name];
  const { values, repeatable } = flag;
  const given = repeatable ? values : values?.slice(0, 1);
  const variable = `RULEKEEP_${name.slice(2).toUpperCase().replaceAll('-', '_')}`;
  const inFile = JSON.stringify(repeatable ? given : (given?.[0] ?? true));

  const [byFlag, each, byVariable, byKeys] = await Promise.all([
    read(given?.flatMap((value) => [name, value]) ?? [name]),
    Promise.all((values ?? []).map((value) => read([`${name}=${value}`]))),
    read([], { [variable]: given?.join() ?? 'true' }),
    Promise.all(
      configKeys(command, name).map((key) => read(['--config', parser.configFile(`${key}: ${inFile}`)])),
    ),
  ]);
  const absent = (await bare).flags[name];
  if (!COMMANDS[command].required?.[name])
    expect.soft(absent, `the default of ${label}`).toEqual(flag.default);
  expect.soft(byFlag, `${label} has an effect`).not.toEqual(absent);
  const meanings = [...each, ...(repeatable ? [byFlag] : [])].map((value) => JSON.stringify(value));
  expect.soft(meanings, `${label} tells its values apart`).toEqual([...new Set(meanings)]);
  expect.soft(byVariable, `${variable} for ${command}`).toEqual(byFlag);
  for (const byKey of byKeys) expect.soft(byKey, `${label} in the configuration file`).toEqual(byFlag);
}

function expectCommand(parser: Parser, command: string) {
  const { operands, flags } = COMMANDS[command];
  const calls = operands.map((words) => parser.parse([command, ...words, ...requiredFlags(command)]));
  return [
    ...calls.map(async (call, index) => {
      const taken = (await call).operands?.filter((word) => word !== null);
      expect.soft(taken, `the arguments of ${command}`).toEqual(operands[index]);
    }),
    ...Object.entries(flags).map(([name, flag]) => expectFlag(parser, command, name, flag, calls[0])),
    ...[
      [command, '--help'],
      [command, '--help-all'],
      [command, '-h'],
      ['help', command],
    ].map(async (args) => {
      expect.soft((await parser.parse(args)).output, args.join(' ')).toContain(`rulekeep ${command}`);
    }),
  ];
}

function expectValueForms(parser: Parser) {
  const { pubkey } = account('one');
  const forms: [flag: string, text: string, value: unknown][] = [
    ['--max-blob-bytes', '65536', 65_536],
    ['--max-blob-bytes', '512KiB', 512 * 1024],
    ['--max-blob-bytes', '64M', 64 * 1024 * 1024],
    ['--max-blob-bytes', '1.5GB', 1_500_000_000],
    ['--max-blobs', '10_000', 10_000],
    ['--kinds', '0,3-5', [0, 3, 4, 5]],
    ['--pubkey', npubEncode(pubkey), pubkey],
    ['--pubkey', 'env:SOME_KEY', pubkey],
    ['--pubkey', parser.configFile(npubEncode(pubkey), 'some.pub'), pubkey],
  ];
  return forms.map(async ([flag, text, value]) => {
    const { flags } = await parser.parse(['serve', flag, text], { SOME_KEY: pubkey });
    expect.soft(flags[flag], `${flag} ${text}`).toEqual(value);
  });
}

async function expectPrecedence(parser: Parser) {
  const file = parser.configFile('{"port": 1, "max-tags": 1, "max-limit": 1}', 'all.json');
  const env = { RULEKEEP_PORT: '2', RULEKEEP_MAX_TAGS: '2', RULEKEEP_MAX_LIMIT: '' };
  const { flags } = await parser.parse(['serve', '--config', file, '--port', '3'], env);
  expect.soft(flags).toMatchObject({ '--port': 3, '--max-tags': 2, '--max-limit': 1 });
}

export async function expectCommandLine() {
  const parser = new Parser();
  parser.configFile('{}', EMPTY_CONFIG);
  const expectations = [
    ...Object.keys(COMMANDS).flatMap((command) => expectCommand(parser, command)),
    ...expectValueForms(parser),
    expectPrecedence(parser),
    ...['--help', '-h', 'help'].map((word) => parser.parse([word])),
    ...['--version', '-V'].map(async (word) => {
      expect.soft((await parser.parse([word])).output, word).toMatch(/^\d+\.\d+\.\d+/);
    }),
  ];
  await Promise.all([parser.run(), ...expectations]);
}
