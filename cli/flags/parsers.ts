// Turns the text of a flag into a size, a choice, a list or a URL.

import type { Command } from 'commander';
import { didYouMean } from '../../shared/did-you-mean.js';
import { Failure } from '../../shared/failure.js';
import { parseServerUrl } from '../../shared/server-url.js';
import { badValue } from '../../shared/whole-number.js';

export type FlagParser<T> = (text: string) => T;

export function switchValue(text: string): boolean {
  const value = text.trim().toLowerCase();
  if (['1', 'true', 'yes', 'on'].includes(value)) return true;
  if (['0', 'false', 'no', 'off'].includes(value)) return false;
  throw badValue(text, 'true or false');
}

/** Runs a parser, and puts the setting's name before its `Failure`. */
export function parseSetting<T>(name: string, parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    throw error instanceof Failure ? new Failure('usage', `${name}: ${error.message}`) : error;
  }
}

/** `1048576`, `512KiB`, `64M` (as MiB) or `1.5 GB` (powers of 1000). */
export function byteSize(text: string): number {
  const [, amount, unit = '', suffix] =
    /^(\d+(?:\.\d+)?)\s*(?:([kmgt])(ib|b|i)?|b)?$/i.exec(text.trim()) ?? [];
  const base = suffix?.toLowerCase() === 'b' ? 1000 : 1024;
  const bytes = Math.floor(Number(amount) * base ** (unit ? 'kmgt'.indexOf(unit.toLowerCase()) + 1 : 0));
  if (!Number.isSafeInteger(bytes)) throw badValue(text, 'a size, such as 65536, 512KiB or 10GiB');
  return bytes;
}

export function oneOf<const T extends string>(...choices: readonly T[]): FlagParser<T> {
  return (text) => {
    const choice = choices.find((candidate) => candidate === text.trim().toLowerCase());
    if (choice === undefined) throw badValue(text, choices.join(' or ') + didYouMean(text, choices));
    return choice;
  };
}

/** A flag that may be repeated. Commas part values too, which is how a variable holds several. */
export function listOf<T>(parse: FlagParser<T>): (text: string, previous: T[] | undefined) => T[] {
  return (text, previous = []) => {
    const items = text.split(',').map((item) => item.trim());
    if (items.every((item) => item === '')) throw new Failure('usage', 'the list is empty');
    return [...previous, ...items.filter((item) => item !== '').map(parse)];
  };
}

export function addExample(command: Command, ...lines: readonly string[]): Command {
  return command.addHelpText('after', `\nExample:\n${lines.map((line) => `  ${line}`).join('\n')}`);
}

export function serverUrlFlag(text: string): string {
  return parseServerUrl(text).address;
}
