// The way in for import and mirror. Id, signature, shape and work are checked, but no rate, window or NIP-70, since a
// copy that dropped such events would differ from its source.

import { type Clock, unixSeconds } from '../../shared/clock.js';
import { parseEvent } from '../../shared/nostr/event.js';
import { isEphemeral, Kind } from '../../shared/nostr/kinds.js';
import { checkProofOfWork, DEFAULT_MIN_POW_BITS } from '../../shared/nostr/proof-of-work.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import { type SignatureCheck, WRONG_ID } from '../../shared/nostr/signature.js';
import type { Losses } from '../losses.js';
import type { LogReader, LogWriter, NewEvent, Quota } from '../store/event-log.js';
import { jsonIfTrueId } from '../true-id.js';
import { asksToVanish, checkExpiry, checkPermanent, minPowFor } from './admission.js';
import { ANSWERS, type Answer, answerWithoutWriting, NOT_TIMED } from './answers.js';
import { eventWriter } from './event-writer.js';

export interface CopyContext {
  log: LogReader & LogWriter;
  losses?: Losses;
  checkSignature: SignatureCheck;
  quota: Quota;
  /** A timing store takes session events by copy only while it is filled from empty. */
  takesSessionEvents: boolean;
  /** The default, whatever minimum a server sets for direct writes. */
  minPow?: number;
  /** Well-formed moves and conclusions that their timing relay took. They count, whatever their work or padding. */
  areTimedPlay?: boolean;
  clock?: Clock;
}

const MAX_TIMED_PLAY_BYTES = 512 * 1024;

const NOT_ALONE: Refusal = new Refusal('blocked', 'a receipt is copied only with its game');
const EPHEMERAL: Refusal = new Refusal('blocked', 'an ephemeral event is never stored', 'ephemeral');

/** Whether the copy is sound so far, and was refused because it came without proof of its timing. */
export function lacksProof(answer: Answer): boolean {
  return answer === NOT_TIMED || answer === NOT_ALONE;
}

/** The ordinary fate of an event in a history: a relay that had received it would not hold it either. */
export function isOutdated({ code }: Refusal): boolean {
  return code === 'superseded' || code === 'deleted' || code === 'expired' || code === 'ephemeral';
}

function checkCopy(copy: NewEvent, context: CopyContext): Refusal | undefined {
  const { log, takesSessionEvents, minPow = DEFAULT_MIN_POW_BITS } = context;
  const { event, json } = copy;
  if (isEphemeral(event.kind)) return EPHEMERAL;
  // A true receipt for a longer game would make the part that a store holds look damaged.
  if (event.kind === Kind.receipt && !takesSessionEvents) return NOT_ALONE;
  if (log.sessionKinds.has(event.kind) && !takesSessionEvents) return NOT_TIMED;
  if (context.areTimedPlay && Buffer.byteLength(json) <= MAX_TIMED_PLAY_BYTES) return undefined;
  return (
    checkExpiry(event, log.sessionKinds, unixSeconds(context.clock)) ??
    checkProofOfWork(event, minPowFor(event.kind, { minPow, minRuleSystemPow: 0 })) ??
    checkPermanent(copy, log.sessionKinds)
  );
}

async function screenCopy(value: unknown, context: CopyContext): Promise<NewEvent | Answer> {
  const event = parseEvent(value);
  if (event instanceof Refusal) return event;
  const json = jsonIfTrueId(event);
  if (json === undefined) return WRONG_ID;
  const copy = { event, json, vanishes: asksToVanish(event, () => false) };
  const firstRefusal = (): Refusal | undefined => checkCopy(copy, context);
  return (await answerWithoutWriting(copy, context, firstRefusal, context.checkSignature)) ?? copy;
}

/** Commits in the order given, and resolves once all is on disk. A failing store throws. */
export async function copyEvents(values: readonly unknown[], context: CopyContext): Promise<Answer[]> {
  return storeCopies(await screenCopies(values, context), context);
}

/** The first half of `copyEvents`. */
export function screenCopies(
  values: readonly unknown[],
  context: CopyContext,
): Promise<(NewEvent | Answer)[]> {
  return Promise.all(values.map((value) => screenCopy(value, context)));
}

export function storeCopies(
  screened: readonly (NewEvent | Answer)[],
  context: CopyContext,
): Promise<Answer[]> {
  const writer = eventWriter(context.log, context.quota);
  return Promise.all(
    screened.map(async (entry) =>
      typeof entry === 'string' || entry instanceof Refusal ? entry : ANSWERS[await writer.add(entry)],
    ),
  );
}
