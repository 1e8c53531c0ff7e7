// Stores the events of a file, as `import` does.

import type { Losses } from '../relay/losses.js';
import { SignaturePool } from '../relay/signatures/pool.js';
import type { EventLog, Quota } from '../relay/store/event-log.js';
import { ADOPTION_UNDER_WAY, Note, readNote, writeNote } from '../relay/store/notes.js';
import { noteBreak } from '../relay/timer/record.js';
import type { Answer } from '../relay/write/answers.js';
import { isOutdated, lacksProof, screenCopies, storeCopies } from '../relay/write/copies.js';
import { Housekeeping } from '../relay/write/housekeeping.js';
import { Failure } from '../shared/failure.js';
import { silentLogger } from '../shared/logger.js';
import type { EventLine, NostrEvent } from '../shared/nostr/event.js';
import { WRONG_ID } from '../shared/nostr/signature.js';
import { counted } from '../shared/printable.js';
import { inBatches } from './batches.js';
import type { Reporter } from './reporter.js';

export interface ImportOptions {
  adopt?: boolean;
  minPow: number;
  quota: Quota;
  losses?: Losses;
  /** Is offered each game event and receipt that is refused. One that it keeps is left for it to count. */
  defer?(entry: BadLine & { event: NostrEvent }): boolean;
}

export interface ImportResult {
  imported: number;
  held: number;
  /** Replaced, deleted, expired or ephemeral: a relay that had received them would not hold them either. */
  outdated: number;
  refused: number;
}

export interface BadLine {
  line: number;
  reason: string;
}

const BYTES_PER_TAG = 64;

function sizeOf(entry: EventLine): number {
  if (!('event' in entry)) return 0;
  const { content, tags } = entry.event;
  return tags.reduce(
    (sum, tag) => tag.reduce((size, item) => size + item.length, sum + BYTES_PER_TAG),
    content.length,
  );
}

/** An adoption that was killed, or that refused lines and is still the last write, may be run again. */
async function beginAdoption(log: EventLog): Promise<void> {
  if (log.role === 'archive') {
    throw new Failure(
      'usage',
      'an archive takes games only by "mirror --sessions", --witness or "restore", not by --adopt',
    );
  }
  const { events } = await log.usage();
  const earlier = await readNote(log, Note.adopting);
  if (events > 0 && earlier !== ADOPTION_UNDER_WAY && earlier !== String(await log.head())) {
    throw new Failure(
      'usage',
      `--adopt needs an empty store, and this one holds ${counted(events, 'event')}`,
    );
  }
  await writeNote(log, Note.adopting, ADOPTION_UNDER_WAY);
  await noteBreak(log, 0);
}

function reasonFor(event: NostrEvent, answer: Answer, log: EventLog, adopts: boolean): string {
  if (answer === WRONG_ID && JSON.stringify(event).includes('\uFFFD')) {
    return `${answer}; the line may hold text that was not saved as UTF-8`;
  }
  if (answer === WRONG_ID || adopts || !log.sessionKinds.has(event.kind)) return String(answer);
  const way =
    log.role === 'archive'
      ? '"mirror --sessions", or with --witness and a key whose receipts you trust'
      : `"import --adopt" into an empty store, or under a receipt that this store's present key signed as timer`;
  return `${answer}; games come only by ${way}`;
}

/** Erases now what requests to vanish have asked for, as a server would within a minute. */
export async function runHousekeeping(log: EventLog): Promise<void> {
  const housekeeping = new Housekeeping({ log, clock: Date.now, logger: silentLogger });
  await housekeeping.run();
  await housekeeping.stop();
}

/** Stores the events in the order given, and resolves once they are on disk. */
export async function importEvents(
  log: EventLog,
  lines: AsyncIterable<EventLine>,
  { adopt = false, minPow, quota, losses, defer }: ImportOptions,
  reporter: Reporter<BadLine>,
): Promise<ImportResult> {
  if (adopt) await beginAdoption(log);
  const result: ImportResult = { imported: 0, held: 0, outdated: 0, refused: 0 };
  const refuse = (line: number, reason: string): void => {
    result.refused++;
    reporter.problem({ line, reason });
  };
  const signatures = SignaturePool.forBulk();
  const context = { log, losses, checkSignature: signatures.check, quota, minPow, takesSessionEvents: adopt };
  const tally = (batch: readonly EventLine[], answers: Iterator<Answer>): void => {
    for (const entry of batch) {
      if ('problem' in entry) {
        refuse(entry.line, entry.problem);
        continue;
      }
      const answer = answers.next().value as Answer;
      if (answer === 'accepted') result.imported++;
      else if (answer === 'duplicate') result.held++;
      else if (isOutdated(answer)) result.outdated++;
      else {
        const reason = reasonFor(entry.event, answer, log, adopt);
        if (!(lacksProof(answer) && defer?.({ ...entry, reason }))) refuse(entry.line, reason);
      }
    }
    reporter.progress(`imported ${counted(result.imported, 'event')}; at line ${batch.at(-1)?.line}`);
  };
  await inBatches(lines, sizeOf, async (batch) => {
    const events = batch.flatMap((entry) => ('event' in entry ? [entry.event] : []));
    const screened = await screenCopies(events, context);
    return async () => tally(batch, (await storeCopies(screened, context)).values());
  }).finally(() => signatures.close());
  await runHousekeeping(log);
  if (adopt) await noteBreak(log, 0);
  if (adopt) await writeNote(log, Note.adopting, result.refused > 0 ? String(await log.head()) : undefined);
  return result;
}
