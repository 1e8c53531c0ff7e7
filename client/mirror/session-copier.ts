import { eventId, type NostrEvent, tagValues } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { WRONG_ID } from '../../shared/nostr/signature.js';
import { tryServerUrl } from '../../shared/server-url.js';
import { marked } from '../../shared/session/tags.js';
import { ClosedFailure } from '../network/relay-client.js';
import type { Ledger } from './ledger.js';
import { inPortions } from './selection.js';
import type { SourceReader } from './source-reader.js';
import type { MirrorTarget } from './target.js';

const FOUNDING_KINDS: number[] = [Kind.openChallenge, Kind.pairing, Kind.directChallenge];
const PLAY_KINDS: number[] = [Kind.ply, Kind.conclusion];

function sessionOf(played: NostrEvent): string | undefined {
  const [session, another] = marked(played, 'e', 'game_session');
  return another === undefined ? session : undefined;
}

/**
 * Archives the games that one source timed. Only that relay vouches for when their events arrived:
 * from any other, a player could slip a back-dated move into a finished game.
 */
export class SessionCopier {
  private readonly source: string;

  constructor(
    private readonly reader: SourceReader,
    private readonly target: MirrorTarget,
    private readonly ledger: Ledger,
    /** The ids of the Rule Systems whose games are wanted; all games, if absent. */
    private readonly rules: ReadonlySet<string> | undefined,
  ) {
    this.source = reader.relay.url.relay;
  }

  /** Every game under the given Rule Systems, or every game at all. */
  async copyAll(rules: Iterable<string> | undefined = this.rules): Promise<void> {
    for (const scope of rules ? inPortions(rules).map((ids) => ({ '#e': ids })) : [{}]) {
      for (const kinds of [FOUNDING_KINDS, [Kind.gameSession]]) {
        const filter = { ...scope, kinds };
        const held = await this.reader.read('sessionEvents', filter, (events) =>
          this.takeFoundingsAndSessions(events),
        );
        const sessions: string[] = [];
        for await (const event of this.target.events(filter)) {
          if (!held.has(event.id) || !this.isWanted(event) || !this.isTimedHere(event)) continue;
          this.ledger.got('sessionEvents', event.id, 'held');
          if (event.kind !== Kind.gameSession) continue;
          sessions.push(event.id);
          await this.checkRules(event);
        }
        await this.copyPlay(sessions);
      }
    }
  }

  /** Takes what a live subscription brought. A move of a session that is not held comes with that session. */
  async takeLive(events: readonly NostrEvent[]): Promise<void> {
    await this.takeFoundingsAndSessions(events.filter(({ kind }) => FOUNDING_KINDS.includes(kind)));
    await this.takeFoundingsAndSessions(events.filter(({ kind }) => kind === Kind.gameSession));
    const played = events.filter(({ kind }) => PLAY_KINDS.includes(kind));
    const ids = played.flatMap((event) => sessionOf(event) ?? []);
    const sessions = new Set<string>();
    for await (const session of this.target.events({ ids, kinds: [Kind.gameSession] })) {
      if (this.isWanted(session) && this.isTimedHere(session)) sessions.add(session.id);
    }
    await this.takePlay(played, sessions);
  }

  private isWanted(event: NostrEvent): boolean {
    const { rules } = this;
    return !rules || marked(event, 'e', 'rules').some((id) => rules.has(id));
  }

  private isTimedHere(event: NostrEvent): boolean {
    const [relay, another] = tagValues(event, 'timing_relay');
    return relay !== undefined && another === undefined && tryServerUrl(relay)?.relay === this.source;
  }

  private refusalOf(event: NostrEvent): string | undefined {
    // Checked here too: a session's moves are copied before it, on the word of its tags.
    if (eventId(event) !== event.id) return String(WRONG_ID);
    if (this.isTimedHere(event)) return undefined;
    const named = tagValues(event, 'timing_relay').join(' and ').slice(0, 200) || 'no relay';
    return `blocked: it is timed by ${named}, not by ${this.source}`;
  }

  /** For the events that name their timing relay themselves: foundings and sessions. */
  private async takeFoundingsAndSessions(events: readonly NostrEvent[]): Promise<void> {
    const timedHere: NostrEvent[] = [];
    for (const event of events.filter((one) => this.isWanted(one))) {
      const reason = this.refusalOf(event);
      if (reason === undefined) timedHere.push(event);
      else if (!(await this.target.has(event.id))) {
        this.ledger.lacks({ item: 'sessionEvents', state: 'refused', id: event.id, reason });
      }
    }
    const sessions = timedHere.filter(({ kind }) => kind === Kind.gameSession);
    // Moves first: a copy that is cut short then has no such game, rather than a game with a wrong verdict.
    const withheld = await this.copyPlay(sessions.map(({ id }) => id));
    const foundings = timedHere.filter(({ kind }) => kind !== Kind.gameSession);
    await this.ledger.copy(this.target, 'sessionEvents', foundings);
    const whole = sessions.filter(({ id }) => !withheld.includes(id));
    for (const session of await this.ledger.copy(this.target, 'sessionEvents', whole, this.source)) {
      await this.checkRules(session);
    }
  }

  /** Gives the sessions whose moves the source withholds. */
  private async copyPlay(sessions: readonly string[]): Promise<string[]> {
    const withheld: string[] = [];
    for (const ids of inPortions(sessions)) {
      const take = (events: NostrEvent[]): Promise<void> => this.takePlay(events, new Set(ids));
      try {
        const held = await this.reader.read('sessionEvents', { kinds: PLAY_KINDS, '#e': ids }, take);
        for (const id of held) this.ledger.got('sessionEvents', id, 'held');
      } catch (error) {
        if (!(error instanceof ClosedFailure && /^(blocked|restricted):/.test(error.reason))) throw error;
        withheld.push(...(await this.findWithheld(ids, error)));
      }
    }
    return withheld;
  }

  /** A relay that withholds a move refuses every query that it would match. The other games are still copied. */
  private async findWithheld(ids: string[], { message }: ClosedFailure): Promise<string[]> {
    if (ids.length === 1) {
      this.ledger.lacks({
        item: 'sessionEvents',
        state: 'missing',
        id: ids[0],
        reason: `its moves: ${message}`,
      });
      return ids;
    }
    const middle = ids.length >> 1;
    return [...(await this.copyPlay(ids.slice(0, middle))), ...(await this.copyPlay(ids.slice(middle)))];
  }

  /** An event that only mentions a session is no part of it, and is left where it is. */
  private async takePlay(
    events: readonly NostrEvent[],
    sessions: ReadonlySet<string | undefined>,
  ): Promise<void> {
    const played = events.filter((event) => sessions.has(sessionOf(event)));
    await this.ledger.copy(this.target, 'sessionEvents', played);
  }

  private async checkRules(session: NostrEvent): Promise<void> {
    const [id] = marked(session, 'e', 'rules');
    if (id === undefined || (await this.target.has(id))) return;
    this.ledger.lacksUnlessNoted({
      item: 'ruleSystems',
      state: 'absent',
      id,
      reason: `the session ${session.id} names it`,
    });
  }
}
