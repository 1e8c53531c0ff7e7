// The second step of a pass: archives a source's games. Foundings come first. Each session comes after its moves, and
// before its receipts and related events. Only the relay that timed a game vouches for when its events arrived: through
// any other, a player could slip a back-dated move into a finished game, so those come only with a receipt that counts.

import { setImmediate as nextTurn } from 'node:timers/promises';
import { findStoredEvent, storedEvents } from '../../relay/store/queries.js';
import { eventId, type NostrEvent } from '../../shared/nostr/event.js';
import type { WireFilter } from '../../shared/nostr/filter.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { WRONG_ID, WRONG_SIGNATURE } from '../../shared/nostr/signature.js';
import { counted } from '../../shared/printable.js';
import { type FoundedSession, gatherTerms, NoGame } from '../../shared/session/events.js';
import { marked } from '../../shared/session/tags.js';
import { inPortions, isNarrowed, selectedIn } from '../selection.js';
import { readReceipts } from '../source/offered-receipts.js';
import { readLacking, type Take } from '../source/read.js';
import type { Excuse, Source } from '../source/source.js';
import { watchSourceGames } from '../watch/lost-events.js';
import { guardOfHeldGames, timedBySource, withRetirements } from './authority.js';
import { copyPlay, copyRivals, type FindGame } from './play.js';
import { copyReceipts, timerKeysOf } from './receipts.js';
import { copyProfiles, copyRelated, copyValidations } from './related.js';
import { SettledGames } from './settled.js';
import { TimedElsewhere } from './timed-elsewhere.js';

export const FOUNDING_KINDS: number[] = [Kind.openChallenge, Kind.pairing, Kind.directChallenge];
const MAX_UNKEPT_FOUNDINGS = 100_000;
/** Between two looks at a game whose conclusion could not be witnessed yet. */
const LOOK_AGAIN_MS = 3000;
const GAMES_AT_ONCE = 200;
const MAX_LOOKS = 40;

export class GameCopier {
  readonly elsewhere: TimedElsewhere;
  /** When a follower should call `lookAgain`, by `performance.now`. */
  dueAtMs: number = Infinity;
  /** By session, the looks that it has had. */
  private readonly justEnded = new Map<string, number>();
  private readonly settled: SettledGames;
  /** Those whose profiles are still to be read. */
  private readonly players = new Set<string>();
  /** The ids of the Rule Systems whose games are wanted; all games, if absent. They may have come from another source. */
  private readonly rules: Set<string> | undefined;
  /** Foundings that the store would not take. Each is a gap only if a session stands on it. */
  private readonly unkept = new Map<string, string>();

  constructor(readonly source: Source) {
    this.settled = new SettledGames(source);
    this.elsewhere = new TimedElsewhere(source, this.settled);
    this.rules = isNarrowed(source.settings.selection) ? new Set() : undefined;
  }

  async copyAll(): Promise<void> {
    const { store, selection } = this.source.settings;
    await this.settled.open();
    await withRetirements(this.source, () =>
      this.rules ? this.addRules(selectedIn(store.log, selection)) : this.copyMatching({}),
    );
    await this.elsewhere.endPass();
    await copyValidations(this.source);
    await this.finish();
    await watchSourceGames(this.source);
  }

  /** Ends a pass, or a batch of live events. */
  async finish(): Promise<void> {
    await copyProfiles(this.source, this.players);
    this.players.clear();
    // First, since no later pass reads a settled game to see what the source has shown of it.
    await this.source.watch.save();
    await this.settled.save();
  }

  /** Copies the games of Rule Systems that have joined the selection. Where all games are wanted, there is nothing to add. */
  async addRules(ruleSystems: AsyncIterable<NostrEvent> | NostrEvent[]): Promise<void> {
    if (!this.rules) return;
    const added: string[] = [];
    for await (const { id } of ruleSystems) added.push(id);
    for (const id of added) this.rules.add(id);
    for (const ids of inPortions(added)) await this.copyMatching({ '#e': ids });
  }

