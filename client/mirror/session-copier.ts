import { setImmediate as nextTurn } from 'node:timers/promises';
import { eventId, type NostrEvent, tagValues } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { WRONG_ID, WRONG_SIGNATURE } from '../../shared/nostr/signature.js';
import { tryServerUrl } from '../../shared/server-url.js';
import { gatherTerms, NoGame } from '../../shared/session/events.js';
import type { GameSession } from '../../shared/session/session.js';
import { marked } from '../../shared/session/tags.js';
import { type Excuse, type Ledger, MAX_LISTED_GAPS, type Stray } from './ledger.js';
import { type FindGame, PLAY_KINDS, PlayCopier, sessionOf } from './play-copier.js';
import { inPortions } from './selection.js';
import type { SourceReader } from './source-reader.js';
import type { MirrorTarget } from './target.js';

const FOUNDING_KINDS: number[] = [Kind.openChallenge, Kind.pairing, Kind.directChallenge];
const MAX_UNKEPT_FOUNDINGS = 100_000;

/**
 * Archives the games that one source timed. Only that relay vouches for when their events arrived:
 * from any other, a player could slip a back-dated move into a finished game.
 */
export class SessionCopier {
  private readonly source: string;
  private readonly play: PlayCopier;
  /** What names another timing relay, until the source is seen to time anything at all. */
  private timedElsewhere: Stray[] | undefined = [];
  /** Foundings that the target would not take. Each is a gap only if a session stands on it. */
  private readonly unkept = new Map<string, string>();

  constructor(
    private readonly reader: SourceReader,
    private readonly target: MirrorTarget,
    private readonly ledger: Ledger,
    /** The ids of the Rule Systems whose games are wanted; all games, if absent. */
    private readonly rules: ReadonlySet<string> | undefined,
  ) {
    this.source = reader.relay.url.relay;
    this.play = new PlayCopier(reader, target, ledger);
  }

  /** Every game under the given Rule Systems, or every game at all. */
  async copyAll(rules: Iterable<string> | undefined = this.rules): Promise<void> {
    for (const scope of rules ? inPortions(rules).map((ids) => ({ '#e': ids })) : [{}]) {
      for (const kinds of [FOUNDING_KINDS, [Kind.gameSession]]) {
        const filter = { ...scope, kinds };
        const { held } = await this.reader.read('sessionEvents', filter, (events) =>
          this.takeFoundingsAndSessions(events),
        );
        const sessions: string[] = [];
        for await (const event of this.target.events(filter)) {
          if (!held.has(event.id) || !this.isWanted(event) || !this.isTimedHere(event)) continue;
          this.noteTimedHere();
          this.ledger.got('sessionEvents', event.id, 'held');
          if (event.kind !== Kind.gameSession) continue;
          sessions.push(event.id);
          await this.checkGame(event);
        }
        await this.play.copy(sessions, this.findGame);
      }
    }
    // A source that times none of its games is an archive, or was named by another address than its players use.
    for (const { id, reason } of this.timedElsewhere ?? []) {
      this.ledger.lacks({ item: 'sessionEvents', state: 'refused', id, reason: `blocked: ${reason}` });
    }
    this.timedElsewhere = undefined;
  }

  /** Takes what a live subscription brought. A move of a session that is not held comes with that session. */
  async takeLive(events: readonly NostrEvent[]): Promise<void> {
    await this.takeFoundingsAndSessions(events.filter(({ kind }) => FOUNDING_KINDS.includes(kind)));
    await this.takeFoundingsAndSessions(events.filter(({ kind }) => kind === Kind.gameSession));
    const played = events.filter(({ kind }) => PLAY_KINDS.includes(kind));
    const ids = played.flatMap((event) => sessionOf(event) ?? []);
    const sessions = new Set<string | undefined>();
    for await (const session of this.target.events({ ids, kinds: [Kind.gameSession] })) {
      if (this.isWanted(session) && this.isTimedHere(session)) sessions.add(session.id);
    }
    const ofKind = (kind: number): NostrEvent[] =>
      played.filter((event) => event.kind === kind && sessions.has(sessionOf(event)));
    await this.play.keep(ofKind(Kind.ply), this.findGame);
    // A move may have come damaged, so a conclusion is taken only with a new reading of its whole game.
    const concluded = new Set(ofKind(Kind.conclusion).flatMap((event) => sessionOf(event) ?? []));
    await this.play.copy([...concluded], this.findGame);
  }

  private isWanted(event: NostrEvent): boolean {
    const { rules } = this;
    return !rules || marked(event, 'e', 'rules').some((id) => rules.has(id));
  }

