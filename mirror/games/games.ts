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
import { readLacking, type Take } from '../source/read.js';
import type { Excuse, Source } from '../source/source.js';
import { guardOfHeldGames, timedBySource } from './authority.js';
import { copyPlay, type FindGame } from './play.js';
import { copyReceipts } from './receipts.js';
import { copyRelated } from './related.js';
import { TimedElsewhere } from './timed-elsewhere.js';

export const FOUNDING_KINDS: number[] = [Kind.openChallenge, Kind.pairing, Kind.directChallenge];
const MAX_UNKEPT_FOUNDINGS = 100_000;
/** Between two looks at a game whose conclusion could not be witnessed yet. */
const LOOK_AGAIN_MS = 3000;
const MAX_LOOKS = 40;

export class GameCopier {
  readonly elsewhere: TimedElsewhere;
  /** When a follower should call `lookAgain`, by `performance.now`. */
  dueAtMs: number = Infinity;
  private readonly justEnded = new Map<string, { game: FoundedSession; looks: number }>();
  /** The ids of the Rule Systems whose games are wanted; all games, if absent. They may have come from another source. */
  private readonly rules: Set<string> | undefined;
  /** Foundings that the store would not take. Each is a gap only if a session stands on it. */
  private readonly unkept = new Map<string, string>();

  constructor(readonly source: Source) {
    this.elsewhere = new TimedElsewhere(source);
    this.rules = isNarrowed(source.settings.selection) ? new Set() : undefined;
  }

  async copyAll(): Promise<void> {
    const { store, selection } = this.source.settings;
    if (this.rules) await this.addRules(selectedIn(store.log, selection));
    else await this.copyMatching({});
    await this.elsewhere.endPass();
    for (const id of (await this.source.timing()).withheld)
      this.source.ledger.note(`${this.source.address} withholds the game ${id}`);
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
    for (const kinds of [FOUNDING_KINDS, [Kind.gameSession]]) {
      const filter = { ...scope, kinds };
      const { held } = await readLacking(this.source, 'sessionEvents', filter, this.takeNew);
      await this.updateHeld(filter, held);
      await this.elsewhere.copyWaiting();
    }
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
    await this.takeSessions(sessions);
  };

  private async takeSessions(sessions: readonly NostrEvent[]): Promise<void> {
    const { source } = this;
    const byId = new Map(sessions.map((session) => [session.id, session]));
    // Asked when a move is refused. Such a session is left out: it may yet prove a game, if its founding comes.
    const unproven = new Set<string>();
    const findGame: FindGame = async (id) => {
      const [game] = await this.gameIn(byId.get(id));
      if (!game) unproven.add(id);
      return game?.session;
    };
    // Moves first: a copy that is cut short then has no such game, rather than a game with a wrong verdict.
    const incomplete = await copyPlay(source, byId.keys(), findGame);
    const whole = sessions.filter(({ id }) => !incomplete.has(id) && !unproven.has(id));
    const kept = await source.keep('sessionEvents', whole, { origin: [source.address], excuse: this.excuse });
    const games: FoundedSession[] = [];
    for (const session of kept) games.push(...(await this.gameIn(session)));
    await this.complete(games);
  }

  /** Copies what held games have gained. With `held`, only the matches that the source has too, and counts them. */
  async updateHeld(filter: WireFilter, held?: ReadonlySet<string>): Promise<void> {
    const { source } = this;
    const sessions: string[] = [];
    const games: FoundedSession[] = [];
    const [isTimed, mayChange] = [timedBySource(source), guardOfHeldGames(source)];
    for await (const event of storedEvents(source.store.log, filter)) {
      if (held?.has(event.id) === false || !this.isWanted(event)) continue;
      const isSession = event.kind === Kind.gameSession;
      if (!(await isTimed(event)) || (isSession && !(await mayChange(event)))) {
        if (isSession) await this.elsewhere.add(event);
        continue;
      }
      this.elsewhere.noteThatSourceTimes();
      if (held) source.ledger.got('sessionEvents', event.id, 'held');
      if (!isSession) continue;
      sessions.push(event.id);
      games.push(...(await this.gameIn(event)));
    }
    const incomplete = await copyPlay(source, sessions, this.findGame);
    await this.complete(games.filter(({ session }) => !incomplete.has(session.id)));
  }

  /** For games that the source timed, once their moves are held: their receipts, and their related events. */
  private async complete(games: readonly FoundedSession[]): Promise<void> {
    if (games.length === 0) return;
    const { source, justEnded } = this;
    const { witness } = source.store;
    const timing = await source.timing(0);
    for (const some of inPortions(games)) {
      const tooRecent = witness && (await copyReceipts({ source, witness, timing }, some));
      for (const game of some) {
        const { id } = game.session;
        const looks = (justEnded.get(id)?.looks ?? 0) + 1;
        if (tooRecent?.has(id) && looks < MAX_LOOKS) justEnded.set(id, { game, looks });
        else justEnded.delete(id);
      }
    }
    this.dueAtMs = justEnded.size > 0 ? Math.min(this.dueAtMs, performance.now() + LOOK_AGAIN_MS) : Infinity;
    await copyRelated(source, games, timing);
  }

  lookAgain(): Promise<void> {
    this.dueAtMs = Infinity;
    return this.complete([...this.justEnded.values()].map(({ game }) => game));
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