  private async copyMatching(scope: WireFilter): Promise<void> {
    const { source, settled } = this;
    const foundings = await readLacking(
      source,
      'sessionEvents',
      { ...scope, kinds: FOUNDING_KINDS },
      this.takeNew,
    );
    const unsettled: string[] = [];
    for (const id of foundings.held) {
      if (settled.has(id)) source.ledger.got('sessionEvents', id, 'held');
      else unsettled.push(id);
    }
    for (const ids of inPortions(unsettled)) await this.updateHeld({ ids }, foundings.held);

    const filter = { ...scope, kinds: [Kind.gameSession] };
    const { held } = await readLacking(source, 'sessionEvents', filter, this.takeNew);
    const resting = await this.updateHeld(filter, held);
    for (const ids of inPortions(await settled.withNews(resting))) await this.updateHeld({ ids });
    await this.elsewhere.copyWaiting();
  }

  /** For foundings and sessions that the store lacks. They name their timing relay themselves. */
  readonly takeNew: Take = async (events) => {
    const { source, elsewhere } = this;
    const [foundings, sessions]: [NostrEvent[], NostrEvent[]] = [[], []];
    const [isTimed, mayChange] = [timedBySource(source), guardOfHeldGames(source)];
    for (const event of events) {
      // Checked here too: a session's moves are copied before it, on the word of its tags.
      const hash = eventId(event);
      if (hash !== event.id)
        await source.refuse({ item: 'sessionEvents', id: event.id, reason: String(WRONG_ID) }, hash);
      else if (!this.isWanted(event)) continue;
      else if (!(await isTimed(event))) await elsewhere.addNew(event);
      else if (event.kind !== Kind.gameSession) foundings.push(event);
      else if (await mayChange(event)) sessions.push(event);
    }
    if (foundings.length + sessions.length > 0) elsewhere.noteThatSourceTimes();
    await source.keep('sessionEvents', foundings, { excuse: this.excuse });
    for (const some of inPortions(sessions, GAMES_AT_ONCE)) await this.copyGames(some, true);
  };

  /**
   * Copies what held games have gained. With `held`, it counts the matches that the source has too, takes only those,
   * and gives the settled sessions among them in place of reading their games.
   */
  async updateHeld(filter: WireFilter, held?: ReadonlySet<string>): Promise<Set<string>> {
    const { source } = this;
    const sessions: NostrEvent[] = [];
    const resting = new Set<string>();
    const [isTimed, mayChange] = [timedBySource(source), guardOfHeldGames(source)];
    for await (const event of storedEvents(source.store.log, filter)) {
      if (held?.has(event.id) === false || !this.isWanted(event)) continue;
      const isSession = event.kind === Kind.gameSession;
      if (held && isSession && this.settled.has(event.id)) {
        source.ledger.got('sessionEvents', event.id, 'held');
        if (this.elsewhere.awaitsSignOfTiming && (await isTimed(event))) this.elsewhere.noteThatSourceTimes();
        resting.add(event.id);
        for (const player of marked(event, 'p', 'player')) this.players.add(player);
        continue;
      }
      if (!(await isTimed(event)) || (isSession && !(await mayChange(event)))) {
        if (isSession) await this.elsewhere.add(event);
        continue;
      }
      this.elsewhere.noteThatSourceTimes();
      if (held) source.ledger.got('sessionEvents', event.id, 'held');
      if (isSession && sessions.push(event) === GAMES_AT_ONCE)
        await this.copyGames(sessions.splice(0), false);
    }
    if (sessions.length > 0) await this.copyGames(sessions, false);
    return resting;
  }

