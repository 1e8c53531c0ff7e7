// Works out which games go with the events that the operator withholds. What is left of a game could give a false
// verdict, so a game goes whole: no list has any of it, and a request that names it is refused.

import { DamagedEvent } from '../../relay/store/damaged-event.js';
import type { LogReader } from '../../relay/store/event-log.js';
import { storedEvents } from '../../relay/store/queries.js';
import { isHex64 } from '../../shared/hex.js';
import { type NostrEvent, tagValue, tagValues } from '../../shared/nostr/event.js';
import { type Filter, matchesFilter, type WireFilter } from '../../shared/nostr/filter.js';
import { Kind, SESSION_KINDS } from '../../shared/nostr/kinds.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import { parentOf } from '../../shared/receipt/selection.js';
import { readFounding } from '../../shared/session/founding.js';
import { readGameSession } from '../../shared/session/session.js';
import { tryReading } from '../../shared/session/sifter.js';
import { marked, NonConforming } from '../../shared/session/tags.js';
import { withheldReason } from '../../shared/session/withheld.js';

const PLAY_AND_RECEIPTS: number[] = [Kind.ply, Kind.conclusion, Kind.receipt];
const EVENTS_PER_READ = 256;
const INCOMPLETE: Refusal = new Refusal(
  'restricted',
  'the operator withholds a game event that matches this filter, so the answer would be incomplete',
);

/** The events that an event stands on, and with which it goes. */
function basesOf(event: NostrEvent): string[] {
  if (event.kind === Kind.pairing) return marked(event, 'e', 'open_challenge');
  return event.kind === Kind.receipt ? marked(event, 'e', 'game_session') : [parentOf(event) ?? []].flat();
}

function kindsThatStandOn(kind: number): number[] {
  if (kind === Kind.gameSession) return PLAY_AND_RECEIPTS;
  if (kind === Kind.openChallenge) return [Kind.pairing];
  return kind === Kind.pairing || kind === Kind.directChallenge ? [Kind.gameSession] : [];
}

/** `game` is a session that the event belongs to, if any does. */
type Hidden = { kind: number; game?: string };

/** What is withheld as of one reading of the store. */
export class WithheldGames {
  /** By session, the listed events for which it is withheld. */
  readonly causes: Map<string, Set<string>> = new Map();
  readonly hidden: Map<string, Hidden> = new Map();
  /** Of kinds that the operator has declared. Their games have no known shape, so no filter may match one. */
  private readonly declared: NostrEvent[] = [];
  /** By an Open Challenge, the hidden Pairings that name it. */
  private readonly pairings: Map<string, NostrEvent[]> = new Map();
  private head: number = 0;

  constructor(
    private readonly log: LogReader,
    readonly listed: ReadonlySet<string> = new Set(),
  ) {}

  static async find(log: LogReader, listed: ReadonlySet<string>): Promise<WithheldGames> {
    const games = new WithheldGames(log, listed);
    games.head = await log.head();
    for (const id of listed) {
      const event = await games.first({ ids: [id], kinds: [...log.sessionKinds] });
      if (!event) continue;
      if (SESSION_KINDS.includes(event.kind)) await games.hide(await games.rootOf(event), id);
      else games.declared.push(event);
    }
    return games;
  }

  /** Whether a copy, or another node, has since stored something that must go too. */
  async isStale(): Promise<boolean> {
    const upTo = this.listed.size > 0 ? await this.log.head() : 0;
    try {
      while (this.head < upTo) {
        const later = await this.log.since(this.head, EVENTS_PER_READ);
        const events = later.map(({ json }): NostrEvent => JSON.parse(json));
        if (events.some((one) => this.listed.has(one.id) || this.hidden.has(one.id) || this.takesWith(one)))
          return true;
        this.head = later.at(-1)?.seq ?? upTo;
      }
      return false;
    } catch (error) {
      if (error instanceof DamagedEvent) return true;
      throw error;
    }
  }

