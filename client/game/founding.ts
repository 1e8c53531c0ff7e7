// How a game comes about: a challenge and its acceptance, a pairing from the pool, or a rematch.

import { Failure } from '../../shared/failure.js';
import { linkedAbort } from '../../shared/linked-abort.js';
import { MAX_KERNEL_COUNT, MAX_KERNEL_TIME, type Period } from '../../shared/module/abi.js';
import { type EventTemplate, isIntegerUpTo, type NostrEvent } from '../../shared/nostr/event.js';
import { parsePublicKey } from '../../shared/nostr/identifiers.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { printable } from '../../shared/printable.js';
import {
  ACCEPT_WITHIN_SECONDS,
  type ChallengeDraft,
  draftDirectChallenge,
  draftGameSession,
  draftOpenChallenge,
  type OfferDraft,
} from '../../shared/session/drafts.js';
import { demandConsent, readFounding } from '../../shared/session/founding.js';
import { tryReading } from '../../shared/session/sifter.js';
import {
  marked,
  NonConforming,
  otherSeat,
  readPlayers,
  readTimeControl,
  readVariants,
  timingKeyOf,
} from '../../shared/session/tags.js';
import type { Challenge, ChallengeOptions, Game, GameTerms, PoolOptions, Rules, WaitOptions } from './api.js';
import { type Context, demandTimedHere, isTimedHere, playerOf, settledTime } from './context.js';
import { demandNoOtherKey, offersOf } from './timing-key.js';
import { firstMatch, sessionOf } from './waiting.js';

/** The second of two paired players gives the first this long to found the game. */
const DEFERENCE_MS = 2_000;

function demandRunnable(timeControl: readonly Period[]): void {
  const isRunnable = ([duration, increment, plies]: Period): boolean =>
    [duration, increment ?? 0].every((seconds) => isIntegerUpTo(seconds, MAX_KERNEL_TIME)) &&
    isIntegerUpTo(plies ?? 0, MAX_KERNEL_COUNT);
  if (timeControl.every(isRunnable)) return;
  throw new Failure('usage', 'a time control takes whole numbers of seconds and moves, as in [[300, 3]]');
}

function demandVariant({ description }: Rules, variant: string | undefined): void {
  if (variant === undefined || Object.hasOwn(description.variants, variant)) return;
  const known = Object.keys(description.variants).join(', ');
  throw new Failure('usage', printable(`the rules have no variant "${variant}", only ${known}`));
}

function otherKey(context: Context, key: string, role: string): string {
  const pubkey = parsePublicKey(String(key));
  if (pubkey === playerOf(context).pubkey) throw new Failure('usage', `you cannot be your own ${role}`);
  return pubkey;
}

/** Checks the terms, since an offer cannot be taken back, and publishes what `draft` makes of them. */
async function offer(
  context: Context,
  terms: GameTerms,
  draft: (offer: OfferDraft) => EventTemplate,
): Promise<{ event: NostrEvent; rules: Rules; lapsesAt: number }> {
  const { connection } = context;
  const { timeControl: periods = [[300, 3]], lapseSeconds = ACCEPT_WITHIN_SECONDS } = terms;
  if (!isIntegerUpTo(lapseSeconds, MAX_KERNEL_COUNT) || lapseSeconds === 0) {
    throw new Failure('usage', 'lapseSeconds is a whole number from 1');
  }
  const timeControl = [periods]
    .flat()
    .map((period): Period => [period[0], period[1] ?? null, period[2] ?? null]);
  demandRunnable(timeControl);
  const rules = await context.loadRules(terms.rules);
  for (const variant of [terms.variant, terms.opponentVariant]) demandVariant(rules, variant);
  const timingKey = await context.connection.timingKey();
  const fixed = { game: rules.game, rules: rules.id, timingRelay: connection.url, timingKey, timeControl };
  const event = await connection.publish((createdAt) => {
    terms.signal?.throwIfAborted();
    const template = draft({ ...fixed, createdAt, acceptUntil: createdAt + lapseSeconds });
    const fault = tryReading(template as NostrEvent, readTimeControl);
    if (fault instanceof NonConforming)
      throw new Failure('usage', `the offer is not sent, as ${fault.message}`);
    return template;
  }, playerOf(context).signer);
  return { event, rules, lapsesAt: event.created_at + lapseSeconds };
}

/** Publishes the session of a challenge or a pairing, unless there is one. */
export async function found(context: Context, event: NostrEvent, wish?: string): Promise<Game> {
  const { pubkey, signer } = playerOf(context);
  const founding = readFounding(event);
  if (!founding.founders.includes(pubkey)) throw new Failure('usage', 'the challenge is not to you');
  demandTimedHere(context, founding.terms, timingKeyOf(event));
  demandRunnable(founding.timeControl);
  const rules = await context.loadRules(founding.terms.rules);
  if (rules.game !== founding.terms.game)
    throw new Failure('failed', 'its game is not that of its Rule System');
  demandVariant(rules, wish);
  const timingKey = await context.connection.timingKey();
  const offers = await offersOf(context, event);
  const defers = event.kind === Kind.pairing && founding.first !== pubkey;
  const untilMs = performance.now() + (defers ? DEFERENCE_MS : 0);
  const existing = await sessionOf(context, founding, rules, () => performance.now() >= untilMs);
  if (existing) return context.gameOf(existing);
  demandNoOtherKey(offers, timingKey);

  const { variants, positions } = rules.description;
  const variant = wish ?? [...founding.variants.values(), ...Object.keys(variants)][0] ?? '';
  const draft = (createdAt: number): EventTemplate => {
    if (context.connection.now() > founding.deadline)
      throw new Failure('unavailable', 'the offer has lapsed');
    const template = draftGameSession(event, { position: '', variant, timingKey, createdAt });
    const { first, second } = readVariants(template, readPlayers(template));
    const content = positions[`${first}/${second}`];
    if (content === undefined) throw new Failure('failed', `the rules have no pairing ${first}/${second}`);
    return { ...template, content };
  };
  const sending = { notBefore: event.created_at, notAfter: founding.deadline, urgency: 'game' } as const;
  const { link } = context.connection;
  const session = await context.connection.publish(draft, signer, sending).catch(async (error: unknown) => {
    if (link.trusted || !(error instanceof Failure) || error.kind !== 'unavailable') throw error;
    // The session may be stored, and its clock running.
    await link.whenTrusted(Infinity);
  });
  return session ? context.gameOf(session) : found(context, event, wish);
}

