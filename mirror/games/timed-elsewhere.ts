// The games that name another address than the source's. They are taken second hand, or else the report says why not.

import { setImmediate as nextTurn } from 'node:timers/promises';
import { npubEncode } from 'nostr-tools/nip19';
import { sourceOn } from '../../games/replay/sources.js';
import { type NostrEvent, tagValues } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import type { FoundedSession } from '../../shared/session/events.js';
import { timingKeyOf } from '../../shared/session/tags.js';
import { MAX_COPY_GAPS, type Stray } from '../ledger.js';
import { askOrigins, chainThrough, MAX_SESSIONS_ASKED } from '../second-hand/origin.js';
import { type Taken, takeSecondHand } from '../second-hand/take.js';
import { inPortions } from '../selection.js';
import { fetchOptionsOf } from '../settings.js';
import { readReceipts } from '../source/offered-receipts.js';
import type { Source } from '../source/source.js';
import { type HeldGame, readHeldGames } from '../store/held-game.js';
import { holdsAny } from '../store/store.js';
import { hasTimed } from './authority.js';
import { copyProfiles, copyRelated } from './related.js';
import type { SettledGames } from './settled.js';

const MAX_WAITING_SESSIONS = 1000;

export class TimedElsewhere {
  /** Sessions, until the reading that brought them has ended. */
  readonly waiting: NostrEvent[] = [];
  private readonly witnesses: readonly string[];
  /** What was left out, until the source is seen to time anything at all. From then on these are strays. */
  private leftOut: Stray[] | undefined = [];

  constructor(
    private readonly source: Source,
    private readonly settled: SettledGames,
  ) {
    this.witnesses = source.settings.selection.witnesses ?? [];
  }

  /** The named keys, and the source's own, since a relay times games under each of its addresses. */
  async keys(): Promise<string[]> {
    return this.source.store.witness ? [...this.witnesses, (await this.ownKey()) ?? []].flat() : [];
  }

  /** For a founding or a session that the store lacks. Second hand, a founding comes with its game, or not at all. */
  async addNew(event: NostrEvent): Promise<void> {
    if ((await this.keys()).length === 0) await this.leaveOut(event);
    else if (event.kind === Kind.gameSession) await this.add(event);
  }

  async add(session: NostrEvent): Promise<void> {
    if (this.waiting.push(session) >= MAX_WAITING_SESSIONS) await this.copyWaiting();
  }

  async copyWaiting(): Promise<void> {
    const games: FoundedSession[] = [];
    for (const some of inPortions(this.waiting.splice(0), MAX_SESSIONS_ASKED))
      games.push(...(await this.copy(some)));
    await copyRelated(this.source, games);
    await copyProfiles(this.source, new Set(games.flatMap(({ session }) => Object.values(session.players))));
  }

  private async leaveOut(event: NostrEvent): Promise<void> {
    const { id } = event;
    const { leftOut, source } = this;
    if (await holdsAny(source.store, id)) return;
    const named = tagValues(event, 'timing_relay').join(' and ').slice(0, 200);
    const unvouched = this.witnesses.length > 0 ? ', and no receipt of a named key vouches for it' : '';
    const reason = `it is timed by ${named || 'no relay'}, not by ${source.address}${unvouched}`;
    if (named && leftOut && leftOut.length < MAX_COPY_GAPS) leftOut.push({ id, reason });
    else source.ledger.stray(id, reason);
  }

  get awaitsSignOfTiming(): boolean {
    return this.leftOut !== undefined;
  }

  noteThatSourceTimes(): void {
    for (const { id, reason } of this.leftOut ?? []) this.source.ledger.stray(id, reason);
    this.leftOut = undefined;
  }

  /** A source that has timed none of its games is an archive, or was named by another address than its players use. */
  async endPass(): Promise<void> {
    const { store, ledger } = this.source;
    for (const { id, reason } of this.leftOut ?? []) {
      if (!(await holdsAny(store, id))) this.refuse(id, `blocked: ${reason}`);
    }
    if (this.leftOut?.length && this.witnesses.length === 0)
      ledger.note('to copy games from an archive, name a key whose receipts you trust with --witness');
    this.leftOut = undefined;
  }