  /** Whether the event stands on a withheld one, stored or not. */
  takesWith(event: NostrEvent): boolean {
    return (
      this.hidden.size > 0 &&
      basesOf(event).some((id) => kindsThatStandOn(this.hidden.get(id)?.kind ?? 0).includes(event.kind))
    );
  }

  /** An empty answer would pass for a game without moves, a challenge that is still free, or a loss. */
  refuseRead(filter: Filter): Refusal | undefined {
    if (this.declared.some((event) => matchesFilter(filter, event))) return INCOMPLETE;
    if (this.hidden.size === 0) return undefined;
    const asksFor = (kind: number): boolean => filter.kinds?.has(kind) ?? true;
    const among = (ids: Iterable<string> = []): Hidden[] =>
      [...ids].flatMap((id) => this.hidden.get(id) ?? []);
    const pairings = [...(filter.tags.get('e') ?? [])].flatMap((id) => this.pairings.get(id) ?? []);
    const named =
      among(filter.ids).find(({ kind }) => asksFor(kind)) ??
      among(filter.tags.get('e')).find(({ kind }) => kindsThatStandOn(kind).some(asksFor)) ??
      among(pairings.flatMap((one) => (matchesFilter(filter, one) ? one.id : [])))[0];
    return named?.game ? new Refusal('restricted', withheldReason(named.game)) : named && INCOMPLETE;
  }

  /** Damage must not keep the server from starting. A reader who comes upon it is refused anyway. */
  private async *read(filter: WireFilter): AsyncGenerator<NostrEvent> {
    try {
      yield* storedEvents(this.log, filter);
    } catch (error) {
      if (!(error instanceof DamagedEvent)) throw error;
    }
  }

  private async first(filter: WireFilter): Promise<NostrEvent | undefined> {
    for await (const event of this.read(filter)) return event;
    return undefined;
  }

  /** The event at which its game begins. One that cannot count, such as a stranger's move, takes no game with it. */
  private async rootOf(event: NostrEvent): Promise<Pick<NostrEvent, 'id' | 'kind'>> {
    const isPlay = event.kind === Kind.ply || event.kind === Kind.conclusion;
    const id = parentOf(event) ?? (isPlay ? tagValue(event, 'e') : undefined);
    if (!isHex64(id)) return event;
    const parent = await this.first({ ids: [id] });
    if (!parent) return isPlay ? { id, kind: Kind.gameSession } : event;
    if (isPlay) {
      const counts = parent.kind === Kind.gameSession && tagValues(parent, 'p').includes(event.pubkey);
      return counts && parentOf(event) ? this.rootOf(parent) : event;
    }
    const founding = tryReading(parent, readFounding);
    if (founding instanceof NonConforming || !founding.founders.includes(event.pubkey)) return event;
    const earlier = { kinds: [event.kind], authors: founding.founders, '#e': [id], until: event.created_at };
    for await (const rival of this.read(earlier)) {
      const session = tryReading(rival, (one) => readGameSession(one, founding));
      if (rival.created_at < event.created_at && !(session instanceof NonConforming)) return event;
    }
    return parent;
  }

  /** With all that stands on it. Gives a session among those. */
  private async hide(
    event: NostrEvent | Pick<NostrEvent, 'id' | 'kind'>,
    cause: string,
    game?: string,
  ): Promise<string | undefined> {
    const { id, kind } = event;
    if (kind === Kind.pairing && 'tags' in event)
      for (const base of basesOf(event)) this.pairings.set(base, [...(this.pairings.get(base) ?? []), event]);
    const entry: Hidden = { kind, game: kind === Kind.gameSession ? id : game };
    if (kind === Kind.gameSession) this.causes.set(id, (this.causes.get(id) ?? new Set<string>()).add(cause));
    this.hidden.set(id, entry);
    const kinds = kindsThatStandOn(kind);
    if (kinds.length === 0) return entry.game;
    for await (const next of this.read({ kinds, '#e': [id] })) {
      if (!basesOf(next).includes(id)) continue;
      // Newest first, so a founding ends up with its first session.
      entry.game = (await this.hide(next, cause, kind === Kind.gameSession ? id : undefined)) ?? entry.game;
    }
    return entry.game;
  }
}
