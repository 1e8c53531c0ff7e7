// The flags that say where a server listens, where it stores and what it allows.

import { type Command, Option } from 'commander';
import type { Role } from '../../relay/store/event-log.js';
import { checkLimit, LIMIT_NAMES, LIMITS, type Limits } from '../../server/limits.js';
import { DEFAULT_HOST, DEFAULT_PORT } from '../../server/options.js';
import { Failure } from '../../shared/failure.js';
import { MAX_KIND } from '../../shared/nostr/event.js';
import { formatBytes } from '../../shared/printable.js';
import { wholeNumber } from '../../shared/whole-number.js';
import { byteSize, listOf, oneOf } from './parsers.js';

// Flags that more than one command takes.

function kindRange(text: string): number[] {
  const [first = 0, last = first, ...rest] = text.split('-').map(wholeNumber(0, MAX_KIND));
  if (last < first || rest.length > 0) throw new Failure('usage', 'a range of kinds is written 3417-3427');
  return Array.from({ length: last - first + 1 }, (_, offset) => first + offset);
}

/** `0,3,3417-3427` */
export function kindList(text: string, previous: number[] = []): number[] {
  return [...previous, ...listOf(kindRange)(text, []).flat()];
}

export function addListenFlags(command: Command): Command {
  return command
    .option('--port <n>', 'the port; 0 takes a free one', wholeNumber(0, 65_535), DEFAULT_PORT)
    .option('--host <address>', 'the address to listen on', DEFAULT_HOST);
}

export function addSessionKindsFlag(command: Command): Command {
  const help = 'further kinds to keep as timed and permanent; the store remembers them for ever';
  return command.option('--session-kinds <list>', help, kindList);
}

export function addRoleFlag(command: Command): Command {
  const help = 'timing (the default) or archive; fixed when the store is made';
  return command.option('--role <role>', help, oneOf<Role>('timing', 'archive'));
}

/** `maxFrameBytes` becomes `--max-frame-bytes`, and comes back under its own name. */
export function addLimitFlags(command: Command, names: readonly (keyof Limits)[] = LIMIT_NAMES): Command {
  for (const name of names) {
    const isSize = name.endsWith('Bytes');
    const flag = `--${name.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`;
    const { standard, help } = LIMITS[name];
    const option = new Option(`${flag} <${isSize ? 'size' : 'n'}>`, help)
      .argParser((text) => checkLimit(name, isSize ? byteSize(text) : wholeNumber()(text)))
      .default(standard, isSize ? formatBytes(standard) : undefined)
      .helpGroup('Limits:');
    command.addOption(option);
  }
  return command;
}

/** The flags that make a `StoreLocation`. */
export function addStoreFlags(command: Command): Command {
  return command
    .option('--data <dir>', 'the data directory', 'data')
    .option('--database <url>', 'keep events in PostgreSQL: postgres://user:password@host/name')
    .option('--blobs <url>', 'with --database, keep blobs in S3: s3://bucket/prefix');
}
