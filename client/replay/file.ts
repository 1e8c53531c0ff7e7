// Gathers a game's events from a file.

import { stat } from 'node:fs/promises';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { printable } from '../../shared/printable.js';
import { gatherSession, type SessionEvents } from '../../shared/session/events.js';
import { Sifter } from '../../shared/session/sifter.js';
import { Damaged, sourceOverList } from '../../shared/session/source.js';
import { readEventFile } from '../files/event-file.js';
import { loadSignatureCheck } from './sources.js';

async function* eventsIn(file: string, signal?: AbortSignal): AsyncGenerator<NostrEvent> {
  const name = file === '-' ? 'the input' : printable(file);
  for await (const item of readEventFile(file === '-' ? process.stdin : file)) {
    signal?.throwIfAborted();
    // The line may have been a ply, and without it the verdict could be another.
    if ('problem' in item)
      throw new Damaged(`${name}, line ${item.line}: ${item.problem}; mend or remove that line`);
    yield item.event;
  }
}

/** A game from a file of events (`-` is standard input), and its Rule System if the file has that too. */
export async function gatherFromFile(
  id: string,
  file: string,
  signal?: AbortSignal,
): Promise<{ events: SessionEvents; ruleSystem?: NostrEvent }> {
  // Reading reports a wrong path.
  const isPlainFile = file !== '-' && (await stat(file).catch(() => undefined))?.isFile() === true;
  const source = await sourceOverList(id, () => eventsIn(file, signal), isPlainFile);
  const checkSignature = await loadSignatureCheck();
  const events = await gatherSession(id, source, checkSignature);
  // A false copy of the Rule System hides no move, and the cache or a relay may have the true one.
  const ruleSystem = await new Sifter(source, checkSignature)
    .find(events.session.rules)
    .catch((error: unknown) => {
      if (error instanceof Damaged) return undefined;
      throw error;
    });
  return { events, ruleSystem };
}
