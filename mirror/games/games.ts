import { setImmediate as nextTurn } from 'node:timers/promises';
import { eventId, type NostrEvent, tagValues } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { WRONG_ID, WRONG_SIGNATURE } from '../../shared/nostr/signature.js';
import { parentOf } from '../../shared/receipt/selection.js';
import { type FoundedSession, gatherTerms, NoGame } from '../../shared/session/events.js';
import { marked } from '../../shared/session/tags.js';
import { type Excuse, type Ledger, MAX_LISTED_GAPS, type Stray } from '../ledger.js';
import { inPortions } from '../selection.js';
import type { MirrorSettings } from '../settings.js';
import type { SourceReader } from '../source/read.js';
import type { MirrorTarget } from '../target.js';
import { Companions } from './companions.js';
import { findHeld } from '../store/held-game.js';
import { type FindGame, PLAY_KINDS, PlayCopier } from './play.js';
import { SecondHandCopier } from './timed-elsewhere.js';
import { SourceTimer } from './authority.js';
import { isTimedBy } from '../source/timing.js';

const FOUNDING_KINDS: number[] = [Kind.openChallenge, Kind.pairing, Kind.directChallenge];
const MAX_UNKEPT_FOUNDINGS = 100_000;
const MAX_WAITING_SESSIONS = 1000;

/**
 * Archives the games that one source timed. Only that relay vouches for when their events arrived: from any
 * other, a player could slip a back-dated move into a finished game, so those come only with a named key's receipt.
 */
export class SessionCopier {
  private readonly source: string;
  private readonly target: MirrorTarget;
  private readonly play: PlayCopier;
  private readonly secondHand: SecondHandCopier;
  private readonly timer: SourceTimer;
  private readonly namesWitnesses: boolean;
  readonly companions: Companions;
  /** Sessions that another relay timed, until the reading that brought them has ended. */
  private foreign: NostrEvent[] = [];
  /** What names another timing relay, until the source is seen to time anything at all. */
  private timedElsewhere: Stray[] | undefined = [];
  /** Foundings that the target would not take. Each is a gap only if a session stands on it. */
  private readonly unkept = new Map<string, string>();