  /** For a portion of sessions that the source timed. Each step is one query and a few transactions, for all of them. */
  private async copyGames(sessions: readonly NostrEvent[], areNew: boolean): Promise<void> {
    const { source, justEnded } = this;
    const { witness } = source.store;
    const games = new Map<string, FoundedSession>();
    for (const session of sessions)
      for (const game of await this.gameIn(session)) games.set(session.id, game);
    // The clock and the receipts come before the moves, which then are all that either can speak of.
    const timing = await source.timing(0);
    const keys = new Map([...games].map(([id, game]) => [id, timerKeysOf(game, timing)]));
    const offered = witness && keys.size > 0 && (await readReceipts(source, keys));

    // Asked when a move is refused. Such a session is left out: it may yet prove a game, if its founding comes.
    const unproven = new Set<string>();
    const findGame: FindGame = async (id) => {
      if (!games.has(id)) unproven.add(id);
      return games.get(id)?.session;
    };
    const seen = new Set<string>();
    // Moves first: a copy that is cut short then has no such game, rather than a game with a wrong verdict.
    const incomplete = await copyPlay(
      source,
      sessions.map(({ id }) => id),
      findGame,
      seen,
    );
    const whole = sessions.filter(({ id }) => !incomplete.has(id) && !unproven.has(id));
    const how = { origin: [source.address], excuse: this.excuse };
    const kept = areNew ? await source.keep('sessionEvents', whole, how) : whole;
    const held = kept.flatMap(({ id }) => games.get(id) ?? []);
    for (const { session } of held)
      for (const player of Object.values(session.players)) this.players.add(player);
    await copyRelated(source, held, timing);
    if (!offered) return;

    const job = { source, witness, timing, offered, seen };
    const complete = new Set(held.length > 0 ? await copyRivals(source, held, seen) : []);
    const { tooRecent, settled } = await copyReceipts(job, [...games.values()], complete);
    for (const [game, events] of settled) await this.settled.add(game, events);
    for (const { id } of sessions) {
      const looks = (justEnded.get(id) ?? 0) + 1;
      if (tooRecent.has(id) && looks < MAX_LOOKS) justEnded.set(id, looks);
      else justEnded.delete(id);
    }
    this.dueAtMs = justEnded.size > 0 ? Math.min(this.dueAtMs, performance.now() + LOOK_AGAIN_MS) : Infinity;
  }

  async lookAgain(): Promise<void> {
    this.dueAtMs = Infinity;
    for (const ids of inPortions(this.justEnded.keys()))
      await this.updateHeld({ kinds: [Kind.gameSession], ids });
  }

  /** For a single pass, which does not wait to look again. */
  noteJustEnded(): void {
    if (this.justEnded.size === 0) return;
    const games = counted(this.justEnded.size, 'game has', 'games have');
    this.source.ledger.note(
      `${games} only just ended; run this again in a minute, for receipts that cover the end`,
    );
  }

  isWanted(event: NostrEvent): boolean {
    const { rules } = this;
    return !rules || marked(event, 'e', 'rules').some((id) => rules.has(id));
  }

  /** Anyone can give a laxer relay a founding or a session that we would not take, such as a very large one. */
  private readonly excuse: Excuse = async (event, refusal) => {
    const isSession = event.kind === Kind.gameSession;
    if (refusal === WRONG_SIGNATURE || refusal.prefix === 'blocked') return undefined;
    if (isSession ? (await this.gameIn(event)).length > 0 : this.unkept.size >= MAX_UNKEPT_FOUNDINGS)
      return undefined;
    if (!isSession) this.unkept.set(event.id, String(refusal));
    return `it was not kept (${refusal})`;
  };

  readonly findGame: FindGame = async (id) => (await this.gameIn(await this.findHeld(id)))[0]?.session;

  private async findHeld(id: string): Promise<NostrEvent | undefined> {
    const event = await findStoredEvent(this.source.store.log, id);
    const reason = event ? undefined : this.unkept.get(id);
    if (reason !== undefined)
      this.source.ledger.lacks({ item: 'sessionEvents', state: 'refused', id, reason });
    return event;
  }

  /** The game, if the session is one. If not, it is entered as a stray. */
  private async gameIn(session: NostrEvent | undefined): Promise<FoundedSession[]> {
    if (!session) return [];
    await nextTurn();
    try {
      return [await gatherTerms(session, (id) => this.findHeld(id))];
    } catch (error) {
      if (!(error instanceof NoGame)) throw error;
      this.source.ledger.stray(session.id, error.message);
      return [];
    }
  }
}
