// The flags that say how modules are run and whom to trust, for `verify`, `replay` and `bundle`.

import { type Command, Option } from 'commander';
import type { VerifyOptions } from '../../client/rules/check.js';
import type { TrustOptions } from '../../games/replay/trust.js';
import { wholeNumber } from '../../shared/whole-number.js';
import { publicKeyFlag, publisherFlag } from './keys.js';
import { listOf, serverUrlFlag } from './parsers.js';

/** What `verify` and `replay` share. */
export interface AuditFlags {
  relay?: string[];
  publisher?: string[];
  cache?: string;
  allowPrivate?: boolean;
  timeout?: number;
  json?: boolean;
}

export function timeoutOption(): Option {
  const help = 'how long a server may stay silent, and the module may run';
  return new Option('--timeout <seconds>', help).argParser(wholeNumber(1, 3600));
}

export function addAuditFlags(command: Command, relayHelp: string): Command {
  return command
    .option('--relay <url>', `${relayHelp}; repeatable`, listOf(serverUrlFlag))
    .option(
      '--publisher <key>',
      'a key that may have signed the Rule System; repeatable',
      listOf(publisherFlag),
    )
    .option('--cache <dir>', 'read <id>.json and <x>.wasm from here first, and keep them here')
    .option('--allow-private', "follow the events' URLs to private addresses too")
    .addOption(timeoutOption())
    .option('--json', 'print JSON');
}

export function auditOptionsOf(flags: AuditFlags): Omit<VerifyOptions, 'id'> {
  return {
    relays: flags.relay,
    // `serve` reads the same variable, where "any" is common.
    publishers: flags.publisher?.includes('any') ? undefined : flags.publisher,
    cacheDirectory: flags.cache,
    allowPrivate: flags.allowPrivate,
    timeoutMs: flags.timeout && flags.timeout * 1000,
  };
}

/** What `replay` and `bundle` share. */
export interface TrustFlags extends AuditFlags {
  witness?: string[];
  onTrust?: boolean;
}

export function addTrustFlags(command: Command): Command {
  return command
    .option(
      '--witness <key>',
      'exit 3 unless this public key has signed a receipt that covers the conclusion; repeatable',
      listOf(publicKeyFlag),
    )
    .option('--on-trust', 'judge the events as they are, for a game that never had a receipt');
}

export function trustOptionsOf(flags: TrustFlags): TrustOptions {
  return { ...auditOptionsOf(flags), witnesses: flags.witness, onTrust: flags.onTrust };
}
