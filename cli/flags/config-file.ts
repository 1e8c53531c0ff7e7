// Fills in, from the file of `--config`, the settings that no flag or variable gives.

import { existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { Command, type Option } from 'commander';
import { didYouMean } from '../../shared/did-you-mean.js';
import { Failure } from '../../shared/failure.js';
import { printable } from '../../shared/printable.js';
import { parseSetting, switchValue } from './parsers.js';
import { readSmallFile } from './small-file.js';

interface Entry {
  key: string;
  values: string[];
  /** The file and the line. */
  place: string;
}

/** An unquoted null leaves the setting out. */
function textOf(value: string, isUnquoted: boolean): string {
  return isUnquoted && /^(null|~)$/i.test(value) ? '' : value.trim();
}

async function readEntries(path: string): Promise<Entry[]> {
  const { isMap, isScalar, isSeq, LineCounter, parseDocument } = (await import('yaml')).default;
  const lineCounter = new LineCounter();
  // With this schema every value stays text, so a key of digits alone is not rounded to a number.
  const options = { schema: 'failsafe', lineCounter, prettyErrors: false, uniqueKeys: false } as const;
  const text = readSmallFile(path, 'configuration file').replace(/\r\n?/g, '\n').replaceAll('\u00a0', ' ');
  if (text.trim() === '') throw new Failure('usage', `the configuration file ${path} is empty`);
  const { contents, errors } = parseDocument(text, options);
  const placeOf = (offset: number = 0): string => `${path}, line ${lineCounter.linePos(offset).line}`;
  const notSettings = (offset?: number, cause: string = 'not a setting'): Failure =>
    new Failure(
      'usage',
      `${placeOf(offset)}: ${cause}; write one "name: value" on each line, as YAML or JSON`,
    );
  if (errors[0]) throw notSettings(errors[0].pos[0], errors[0].message);
  if (contents === null || (isScalar(contents) && contents.value === '')) return [];
  if (!isMap(contents)) throw notSettings(contents.range[0]);

  return contents.items.map(({ key, value }) => {
    if (!isScalar(key)) throw notSettings(key?.range[0]);
    const place = placeOf(key.range[0]);
    const items = isSeq(value) ? value.items : value === null ? [] : [value];
    const values = items.map((item) => {
      if (isScalar(item)) return textOf(String(item.value), item.type === 'PLAIN');
      throw new Failure(
        'usage',
        `${place}: "${printable(String(key.value), 40)}" takes no section; settings are flat`,
      );
    });
    return { key: String(key.value), values: values.filter((value) => value !== ''), place };
  });
}

/** `max-tags`, `max_tags`, `maxTags` and `MAX_TAGS` are one key. */
function spelling(key: string): string {
  return key.toLowerCase().replace(/[-_\s]/g, '');
}

function parseEntry(option: Option, { values }: Entry, directory: string): unknown {
  const parseOne = (previous: unknown, text: string): unknown => {
    if (previous !== undefined && !Array.isArray(previous))
      throw new Failure('usage', 'takes one value, not a list');
    if (option.isBoolean() || option.negate) return switchValue(text) !== option.negate;
    // A path in the file means the same wherever the command is run from.
    const path = resolve(directory, text);
    const isPath = option.flags.endsWith('<dir>') || (option.flags.endsWith('<key>') && existsSync(path));
    const value = isPath ? path : text;
    return option.parseArg ? option.parseArg(value, previous) : value;
  };
  return values.reduce(parseOne, undefined);
}

async function serveOptions(): Promise<readonly Option[]> {
  const serve = new Command();
  (await import('../commands/serve.js')).define(serve);
  return serve.options;
}

async function applyConfigFile(command: Command, path: string): Promise<void> {
  const known = await serveOptions();
  const seen = new Set<Option>();
  for (const entry of await readEntries(path)) {
    const { key, place, values } = entry;
    const option = known.find((candidate) => spelling(candidate.name()) === spelling(key));
    if (!option) {
      const nearest = didYouMean(
        key,
        known.map((candidate) => candidate.name()),
      );
      throw new Failure('usage', `${place}: there is no setting "${printable(key, 40)}"${nearest}`);
    }
    if (seen.has(option)) throw new Failure('usage', `${place}: ${option.name()} is set twice; use one list`);
    seen.add(option);
    // Another command than `serve` takes the settings that it shares with it, and passes over the rest.
    const own = command.options.find(({ flags }) => flags === option.flags);
    if (!own || values.length === 0) continue;
    const value = parseSetting(`${place}: ${option.name()}`, () => parseEntry(option, entry, dirname(path)));
    const source = command.getOptionValueSource(own.attributeName());
    if (source !== 'cli' && source !== 'env')
      command.setOptionValueWithSource(own.attributeName(), value, 'config');
  }
}

/** A flag wins over its variable, and a variable over the file. */
export function addConfigFlag(command: Command): void {
  command
    .optionsGroup('Options:')
    .option('--config <file>', 'a YAML or JSON file whose keys are the flags of "serve"')
    .hook('preAction', async () => {
      const path: string | undefined = command.getOptionValue('config');
      if (path !== undefined) await applyConfigFile(command, path);
    });
}
