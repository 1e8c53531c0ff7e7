// Gathers a game's events from a file.

import { Failure } from '../../shared/failure.js';
import { type NostrEvent, tagValues } from '../../shared/nostr/event.js';
import { Kind, SESSION_KINDS } from '../../shared/nostr/kinds.js';
import { checkAuthenticity } from '../../shared/nostr/signature.js';
import { formatBytes, printable } from '../../shared/printable.js';
import { gatherSession, type SessionEvents, sourceOver } from '../../shared/session/events.js';
import { readEventFile } from '../files/event-file.js';
import { loadSignatureCheck } from './sources.js';

/** Room for the foundings of about 100,000 games. Other games' moves are not kept. */
const MAX_KEPT_BYTES = 256 * 1024 * 1024;

/** The file is read once, in any order, so every founding and Rule System may turn out to be the one. */
function mayMatter(event: NostrEvent, id: string): boolean {
  if (event.id === id || event.kind === Kind.ruleSystem) return true;
  if (event.kind === Kind.ply || event.kind === Kind.conclusion) return tagValues(event, 'e').includes(id);
  return SESSION_KINDS.includes(event.kind);
}

async function readRelevant(id: string, file: string, signal?: AbortSignal): Promise<NostrEvent[]> {
  const name = file === '-' ? 'the input' : printable(file);
  const events: NostrEvent[] = [];
  let keptBytes = 0;
  for await (const item of readEventFile(file === '-' ? process.stdin : file)) {
    signal?.throwIfAborted();
    if ('problem' in item) {
      // The line may have been a ply, and without it the verdict could be another.
      throw new Failure(
        'unavailable',
        `${name}, line ${item.line}: ${item.problem}; mend or remove that line`,
      );
    }
    if (!mayMatter(item.event, id)) continue;
    events.push(item.event);
    keptBytes += JSON.stringify(item.event).length;
    if (keptBytes > MAX_KEPT_BYTES) {
      throw new Failure(
        'unavailable',
        `${name} has over ${formatBytes(MAX_KEPT_BYTES)} of games; export fewer`,
      );
    }
  }
  return events;
}

/** A game from a file of events (`-` is standard input), and its Rule System if the file has that too. */
export async function gatherFromFile(
  id: string,
  file: string,
  signal?: AbortSignal,
): Promise<{ events: SessionEvents; ruleSystem?: NostrEvent }> {
  const all = await readRelevant(id, file, signal);
  const events = await gatherSession(id, sourceOver(all), await loadSignatureCheck());
  for (const copy of all.filter((event) => event.id === events.session.rules)) {
    if (!(await checkAuthenticity(copy))) return { events, ruleSystem: copy };
  }
  return { events };
}