  constructor(
    private readonly reader: SourceReader,
    settings: MirrorSettings,
    private readonly ledger: Ledger,
    /** The ids of the Rule Systems whose games are wanted; all games, if absent. */
    private readonly rules: ReadonlySet<string> | undefined,
  ) {
    const { target, selection } = settings;
    this.target = target;
    this.source = reader.relay.url.relay;
    this.play = new PlayCopier(reader, target, ledger);
    this.timer = new SourceTimer(reader.relay.url, settings, ledger);
    this.companions = new Companions(reader, settings, ledger, this.play, this.timer);
    this.secondHand = new SecondHandCopier(reader, settings, ledger, this.timer);
    this.namesWitnesses = Boolean(selection.witnesses?.length);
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
        const games: FoundedSession[] = [];
        const mayChange = this.timer.guard();
        for await (const event of this.target.events(filter)) {
          if (!held.has(event.id) || !this.isWanted(event)) continue;
          const isSession = event.kind === Kind.gameSession;
          if (!isTimedBy(event, this.source) || (isSession && !(await mayChange(event)))) {
            if (isSession) this.foreign.push(event);
            if (this.foreign.length >= MAX_WAITING_SESSIONS) await this.takeForeign();
            continue;
          }
          this.noteTimedHere();
          this.ledger.got('sessionEvents', event.id, 'held');
          if (!isSession) continue;
          sessions.push(event.id);
          games.push(...(await this.checkGame(event)));
        }
        const incomplete = await this.play.copy(sessions, this.findGame);
        await this.companions.copyFirstHand(games.filter(({ session }) => !incomplete.has(session.id)));
        await this.takeForeign();
      }
    }
    // A source that times none of its games is an archive, or was named by another address than its players use.
    for (const { id, reason } of this.timedElsewhere ?? []) {
      if (await this.target.has(id)) continue;
      this.ledger.lacks({ item: 'sessionEvents', state: 'refused', id, reason: `blocked: ${reason}` });
    }
    if (this.timedElsewhere?.length && !this.namesWitnesses)
      this.ledger.note('to copy games from an archive, name a key whose receipts you trust with --witness');
    this.timedElsewhere = undefined;
  }

  /** Takes what a live subscription brought. A move of a session that is not held comes with that session. */
  async takeLive(events: readonly NostrEvent[]): Promise<void> {
    await this.takeFoundingsAndSessions(events.filter(({ kind }) => FOUNDING_KINDS.includes(kind)));
    await this.takeFoundingsAndSessions(events.filter(({ kind }) => kind === Kind.gameSession));
    const played = events.filter(({ kind }) => PLAY_KINDS.includes(kind));
    const ids = played.flatMap((event) => parentOf(event) ?? []);
    const sessions = new Set<string | undefined>();
    const mayChange = this.timer.guard();
    const isOwn = async (session: NostrEvent): Promise<boolean> =>
      isTimedBy(session, this.source) && mayChange(session);
    for await (const session of this.target.events({ ids, kinds: [Kind.gameSession] })) {
      if (this.isWanted(session) && (await isOwn(session))) sessions.add(session.id);
    }
    const ofKind = (kind: number): NostrEvent[] =>
      played.filter((event) => event.kind === kind && sessions.has(parentOf(event)));
    await this.play.keep(ofKind(Kind.ply), this.findGame);
    // A move may have come damaged, so a conclusion is taken only with a new reading of its whole game.
    const concluded = new Set(ofKind(Kind.conclusion).flatMap((event) => parentOf(event) ?? []));
    const incomplete = await this.play.copy([...concluded], this.findGame);

    // An archive stores a game's receipts last, so they and not its session say when to take it.
    this.foreign = [];
    const named = this.companions.sessionsNamedBy(events);
    const games: FoundedSession[] = [];
    for (const id of new Set([...concluded, ...named])) {
      const session = await findHeld(this.target, id);
      if (session?.kind !== Kind.gameSession || !this.isWanted(session) || incomplete.has(id)) continue;
      if (await isOwn(session)) games.push(...(await this.checkGame(session)));
      else this.foreign.push(session);
    }
    await this.companions.copyFirstHand(games);
    for (const ids of inPortions(await this.secondHand.sessionsVouchedBy(events))) {
      await this.reader.read('sessionEvents', { kinds: [Kind.gameSession], ids }, (some) =>
        this.takeFoundingsAndSessions(some),
      );
    }
    await this.takeForeign();
    await this.companions.copyProfilesAmong(events);
  }

  private async takeForeign(): Promise<void> {
    if (this.foreign.length === 0) return;
    const { games, unvouched } = await this.secondHand.copy(this.foreign.splice(0));
    for (const game of games) await this.checkRules(game);
    for (const session of unvouched) if (!(await this.target.has(session.id))) this.noteUntimed(session);
    await this.companions.copySecondHand(games);
  }

  private isWanted(event: NostrEvent): boolean {
    const { rules } = this;
    return !rules || marked(event, 'e', 'rules').some((id) => rules.has(id));
  }

  private noteTimedHere(): void {
    for (const { id, reason } of this.timedElsewhere ?? []) this.ledger.stray(id, reason);
    this.timedElsewhere = undefined;
  }

  private noteUntimed(event: NostrEvent): void {
    const named = tagValues(event, 'timing_relay').join(' and ').slice(0, 200);
    const { id } = event;
    const unvouched = this.namesWitnesses ? ', and no receipt of a named key vouches for it' : '';
    const reason = `it is timed by ${named || 'no relay'}, not by ${this.source}${unvouched}`;
    const { timedElsewhere } = this;
    if (named && timedElsewhere && timedElsewhere.length < MAX_LISTED_GAPS)
      timedElsewhere.push({ id, reason });
    else this.ledger.stray(id, reason);
  }

  /** For the events that name their timing relay themselves: foundings and sessions. */
  private async takeFoundingsAndSessions(events: readonly NostrEvent[]): Promise<void> {
    const timedHere: NostrEvent[] = [];
    const mayChange = this.timer.guard();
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
      else if (isTimedBy(event, this.source)) {
        if (event.kind !== Kind.gameSession || (await mayChange(event))) timedHere.push(event);
      } else if ((await this.secondHand.keys()).length > 0) {
        // A founding comes with its game, or not at all.
        if (event.kind === Kind.gameSession) this.foreign.push(event);
      } else if (!(await this.target.has(event.id))) this.noteUntimed(event);
    }
    if (this.foreign.length >= MAX_WAITING_SESSIONS) await this.takeForeign();
    if (timedHere.length > 0) this.noteTimedHere();
    const foundings = timedHere.filter(({ kind }) => kind !== Kind.gameSession);
    await this.ledger.copy(this.target, 'sessionEvents', foundings, { excuse: this.excuse });

    const sessions = timedHere.filter(({ kind }) => kind === Kind.gameSession);
    const byId = new Map(sessions.map((session) => [session.id, session]));
    // Asked when a move is refused. Such a session is left out: it may yet prove a game, if its founding comes.
    const unproven = new Set<string>();
    const findGame: FindGame = async (id) => {
      const game = (await this.gameIn(byId.get(id)))?.session;
      if (!game) unproven.add(id);
      return game;
    };
    // Moves first: a copy that is cut short then has no such game, rather than a game with a wrong verdict.
    const incomplete = await this.play.copy([...byId.keys()], findGame);
    const whole = sessions.filter(({ id }) => !incomplete.has(id) && !unproven.has(id));
    const options = { origin: [this.source], excuse: this.excuse };
    const games: FoundedSession[] = [];
    for (const session of await this.ledger.copy(this.target, 'sessionEvents', whole, options)) {
      games.push(...(await this.checkGame(session)));
    }
    await this.companions.copyFirstHand(games);
  }

  /** Anyone can give a laxer relay a founding or a session that we would not take, such as a very large one. */
  private readonly excuse: Excuse = async (event, refusal) => {
    const isSession = event.kind === Kind.gameSession;
    if (refusal === WRONG_SIGNATURE || refusal.prefix === 'blocked') return undefined;
    if (isSession ? await this.gameIn(event) : this.unkept.size >= MAX_UNKEPT_FOUNDINGS) return undefined;
    if (!isSession) this.unkept.set(event.id, String(refusal));
    return `it was not kept (${refusal})`;
  };

  private readonly findGame: FindGame = async (id) => (await this.gameIn(await this.findHeld(id)))?.session;

  private async findHeld(id: string): Promise<NostrEvent | undefined> {
    const event = await findHeld(this.target, id);
    if (event) return event;
    const reason = this.unkept.get(id);
    if (reason !== undefined) this.ledger.lacks({ item: 'sessionEvents', state: 'refused', id, reason });
    return undefined;
  }

  /** A session that is no game is entered as a stray. */
  private async gameIn(session: NostrEvent | undefined): Promise<FoundedSession | undefined> {
    if (!session) return undefined;
    await nextTurn();
    try {
      return await gatherTerms(session, (id) => this.findHeld(id));
    } catch (error) {
      if (!(error instanceof NoGame)) throw error;
      this.ledger.stray(session.id, error.message);
      return undefined;
    }
  }

  /** The game, if the session is one. */
  private async checkGame(session: NostrEvent): Promise<FoundedSession[]> {
    const game = await this.gameIn(session);
    if (game) await this.checkRules(game);
    return game ? [game] : [];
  }

  private async checkRules({ session }: FoundedSession): Promise<void> {
    const id = session.rules;
    if (await this.target.has(id)) return;
    this.ledger.lacksUnlessNoted({
      item: 'ruleSystems',
      state: 'absent',
      id,
      reason: `the session ${session.id} names it`,
    });
  }
}
