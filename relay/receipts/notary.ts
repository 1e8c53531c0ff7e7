// Signs a game's receipt, in three steps: seal the game up to a time, read what the store then holds, and sign that.
// The seal is a transaction of the log, so each move on any node is either before it and read, or after it and refused.

import { createECDH, hash } from 'node:crypto';
import { Failure } from '../../shared/failure.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { MAX_PERMANENT_EVENT_BYTES } from '../../shared/nostr/retention.js';
import { signWithKnownKey } from '../../shared/nostr/signature.js';
import {
  type Claim,
  gapsOfTimer,
  isTrueOf,
  MAX_RECEIPT_TIME,
  type Receipt,
  readReceipt,
  receiptTemplate,
  tallyOf,
} from '../../shared/receipt/format.js';
import { type Gap, joined, MAX_LISTED_GAPS, type Span, within } from '../../shared/receipt/gaps.js';
import { timingRelayOf } from '../../shared/receipt/selection.js';
import { type FoundedSession, NoGame } from '../../shared/session/events.js';
import { Damaged } from '../../shared/session/source.js';
import { Batcher } from '../batcher.js';
import { Withheld } from '../read/game-reader.js';
import { loadVerifier, type Verifier } from '../signatures/verifier.js';
import { type EventLog, NO_QUOTA } from '../store/event-log.js';
import { Note } from '../store/notes.js';
import { bytesWithNotes } from '../store/room.js';
import { applySeals, type Seal } from '../store/seals.js';
import { hasTrueId } from '../true-id.js';
import { type EventWriter, eventWriter } from '../write/event-writer.js';
import { type Covered, type GameToSign, type SigningStore, StoredGame, unfit } from './stored-game.js';

/** Of one key and game, beside the first that covers a conclusion of each player. With two, a query that is under way finds one. */
const LATEST_KEPT = 2;

export interface ServerKey {
  secret: Uint8Array;
  pubkey: string;
}

export function serverKeyOf(secret: Uint8Array): ServerKey {
  // The portable curve would first spend tens of milliseconds on its tables, at every start.
  const pair = createECDH('secp256k1');
  pair.setPrivateKey(secret);
  return { secret, pubkey: pair.getPublicKey('hex', 'compressed').slice(2) };
}

export interface NotaryContext extends SigningStore {
  log: EventLog;
  /** A server's choice of engine. Without it, the fastest signs. */
  signatures?: { verifier: Verifier };
  /** A receipt is signed only while the store holds less than this. */
  roomBytes: { underWay: number; concluded: number };
}

/** What the signer knows of a game, beyond its events. */
export interface Circumstances {
  key: ServerKey;
  /** The signer's other keys. What those have said of a game binds this one too. */
  otherKeys?: readonly string[];
  /** No honest event that is stamped at or before this second is still to come. */
  closed: number;
  /** Whose turn the work takes. */
  address: string;
  maySign(terms: FoundedSession): boolean | Promise<boolean>;
  /** Asked once the game is sealed and read. The gaps must be all that touch the span, and may be more. */
  roleIn(span: Span): Promise<Pick<Claim, 'role' | 'timerKey' | 'gaps'>>;
}

/** `partial`: the game has events after `closed`, which a later call may cover. */
export type Signed = 'current' | 'partial' | 'unsigned';

function sha256(text: string): string {
  return hash('sha256', text);
}

/**
 * Where there are too many, only the new ones are merged, with the last two of the old. A loser can call for receipts for
 * years, and must not thereby blur the gaps of the game itself.
 */
function carriedOn(earlier: readonly Gap[], later: readonly Gap[]): Gap[] {
  const all = joined([...earlier, ...later], Number.POSITIVE_INFINITY);
  const settled = all.splice(0, Math.min(earlier.length, MAX_LISTED_GAPS - 2));
  return [...settled, ...joined(all, MAX_LISTED_GAPS - settled.length)];
}

/** A game that is none, or is withheld or damaged, gives `fallback`. A store that fails throws. */
function unlessUnfit<T>(work: Promise<T>, fallback: T): Promise<T> {
  return work.catch((error: unknown) => {
    if ([NoGame, Withheld, Damaged].some((fault) => error instanceof fault)) return fallback;
    if (error instanceof Failure && error.kind === 'failed') return fallback;
    throw error;
  });
}

/** Signs receipts and stores them. Each kind of write has one transaction in flight, however many games wait. */
export class Notary {
  private readonly seals: Batcher<Seal[]>;
  private readonly writer: EventWriter;
  private readonly removals: Batcher<string[]>;

  constructor(private readonly context: NotaryContext) {
    const { log } = context;
    this.seals = new Batcher(async (seals) => {
      // The new machine knows only the seals that were made before the move.
      const isSealed = await log.changeNotes((view) => {
        if (view.note(Note.moved) !== undefined) return false;
        applySeals(view, seals.flat());
        return true;
      });
      if (!isSealed) throw unfit('a game that has moved away');
    });
    this.writer = eventWriter(log, NO_QUOTA);
    this.removals = new Batcher(async (ids) => void (await log.remove(ids.flat())));
  }

  /** Brings the game's receipt up to date. Unless the game has gone on, this writes nothing. */
  sign(session: string, standing: Circumstances, read?: GameToSign): Promise<Signed> {
    return unlessUnfit(this.bringUpToDate(session, standing, read), 'unsigned');
  }