/** Gives the id of the challenge, and the wait for its answer. */
async function sendChallenge(
  context: Context,
  options: ChallengeOptions,
  rematch?: ChallengeDraft['rematch'],
): Promise<{ id: string; answered: Promise<NostrEvent | undefined> }> {
  const { seat, signal } = options;
  if (![undefined, 'first', 'second'].includes(seat)) throw new Failure('usage', 'a seat is first or second');
  const opponent = otherKey(context, options.opponent, 'opponent');
  const wishes = { [playerOf(context).pubkey]: options.variant, [opponent]: options.opponentVariant };
  const { event, rules, lapsesAt } = await offer(context, options, (terms) =>
    draftDirectChallenge({ ...terms, opponent, seat, variants: wishes, rematch }),
  );
  const isTooLate = (): boolean => settledTime(context) >= lapsesAt;
  return { id: event.id, answered: sessionOf(context, readFounding(event), rules, isTooLate, signal) };
}

function gameAfter(context: Context, answer: NostrEvent | undefined): Promise<Game> {
  if (!answer) throw new Failure('unavailable', 'the challenge lapsed without an answer');
  return context.gameOf(answer);
}

export async function challenge(context: Context, options: ChallengeOptions): Promise<Game> {
  return gameAfter(context, await (await sendChallenge(context, options)).answered);
}

export async function enterPool(context: Context, options: PoolOptions): Promise<Game> {
  const matchmaker = otherKey(context, options.matchmaker, 'matchmaker');
  const variants = { self: options.variant, opponent: options.opponentVariant };
  const { event, lapsesAt } = await offer(context, options, (terms) =>
    draftOpenChallenge({ ...terms, matchmaker, variants }),
  );
  const pairing = await firstMatch(
    context,
    { kinds: [Kind.pairing], authors: [matchmaker], '#e': [event.id] },
    (one) => !(tryReading(one, () => demandConsent(event, one)) instanceof NonConforming),
    () => settledTime(context) >= lapsesAt,
    options.signal,
  );
  if (!pairing) throw new Failure('unavailable', 'the entry lapsed without a pairing');
  return found(context, pairing);
}

/** What an authentic event offers this player, if it is a challenge that has not lapsed and can be played here. */
export function readChallenge(context: Context, event: NostrEvent): Challenge | undefined {
  const { pubkey } = playerOf(context);
  const founding = tryReading(event, readFounding);
  if (founding instanceof NonConforming || !founding.founders.includes(pubkey)) return undefined;
  const { terms, first, variants, deadline } = founding;
  if (deadline < context.connection.now() || !isTimedHere(context, terms, timingKeyOf(event)))
    return undefined;
  return {
    id: event.id,
    challenger: event.pubkey,
    rules: terms.rules,
    game: terms.game,
    timeControl: founding.timeControl,
    seat: first === undefined ? undefined : first === pubkey ? 'first' : 'second',
    variant: variants.get(pubkey),
    opponentVariant: variants.get(event.pubkey),
    acceptUntil: deadline,
    rematchOf: marked(event, 'e', 'rematch_of')[0],
    event,
  };
}

export async function rematch(context: Context, game: Game, options: WaitOptions): Promise<Game> {
  const { id, session, seat } = game;
  const conclusion = game.view.conclusions.find(({ canonical }) => canonical);
  if (!seat) throw new Failure('usage', 'you are not a player of this game');
  if (!conclusion) throw new Failure('usage', 'only a concluded game can have a rematch');
  const other = otherSeat(seat);
  const opponent = session.players[other];
  const { rules, timeControl } = session;
  const terms = {
    rules,
    timeControl,
    seat: other,
    variant: session.variants[seat],
    opponentVariant: session.variants[other],
  };
  const isOnSameTerms = (wish?: Challenge): boolean =>
    wish?.rematchOf === id &&
    Object.entries(terms).every(
      ([name, value]) => JSON.stringify(wish[name as keyof Challenge]) === JSON.stringify(value),
    );
  const filter = { kinds: [Kind.directChallenge], authors: [opponent], '#e': [id] };
  const isWish = (event: NostrEvent): boolean => isOnSameTerms(readChallenge(context, event));
  const wish = (await context.connection.query(filter)).find(isWish);
  if (wish) return found(context, wish);

  options.signal?.throwIfAborted();
  const done = linkedAbort(options.signal);
  try {
    const { signal } = done;
    const references = { session: id, conclusion: conclusion.id };
    const own = await sendChallenge(context, { ...options, ...terms, opponent, signal }, references);
    // When both ask at once, the wish with the lower id is the one to accept.
    const crossing = firstMatch(
      context,
      filter,
      (event) => event.id < own.id && isWish(event),
      () => false,
      signal,
    );
    const answer = await Promise.race([own.answered, crossing]);
    return await (answer?.kind === Kind.directChallenge
      ? found(context, answer)
      : gameAfter(context, answer));
  } finally {
    done.release();
    done.abort();
  }
}
