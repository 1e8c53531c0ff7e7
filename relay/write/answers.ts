// The answers to an event, whether it came from a client or by copy.

import { Refusal } from '../../shared/nostr/refusal.js';
import { type SignatureCheck, WRONG_SIGNATURE } from '../../shared/nostr/signature.js';
import type { Losses } from '../losses.js';
import type { AppendOutcome, LogReader, NewEvent } from '../store/event-log.js';
import { FLOODED, MAX_PLIES_PER_STEP } from '../store/room.js';

/** The two words mean `OK true`. */
export type Answer = 'accepted' | 'duplicate' | Refusal;

export const ANSWERS: Readonly<Record<AppendOutcome, Answer>> = {
  stored: 'accepted',
  duplicate: 'duplicate',
  superseded: new Refusal('blocked', 'a newer version of this replaceable event is stored', 'superseded'),
  deleted: new Refusal('blocked', 'its author has deleted this event', 'deleted'),
  full: new Refusal('blocked', "this relay's event store has reached its quota"),
  // Sashité's clients take this for a stale stamp, and sign again.
  sealed: new Refusal(
    'invalid',
    'created_at is in the past: a receipt has made this game final up to that time',
    'sealed',
  ),
  moved: new Refusal('blocked', 'this relay has moved to another machine, and this one times no more games'),
  crowded: new Refusal('blocked', `a player may send at most ${MAX_PLIES_PER_STEP} plies for one step`),
  flooded: FLOODED,
};

export const NOT_TIMED: Refusal = new Refusal('blocked', 'a session event cannot be copied into this store');

/** Damage that nobody has noticed yet is not on record, and a sound copy of an old move is refused for its timing. */
function mayBeOldMove(answer: Answer | undefined): boolean {
  return answer === NOT_TIMED || (answer instanceof Refusal && answer.code === 'out-of-window');
}

/**
 * Nothing means that the event is new, true and welcome. One that the store holds, or has lost, passed the checks when
 * it first came, and is not put to them again. The write transaction catches a duplicate that arrives meanwhile.
 */
export async function answerWithoutWriting(
  { event, sender }: NewEvent,
  { log, losses }: { log: LogReader; losses?: Losses },
  firstRefusal: () => Refusal | undefined,
  checkSignature: SignatureCheck,
): Promise<Answer | undefined> {
  // The checks come after `has`, in which the store learns of kinds that another server has declared.
  const answer = (await log.has(event.id)) ? 'duplicate' : firstRefusal();
  const mayBeLost = losses?.lists(event.id) || mayBeOldMove(answer);
  if (mayBeLost && (await losses?.takeBack(event, checkSignature, sender?.address))) return 'accepted';
  return answer ?? ((await checkSignature(event)) ? undefined : WRONG_SIGNATURE);
}
