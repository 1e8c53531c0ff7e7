// Opens a game in a file of events or in a bundle.

import { stat } from 'node:fs/promises';
import type { Readable } from 'node:stream';
import { Failure } from '../../shared/failure.js';
import { type NostrEvent, tagValues, weightOf } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { printable } from '../../shared/printable.js';
import { foundingOf } from '../../shared/session/session.js';
import { tryReading } from '../../shared/session/sifter.js';
import {
  Damaged,
  type EventSource,
  MAX_KEPT_BYTES,
  sourceOver,
  sourceOverList,
} from '../../shared/session/source.js';
import { NonConforming } from '../../shared/session/tags.js';
import { type OnBundle, readEventFile } from '../files/event-file.js';

export interface GameFile {
  session: string;
  source: EventSource;
  /** A bundle's, unchecked. */
  module?: Uint8Array;
}

interface Reading {
  stdin?: Readable;
  signal?: AbortSignal;
}

function nameOf(file: string): string {
  return file === '-' ? 'the input' : printable(file);
}

async function* eventsIn(
  file: string,
  onBundle: OnBundle,
  { stdin, signal }: Reading,
): AsyncGenerator<NostrEvent> {
  for await (const item of readEventFile(file === '-' ? (stdin ?? process.stdin) : file, onBundle)) {
    signal?.throwIfAborted();
    // The line may have been a ply, and without it the verdict could be another.
    if ('problem' in item)
      throw new Damaged(`${nameOf(file)}, line ${item.line}: ${item.problem}; mend or remove that line`);
    yield item.event;
  }
}

/** Sessions of one founding are rivals in one game. It is that of the first session in which a player has moved. */
function onlySession(events: readonly NostrEvent[], name: string): string {
  const sessions = events.filter(({ kind }) => kind === Kind.gameSession);
  const [founding] = sessions
    .map((one) => tryReading(one, foundingOf))
    .filter((one): one is ReturnType<typeof foundingOf> => !(one instanceof NonConforming));
  const isOfFounding = (one: NostrEvent): boolean => tagValues(one, 'e').includes(founding?.id ?? '');
  if (sessions.some((one) => !isOfFounding(one) && !(tryReading(one, foundingOf) instanceof NonConforming))) {
    throw new Failure('usage', `${name} holds several games; give the id of a session`);
  }
  const plays = events.filter(({ kind }) => kind === Kind.ply || kind === Kind.conclusion);
  const played = new Set(plays.flatMap((event) => tagValues(event, 'e')));
  const session = sessions.find(({ id }) => played.has(id)) ?? sessions.find(isOfFounding) ?? sessions[0];
  if (!session) throw new Failure('unavailable', `${name} holds no game session`);
  return session.id;
}

/** `-` is standard input. Without an `id`, the file must be a bundle or hold one game. */
export async function openGameFile(file: string, id?: string, reading: Reading = {}): Promise<GameFile> {
  let bundle: Parameters<OnBundle>[0] | undefined;
  const read = (): AsyncGenerator<NostrEvent> => eventsIn(file, (found) => (bundle = found), reading);
  // Reading reports a wrong path.
  const isPlainFile = file !== '-' && (await stat(file).catch(() => undefined))?.isFile() === true;
  const opened = (session: string, source: EventSource): GameFile => ({
    session,
    source: (filter, take) =>
      (bundle && filter.kinds?.includes(Kind.profile) ? bundle.profiles : source)(filter, take),
    module: bundle?.module,
  });
  if (id !== undefined) return opened(id, await sourceOverList(id, read, isPlainFile));
  const events: NostrEvent[] = [];
  let bytes = 0;
  for await (const event of read()) {
    if (bundle && isPlainFile) return openGameFile(file, bundle.session, reading);
    events.push(event);
    bytes += weightOf(event);
    if (bytes > MAX_KEPT_BYTES) {
      throw new Failure(
        'usage',
        `${nameOf(file)} is too large to look for its game; give the id of a session`,
      );
    }
  }
  return opened(bundle?.session ?? onlySession(events, nameOf(file)), sourceOver(events));
}
