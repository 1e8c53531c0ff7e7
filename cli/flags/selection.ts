// The flags that say what a mirror copies.

import type { Command } from 'commander';
import type { Selection } from '../../mirror/selection.js';
import { Failure } from '../../shared/failure.js';
import { parseEventReference } from '../../shared/nostr/identifiers.js';
import { isIdentifier } from '../../shared/session/tags.js';
import { publicKeyFlag, publisherFlag } from './keys.js';
import { listOf, serverUrlFlag } from './parsers.js';

export interface SelectionFlags {
  /** Hex keys, or `any`. */
  from?: string[];
  game?: string[];
  id?: string[];
  sessions?: boolean;
  witness?: string[];
}

function gameFlag(text: string): string {
  const game = text.toLowerCase();
  if (isIdentifier(game)) return game;
  throw new Failure('usage', 'a game is named by 1 to 32 letters and digits, the first a letter');
}

export function addSelectionFlags(command: Command): Command {
  return command
    .option(
      '--from <key>',
      'copy the Rule Systems of this publisher, or of "any"; repeatable',
      listOf(publisherFlag),
    )
    .option('--game <name>', 'copy only the Rule Systems of this game; repeatable', listOf(gameFlag))
    .option(
      '--id <event>',
      'copy only this Rule System; repeatable',
      listOf((text) => parseEventReference(text).id),
    )
    .option('--sessions', 'also copy the games that each source has timed, into an archive')
    .option(
      '--witness <key>',
      "with --sessions, also copy games second hand, as far as this key's receipts vouch for them; repeatable",
      listOf(publicKeyFlag),
    );
}

export function selectionOf({ from, game, id, sessions, witness }: SelectionFlags): Selection {
  return {
    publishers: from?.includes('any') ? undefined : from,
    games: game,
    ids: id,
    sessions,
    witnesses: witness,
  };
}

/** `flag` is the one that asks to follow. */
export function demandPublishers({ from }: SelectionFlags, flag: string): void {
  if (from) return;
  throw new Failure(
    'usage',
    `${flag} needs --from KEY, or --from any: following strangers can fill the disk`,
  );
}

export interface ServeMirrorFlags extends SelectionFlags {
  mirror?: string[];
  allowPrivate?: boolean;
}

export function addServeMirrorFlags(command: Command): Command {
  const help = 'copy Rule Systems and their modules from this relay; repeatable';
  return addSelectionFlags(command.option('--mirror <source>', help, listOf(serverUrlFlag)));
}

export function checkMirrorFlags({ mirror, from, game, id, sessions, witness }: ServeMirrorFlags): void {
  if (witness && !sessions) throw new Failure('usage', '--witness goes with --mirror SOURCE and --sessions');
  if (mirror || !(from || game || id || sessions)) return;
  throw new Failure('usage', '--from, --game, --id and --sessions go with --mirror SOURCE; give a source');
}
