// Puts the games of a round before every reader: on the relay, in its store, in an archive, and in true and forged files.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { sha256 } from '../../../test/support/events.js';
import { ask } from '../peers.js';
import { Server } from '../processes.js';
import type { Random } from '../random.js';
import { times } from '../trial.js';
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
import { type Game, truthOf } from './truth.js';

/** A command line, which also names its reader. `commandFor` gives each flag its value. */
const FROM_RELAY: readonly string[] = ['replay --relay', 'bundle --relay --out'];
const FROM_FILE: readonly string[] = [
  'replay --file',
  'replay --file --witness',
  'replay --file --relay',
  'bundle --file --out',
];
const [OF_RELAY, OF_STORE, OF_ARCHIVE] = ['replay --all --relay', 'replay --all --data', 'archive'];
const [RELAY_PAGE, ARCHIVE_PAGE, FILE_PAGE] = ["relay's page", "archive's page", "file's page"];
const [PADDED, FLIPPED] = ['padded file', 'flipped bit in a file'];
/** An archive witnesses a conclusion this much later than its timer signs for it. */
const WITNESS_SECONDS = 5;

export const READERS: readonly string[] = [...FROM_RELAY, ...FROM_FILE, OF_RELAY, OF_STORE, OF_ARCHIVE];
export const PAGES: readonly string[] = [RELAY_PAGE, ARCHIVE_PAGE, FILE_PAGE];
export const FILES: readonly string[] = [...Object.keys(FORGERIES), PADDED, FLIPPED];

export function mirror(stage: Stage): Promise<unknown> {
  return stage.command('mirror', stage.url, '--sessions', '--data', stage.archive);
}

export async function readEveryGame(stage: Stage, readers: Readers): Promise<void> {
  const witnessedAt = stage.stamp() + WITNESS_SECONDS;
  await readers.all(OF_RELAY, '--relay', stage.url);
  await readers.all(OF_STORE, '--data', stage.data);
  await stage.waitUntil(witnessedAt);
  await mirror(stage);
  await readers.all(OF_ARCHIVE, '--data', stage.archive);
}

function commandFor(reader: string, stage: Stage, game: Game, path?: string): string[] {
  const values = {
    '--file': path,
    '--relay': stage.url,
    '--witness': stage.key,
    '--out': join(stage.root, 'made.html'),
  };
  const words = reader.split(' ').flatMap((word) => [word, values[word as keyof typeof values] ?? []].flat());
  if (path?.endsWith('.html')) return words;
  return [...words, game.session.id, ...(path ? ['--cache', stage.root] : [])];
}

/** The players' own copy, which also holds what the relay has lost. */
const keptOf = (game: Game): NostrEvent[] => [
  RULES,
  ...game.founding,
  game.session,
  ...game.taken,
  ...game.receipts,
];

/** The file that the game's page offers, if it does. */
async function download(stage: Stage, game: Game): Promise<{ html?: string; events: NostrEvent[] }> {
  const { status, body } = await ask(stage.port, `/games/${game.session.id}/game.html`);
  return status === 200 ? { html: String(body), events: eventsInBundle(String(body)) } : { events: [] };
}

function save(stage: Stage, extension: string, content: string | Buffer): string {
  const path = join(stage.root, `game.${extension}`);
  writeFileSync(path, content);
  return path;
}

const dueGames = ({ games, mishaps }: Stage): Game[] =>
  games.filter((game) => game.namesKey && truthOf(game, mishaps).isDue);

/** A few games, from the relay and from their own file. */
export async function readSavedGames(stage: Stage, readers: Readers, random: Random): Promise<void> {
  const [games, fromRelay] = [random.deck(stage.games), random.deck(FROM_RELAY)];
  const archive =
    readers.hasBrowser && (await Server.start(stage.trial, stage.archive, ['--role', 'archive']));
  // One that must be confirmed, and one for each reason that none may be.
  const barred = new Map(stage.games.map((game) => [truthOf(game, stage.mishaps).bar, game]));
  const due = dueGames(stage);
  const shown = [...due.slice(0, 1), ...[...barred].flatMap(([bar, game]) => (bar ? game : []))];
  const others = [...due.slice(1, stage.trial.size(10, 2)), ...times(stage.trial.size(10, 1), games)];
  for (const game of new Set([...shown, ...others])) {
    const online = fromRelay();
    await readers.command(game, { reader: online, hasEvidence: true }, commandFor(online, stage, game));
    const { html } = await download(stage, game);
    const path = save(stage, 'html', html ?? '');
    const reader = game.namesKey ? 'replay --file' : 'replay --file --witness';
    await readers.command(game, { reader, hasEvidence: true }, commandFor(reader, stage, game, path));
    if (!archive || (!shown.includes(game) && !random.oneIn(6))) continue;
    const urlAt = (port: number): string => `http://127.0.0.1:${port}/games/${game.session.id}`;
    await readers.page(game, { reader: RELAY_PAGE, hasEvidence: true }, urlAt(stage.port));
    await readers.page(game, { reader: ARCHIVE_PAGE, hasEvidence: true }, urlAt(archive.port));
    if (html)
      await readers.page(game, { reader: FILE_PAGE, hasEvidence: game.namesKey }, pathToFileURL(path).href);
  }
}

export async function readForgedFiles(stage: Stage, readers: Readers, random: Random): Promise<void> {
  writeFileSync(join(stage.root, `${RULES.id}.json`), JSON.stringify(RULES));
  writeFileSync(join(stage.root, `${sha256(MODULE)}.wasm`), MODULE);
  const played = stage.games.filter(({ taken }) => taken.length > 2);
  const [games, files, covers] = [random.deck(played), random.deck(FILES), random.deck(Object.keys(COVERS))];
  const wonByMove = played.filter((game) => truthOf(game, stage.mishaps).verdict?.status === 'line');
  for (let left = stage.trial.size(3, 1) * FILES.length; left > 0; left--) {
    const kind = files();
    // A padded file must be confirmed, which shows that these files can be read. A cut counts most where it hides a win.
    const apt = kind === PADDED ? dueGames(stage) : kind.startsWith('cut move') ? wonByMove : [];
    const game = apt.length > 0 && (stage.trial.isShort || random.oneIn(2)) ? random.pick(apt) : games();
    const { html, events } = await download(stage, game);
    const source = html && (kind === PADDED || !random.oneIn(3)) ? events : keptOf(game);
    const forged = FORGERIES[kind]?.(source, game, stage, random);
    const cover = forged && covers();
    let lines: string | Buffer = linesOf(kind === PADDED ? padded(source, game, stage, random) : source);
    if (cover) lines = linesOf(COVERS[cover]?.(forged, game, stage, random) ?? []);
    if (kind === FLIPPED) lines = withFlippedBit(lines, random);
    const path =
      html && random.oneIn(2) ? save(stage, 'html', bundleWith(html, lines)) : save(stage, 'jsonl', lines);

    const what = [kind, cover ?? []].flat();
    what.forEach(stage.meet);
    const question = (name: string): Question => ({
      reader: name,
      hasEvidence: kind === PADDED && (game.namesKey || /--witness|--relay/.test(name)),
      forgery: what.join(', '),
    });
    for (const reader of FROM_FILE)
      await readers.command(game, question(reader), commandFor(reader, stage, game, path));
    if (readers.hasBrowser && path.endsWith('.html') && random.oneIn(3))
      await readers.page(game, question(FILE_PAGE), pathToFileURL(path).href);
  }
}
