// Puts the games of a round before every reader: on the relay, in its store, in an archive, and in true and forged files.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Browser } from 'playwright-core';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { sha256 } from '../../../test/support/events.js';
import { ask } from '../peers.js';
import { Server } from '../processes.js';
import type { Random } from '../random.js';
import {
  bundleWith,
  COVERS,
  eventsInBundle,
  FORGERIES,
  linesOf,
  padded,
  withFlippedBit,
} from './forgeries.js';
import type { Question, Readers } from './readers.js';
import { MODULE, RULES } from './rules.js';
import type { Stage } from './stage.js';
import type { Game } from './truth.js';

export const READERS = {
  relay: 'replay --relay',
  file: 'replay --file',
  witness: 'replay --file --witness',
  fileAndRelay: 'replay --file --relay',
  bundle: 'bundle',
  allOfRelay: 'replay --all --relay',
  allOfStore: 'replay --all --data',
  archive: 'archive',
} as const;
export const PAGES = { live: "relay's page", archive: "archive's page", file: "file's page" } as const;

export function mirror(stage: Stage): Promise<unknown> {
  return stage.command('mirror', stage.url, '--sessions', '--data', join(stage.root, 'archive'));
}

export async function readEveryGame(stage: Stage, readers: Readers): Promise<void> {
  await readers.all(() => true, READERS.allOfRelay, '--relay', stage.url);
  await readers.all(() => true, READERS.allOfStore, '--data', stage.data);
  await mirror(stage);
  await readers.all(({ namesKey }) => namesKey, READERS.archive, '--data', join(stage.root, 'archive'));
}

/** The decks of a whole run, so that each card comes up in a short one. */
export interface FileDecks {
  forgery(): string;
  cover(): string;
}

interface SavedGame {
  path: string;
  forgery?: string;
  isWhole: boolean;
}

/** The game's own file, if the relay gives one, and what a cheat makes of it. */
async function filesOf(stage: Stage, game: Game, decks: FileDecks, random: Random): Promise<SavedGame[]> {
  const { status, body } = await ask(stage.port, `/games/${game.session.id}/game.html`);
  const html = status === 200 ? String(body) : undefined;
  const kept = (): NostrEvent[] => [RULES, ...game.founding, game.session, ...game.taken, ...game.receipts];
  const events = html ? eventsInBundle(html) : kept();
  const save = (lines: string | Buffer, isBundle: boolean = random.oneIn(2)): string => {
    const path = join(stage.root, `${random.hex(8)}.${html && isBundle ? 'html' : 'jsonl'}`);
    writeFileSync(path, html && isBundle ? bundleWith(html, lines) : lines);
    return path;
  };
  const forge = (): SavedGame => {
    const [forgery, cover] = [decks.forgery(), decks.cover()];
    for (const kind of [forgery, cover]) stage.meet(kind);
    if (forgery === PADDED)
      return { forgery, isWhole: true, path: save(linesOf(padded(events, game, stage, random))) };
    // The players' own copies also hold what the relay has lost.
    const forged = FORGERIES[forgery]?.(random.oneIn(3) ? kept() : events, game, stage, random);
    const lines = forged
      ? linesOf(COVERS[cover]?.(forged, game, stage, random) ?? [])
      : withFlippedBit(linesOf(events), random);
    return { forgery: `${forgery}, ${cover}`, isWhole: false, path: save(lines) };
  };
  return [
    { path: save(linesOf(events), true), isWhole: true },
    forge(),
    ...(stage.trial.isShort ? [] : [forge(), forge()]),
  ];
}

const PADDED = 'padded file';
export const FILE_KINDS: readonly string[] = [...Object.keys(FORGERIES), PADDED, 'flipped bit in a file'];

export async function readOneGame(
  stage: Stage,
  readers: Readers,
  game: Game,
  decks: FileDecks,
  random: Random,
  browser?: Browser,
): Promise<void> {
  const { id } = game.session;
  writeFileSync(join(stage.root, `${RULES.id}.json`), JSON.stringify(RULES));
  writeFileSync(join(stage.root, `${sha256(MODULE)}.wasm`), MODULE);
  const [relay, out] = [
    ['--relay', stage.url],
    ['--out', join(stage.root, 'made.html')],
  ];
  const [reader, ...command] = random.pick([
    [READERS.relay, 'replay'],
    [READERS.bundle, 'bundle', ...out],
  ]);
  await readers.command(game, { reader: reader as string, hasEvidence: true }, ...command, id, ...relay);

  for (const { path, forgery, isWhole } of await filesOf(stage, game, decks, random)) {
    const alone = isWhole && game.namesKey;
    const ways: [string, boolean, ...string[]][] = [
      [READERS.file, alone, 'replay'],
      [READERS.witness, isWhole, 'replay', '--witness', stage.key],
      [READERS.fileAndRelay, isWhole, 'replay', ...relay],
      [READERS.bundle, alone, 'bundle', ...out],
    ];
    // A true file is always read with nothing else at hand.
    const [reader, hasEvidence, ...args] = random.pick(forgery || !alone ? ways : ways.slice(0, 1));
    const rest = path.endsWith('.html') ? [] : [id, '--cache', stage.root];
    await readers.command(game, { reader, hasEvidence, forgery }, ...args, '--file', path, ...rest);
    const question: Question = { reader: PAGES.file, hasEvidence: alone, forgery };
    if (browser && path.endsWith('.html'))
      await readers.page(game, question, browser, pathToFileURL(path).href);
  }
}

export async function readPages(
  stage: Stage,
  readers: Readers,
  games: readonly Game[],
  browser: Browser,
): Promise<void> {
  const archive = await Server.start(stage.trial, join(stage.root, 'archive'), ['--role', 'archive']);
  for (const game of games) {
    const urlAt = (port: number): string => `http://127.0.0.1:${port}/games/${game.session.id}`;
    await readers.page(game, { reader: PAGES.live, hasEvidence: true }, browser, urlAt(stage.port));
    await readers.page(
      game,
      { reader: PAGES.archive, hasEvidence: game.namesKey },
      browser,
      urlAt(archive.port),
    );
  }
}