  private isTimedHere(event: NostrEvent): boolean {
    const [relay, another] = tagValues(event, 'timing_relay');
    return relay !== undefined && another === undefined && tryServerUrl(relay)?.relay === this.source;
  }

  private noteTimedHere(): void {
    for (const { id, reason } of this.timedElsewhere ?? []) this.ledger.stray(id, reason);
    this.timedElsewhere = undefined;
  }

  private noteUntimed(event: NostrEvent): void {
    const named = tagValues(event, 'timing_relay').join(' and ').slice(0, 200);
    const { id } = event;
    const reason = `it is timed by ${named || 'no relay'}, not by ${this.source}`;
    const { timedElsewhere } = this;
    if (named && timedElsewhere && timedElsewhere.length < MAX_LISTED_GAPS)
      timedElsewhere.push({ id, reason });
    else this.ledger.stray(id, reason);
  }

  /** For the events that name their timing relay themselves: foundings and sessions. */
  private async takeFoundingsAndSessions(events: readonly NostrEvent[]): Promise<void> {
    const timedHere: NostrEvent[] = [];
    for (const event of events) {
      // Checked here too: a session's moves are copied before it, on the word of its tags.
      const hash = eventId(event);
      if (hash !== event.id) {
        await this.ledger.refused(
          this.target,
          { item: 'sessionEvents', id: event.id, reason: String(WRONG_ID) },
          hash,
        );
      } else if (!this.isWanted(event)) continue;
      else if (this.isTimedHere(event)) timedHere.push(event);
      else if (!(await this.target.has(event.id))) this.noteUntimed(event);
    }
    if (timedHere.length > 0) this.noteTimedHere();
    const foundings = timedHere.filter(({ kind }) => kind !== Kind.gameSession);
    await this.ledger.copy(this.target, 'sessionEvents', foundings, { excuse: this.excuse });

    const sessions = timedHere.filter(({ kind }) => kind === Kind.gameSession);
    const byId = new Map(sessions.map((session) => [session.id, session]));
    // Asked when a move is refused. Such a session is left out: it may yet prove a game, if its founding comes.
    const unproven = new Set<string>();
    const findGame: FindGame = async (id) => {
      const game = await this.gameIn(byId.get(id));
      if (!game) unproven.add(id);
      return game;
    };
    // Moves first: a copy that is cut short then has no such game, rather than a game with a wrong verdict.
    const incomplete = await this.play.copy([...byId.keys()], findGame);
    const whole = sessions.filter(({ id }) => !incomplete.has(id) && !unproven.has(id));
    const options = { origin: this.source, excuse: this.excuse };
    for (const session of await this.ledger.copy(this.target, 'sessionEvents', whole, options)) {
      await this.checkGame(session);
    }
  }

  /** Anyone can give a laxer relay a founding or a session that we would not take, such as a very large one. */
  private readonly excuse: Excuse = async (event, refusal) => {
    const isSession = event.kind === Kind.gameSession;
    if (refusal === WRONG_SIGNATURE || refusal.prefix === 'blocked') return undefined;
    if (isSession ? await this.gameIn(event) : this.unkept.size >= MAX_UNKEPT_FOUNDINGS) return undefined;
    if (!isSession) this.unkept.set(event.id, String(refusal));
    return `it was not kept (${refusal})`;
  };

  private readonly findGame: FindGame = async (id) => this.gameIn(await this.findHeld(id));

  private async findHeld(id: string): Promise<NostrEvent | undefined> {
    for await (const event of this.target.events({ ids: [id] })) return event;
    const reason = this.unkept.get(id);
    if (reason !== undefined) this.ledger.lacks({ item: 'sessionEvents', state: 'refused', id, reason });
    return undefined;
  }

  /** A session that is no game is entered as a stray. */
  private async gameIn(session: NostrEvent | undefined): Promise<GameSession | undefined> {
    if (!session) return undefined;
    await nextTurn();
    try {
      return (await gatherTerms(session, (id) => this.findHeld(id))).session;
    } catch (error) {
      if (!(error instanceof NoGame)) throw error;
      this.ledger.stray(session.id, error.message);
      return undefined;
    }
  }

  private async checkGame(session: NostrEvent): Promise<void> {
    const id = (await this.gameIn(session))?.rules;
    if (id === undefined || (await this.target.has(id))) return;
    this.ledger.lacksUnlessNoted({
      item: 'ruleSystems',
      state: 'absent',
      id,
      reason: `the session ${session.id} names it`,
    });
  }
}