  /** The key with which the source says that it signs as a timer. */
  private async ownKey(): Promise<string | undefined> {
    const { key, signsReceipts, windowSeconds } = await this.source.timing();
    return signsReceipts && windowSeconds !== undefined ? key : undefined;
  }

  /** Gives the games that the archive now holds on a witness's word. */
  private async copy(sessions: readonly NostrEvent[]): Promise<FoundedSession[]> {
    const { source, witnesses } = this;
    const { relay, store, ledger } = source;
    const keys = await this.keys();
    if (keys.length === 0) {
      for (const session of sessions) await this.leaveOut(session);
      return [];
    }
    const own = await this.ownKey();
    const keysFor = async (game: FoundedSession): Promise<readonly string[]> =>
      own && (await hasTimed(source, game, own)) ? [...witnesses, own] : witnesses;
    // Receipts first: an archive stores them last, so it then holds all that they cover.
    const keysById = new Map(sessions.map((session) => [session.id, [...keys, timingKeyOf(session)]]));
    const offered = await readReceipts(source, keysById);
    const games: FoundedSession[] = [];
    let told: Record<string, unknown> | undefined;
    for (const session of sessions) {
      await nextTurn();
      const { id } = session;
      const receipts = offered.of(id);
      const offer = { session, receipts, keysFor, source: sourceOn(relay) };
      const outcome = await takeSecondHand(offer, store, async (timingRelay) => {
        told ??= await askOrigins(relay.url, [...keysById.keys()], fetchOptionsOf(source.settings));
        return chainThrough(timingRelay, told[id], source.address);
      });
      const claim = receipts.find(({ key, role }) => key === own && role === 'timer');
      if (outcome.state === 'taken') games.push(await this.enter(outcome));
      else if (outcome.state === 'no-game') ledger.stray(id, outcome.reason);
      else if (outcome.state === 'refused') this.refuse(id, outcome.reason);
      else if (!claim) await this.leaveOut(session);
      else if (!(await holdsAny(store, id))) {
        const remedy = `mirror that address, or trust the source with --witness ${npubEncode(claim.key)}`;
        const named = claim.timingRelay.slice(0, 200);
        this.refuse(id, `the source has signed as its timer, but it names ${named}; ${remedy}`);
      } else if (!(await holdsAny(store, claim.id))) {
        const remedy = `if its operator tells you that this is their key, add --witness ${npubEncode(claim.key)}`;
        const reason = `the game ${id} is no longer updated, since another key timed it; ${remedy}`;
        ledger.lacks({ item: 'receipts', state: 'refused', id: claim.id, reason });
      }
    }
    return games;
  }

  private async enter({ game, copied, held, later, hasConclusion }: Taken): Promise<FoundedSession> {
    const { ledger, watch, store } = this.source;
    for (const { kind, id } of copied) {
      const item = kind === Kind.receipt ? 'receipts' : 'sessionEvents';
      ledger.got(item, id, 'copied');
      watch.see(item, id);
    }
    if (later.length === 0) {
      const [{ events, receipts }] = (await readHeldGames(store, [game])) as [HeldGame];
      const play = events.filter(({ kind }) => kind !== Kind.gameSession);
      await this.settled.add(
        game,
        [...play, ...receipts].map(({ id }) => id),
      );
    }
    for (const id of held) ledger.got('sessionEvents', id, 'held');
    const late = 'later than any receipt of a named key';
    if (hasConclusion || !later.some(({ kind }) => kind === Kind.conclusion))
      for (const { id } of later) ledger.stray(id, `it is ${late}`);
    else this.refuse(game.session.id, `it is copied without its conclusion, which is ${late}`);
    return game;
  }

  private refuse(id: string, reason: string): void {
    this.source.ledger.lacks({ item: 'sessionEvents', state: 'refused', id, reason });
  }
}