  /** Stores another server's receipt, if it is authentic and true of the game as this store holds it. */
  keep(event: NostrEvent, address: string, read?: GameToSign): Promise<boolean> {
    return unlessUnfit(this.keepIfTrue(event, address, read), false);
  }

  private async bringUpToDate(id: string, standing: Circumstances, read?: GameToSign): Promise<Signed> {
    const game = read ?? (await StoredGame.open(this.context, id, standing.address));
    if (!game || !(await standing.maySign(game.terms))) return 'unsigned';
    const closed = Math.min(standing.closed, MAX_RECEIPT_TIME);
    const held = await game.receipts(standing.key.pubkey);
    const play = await game.play();
    const past = play.filter(({ created_at }) => created_at <= closed);
    const { createdAt } = game.terms.session;
    // The time is that of an event and not of the clock, so a clock that jumps ahead seals no game's future.
    const until = Math.max(createdAt, past[0]?.created_at ?? 0);
    const isConcluded = past.some(({ kind }) => kind === Kind.conclusion);
    if (until <= closed && until > (held[0]?.until ?? -1))
      await this.issue(game, until, isConcluded, held, standing);
    return createdAt > closed || past.length < play.length ? 'partial' : 'current';
  }

  private async issue(
    game: GameToSign,
    until: number,
    isConcluded: boolean,
    held: Receipt[],
    standing: Circumstances,
  ): Promise<void> {
    const { log, losses } = this.context;
    const { session, founding } = game.terms;
    if (losses?.mayLackEventsFrom(game.beganAt)) throw unfit('a game that may lack an event');
    if (await this.isFullFor(isConcluded ? 'concluded' : 'underWay')) throw unfit('a game in a full store');

    await this.seals.add([
      { parent: founding.id, until: session.createdAt },
      { parent: session.id, until },
    ]);
    const others = await Promise.all((standing.otherKeys ?? []).map((key) => game.receipts(key)));
    const binding = [held, ...others].flat().sort((a, b) => b.until - a.until);
    const [previous] = binding;
    const covered = await game.covered(until, previous?.until ?? -1);
    if (!binding.every((receipt) => isTrueOf(receipt, covered, sha256)))
      throw unfit('a game that has changed since its receipt');
    // What the last receipt has said stands: its events are all here, whatever gap reaches back over them.
    const span = { from: previous ? previous.until + 1 : founding.createdAt, to: until + 1 };
    const role = await standing.roleIn(span);
    const earlier = previous && (role.role === 'timer' ? gapsOfTimer(previous) : previous.gaps);
    const claim = {
      session: session.id,
      timingRelay: timingRelayOf(session),
      until,
      ...tallyOf(covered, until, sha256),
      ...role,
      gaps: carriedOn(earlier ?? [], within(role.gaps, span)),
    };
    if (log.slices.isSpent()) await log.slices.next(standing.address);
    const { signSchnorr } = this.context.signatures?.verifier ?? loadVerifier(true);
    const { pubkey, secret } = standing.key;
    await this.store(
      signWithKnownKey(pubkey, receiptTemplate(claim), (id) => signSchnorr(id, secret)),
      held,
      covered,
    );
  }

  private async keepIfTrue(event: NostrEvent, address: string, read?: GameToSign): Promise<boolean> {
    const { log, checkSignature } = this.context;
    const receipt = readReceipt(event);
    const isSmall = Buffer.byteLength(JSON.stringify(event)) <= MAX_PERMANENT_EVENT_BYTES;
    if (!receipt || !isSmall || !hasTrueId(event) || !(await checkSignature(event, { address })))
      return false;
    if (await log.has(event.id)) return true;
    const game = read ?? (await StoredGame.open(this.context, receipt.session, address));
    if (!game || timingRelayOf(game.terms.session) !== receipt.timingRelay) return false;
    const held = await game.receipts(receipt.key);
    const until = Math.max(receipt.until, held[0]?.until ?? -1);
    const covered = await game.covered(until, until);
    if (!isTrueOf(receipt, covered, sha256)) return false;
    if (await this.isFullFor('concluded')) return false;
    await this.store(event, held, covered);
    return true;
  }

  private async isFullFor(game: keyof NotaryContext['roomBytes']): Promise<boolean> {
    const { log, roomBytes } = this.context;
    return (await bytesWithNotes(log, (await log.usage()).bytes)) >= roomBytes[game];
  }

  /** A receipt that is no longer true of the game is evidence, and stays. */
  private async store(
    event: NostrEvent,
    held: readonly Receipt[],
    covered: readonly Covered[],
  ): Promise<void> {
    const all = [readReceipt(event) as Receipt, ...held].sort((a, b) => b.until - a.until);
    // The play comes newest first, so each player's first conclusion stands. A false claim then displaces nobody else's.
    const concludedAt = new Map(
      covered.flatMap(({ kind, pubkey, created_at }) =>
        kind === Kind.conclusion ? [[pubkey, created_at]] : [],
      ),
    );
    const firsts = [...concludedAt.values()].map((time) => all.findLast(({ until }) => time <= until));
    const spare = all
      .slice(LATEST_KEPT)
      .filter((one) => !firsts.includes(one) && isTrueOf(one, covered, sha256));
    if (spare.some(({ id }) => id === event.id)) return;
    await this.writer.add({ event, json: JSON.stringify(event) });
    if (spare.length > 0) await this.removals.add(spare.map(({ id }) => id));
  }
}
