// What follows a game into the archive, once its moves are there: its receipts and its related events.

import { isHex64 } from '../../shared/hex.js';
import { type NostrEvent, tagValues } from '../../shared/nostr/event.js';
import { Kind, SESSION_KINDS } from '../../shared/nostr/kinds.js';
import { counted } from '../../shared/printable.js';
import type { FoundedSession } from '../../shared/session/events.js';
import type { Ledger } from '../ledger.js';
import { inPortions } from '../selection.js';
import type { MirrorSettings } from '../settings.js';
import type { SourceReader } from '../source/read.js';
import type { PlayCopier } from './play.js';
import { ReceiptCopier } from './receipts.js';
import { PROFILE_KIND, RATING_KINDS, RelatedCopier } from './related.js';
import type { SourceTimer } from './authority.js';

/** Between two looks at a game whose conclusion could not be witnessed yet. */
const LOOK_AGAIN_MS = 3000;
const MAX_LOOKS = 40;

/** What a follower must hear of, beside the games' own kinds. */
export function companionKinds(sessionKinds: ReadonlySet<number>): number[] {
  return [Kind.receipt, PROFILE_KIND, ...RATING_KINDS, ...furtherKindsOf(sessionKinds)];
}

function furtherKindsOf(sessionKinds: ReadonlySet<number>): number[] {
  return [...sessionKinds].filter((kind) => !SESSION_KINDS.includes(kind) && !RATING_KINDS.includes(kind));
}

export class Companions {
  /** When a follower should call `lookAgain`, by `performance.now`. */
  dueAtMs: number = Infinity;
  private readonly receipts: ReceiptCopier;
  private readonly related: RelatedCopier;
  private readonly recent = new Map<string, { game: FoundedSession; looks: number }>();

  constructor(
    reader: SourceReader,
    private readonly settings: MirrorSettings,
    private readonly ledger: Ledger,
    play: PlayCopier,
    private readonly timer: SourceTimer,
  ) {
    this.receipts = new ReceiptCopier(reader, settings.target, ledger, play);
    this.related = new RelatedCopier(reader, settings.target, ledger);
  }

  /** For games that the source timed. */
  async copyFirstHand(games: readonly FoundedSession[]): Promise<void> {
    if (games.length === 0) return;
    const { target } = this.settings;
    const timing = await this.timer.timing(0);
    const undeclared = timing.furtherKinds.filter((kind) => !target.sessionKinds.has(kind));
    if (undeclared.length > 0) {
      this.ledger.note(
        `the source also times kind ${undeclared.join(', ')}; to keep those for ever, add --session-kinds ${undeclared.join(',')}`,
      );
    }

    for (const some of target.witness ? inPortions(games) : []) {
      const tooRecent = new Set(await this.receipts.copy(some, timing));
      for (const game of some) {
        const { id } = game.session;
        const looks = (this.recent.get(id)?.looks ?? 0) + 1;
        if (tooRecent.has(id) && looks < MAX_LOOKS) this.recent.set(id, { game, looks });
        else this.recent.delete(id);
      }
    }
    this.dueAtMs =
      this.recent.size > 0 ? Math.min(this.dueAtMs, performance.now() + LOOK_AGAIN_MS) : Infinity;
    const timedKinds = furtherKindsOf(new Set([...target.sessionKinds, ...undeclared]));
    await this.related.copy(
      games.map(({ session }) => session),
      timedKinds,
    );
  }

  copySecondHand(games: readonly FoundedSession[]): Promise<void> {
    return this.related.copy(games.map(({ session }) => session));
  }

  lookAgain(): Promise<void> {
    this.dueAtMs = Infinity;
    return this.copyFirstHand([...this.recent.values()].map(({ game }) => game));
  }

  /** For a single pass, which does not wait. */
  noteRecent(): void {
    if (this.recent.size === 0) return;
    const games = counted(this.recent.size, 'game has', 'games have');
    this.ledger.note(`${games} only just ended; run this again in a minute, for receipts that cover the end`);
  }

  /** The ids that live receipts, ratings and events of further kinds name. Not all are sessions. */
  sessionsNamedBy(events: readonly NostrEvent[]): string[] {
    const naming = events.filter(({ kind }) => kind !== PROFILE_KIND && !SESSION_KINDS.includes(kind));
    return naming.flatMap((event) => tagValues(event, 'e').filter(isHex64).slice(0, 8));
  }

  async copyProfilesAmong(events: readonly NostrEvent[]): Promise<void> {
    const players: string[] = [];
    for (const pubkey of new Set(
      events.filter(({ kind }) => kind === PROFILE_KIND).map((one) => one.pubkey),
    )) {
      // Anyone can name a key in a session, but only its owner can move.
      const moves = this.settings.target.events({ kinds: [Kind.ply], authors: [pubkey], limit: 1 });
      for await (const _ of moves) players.push(pubkey);
    }
    await this.related.copyProfiles(players);
  }
}
