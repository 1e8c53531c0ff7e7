// What the write path needs to know of the game that a move names.

import { LRUCache } from 'lru-cache';
import { KIB, MIB } from '../../shared/limit.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { NoGame } from '../../shared/session/events.js';
import { type GameSession, readConclusion, readPly } from '../../shared/session/session.js';
import { tryReading } from '../../shared/session/sifter.js';
import { marked, NonConforming } from '../../shared/session/tags.js';
import type { RelayContext } from '../context.js';
import { GameReader } from '../read/game-reader.js';
import type { NewEvent } from '../store/event-log.js';
import { MAX_PLAIN_MOVE_BYTES } from '../store/room.js';
import { storageCost } from '../store/write-view.js';
import type { SentEvent } from './admission.js';

const MAX_CACHED_BYTES: number = 16 * MIB;
/** Half of an id or a key is still beyond anybody's power to match. */
const KEY_DIGITS = 32;

interface FoundedGame {
  session: GameSession;
  foundingId: string;
  isTimedHere: boolean;
}

/** A stored session that does not conform never will. One that is not stored, or whose founding is not, may yet. */
type Game = FoundedGame | 'none' | 'unknown';

function keyOf(id: string, pubkey: string): string {
  return id.slice(0, KEY_DIGITS) + pubkey.slice(0, KEY_DIGITS);
}

function slotOf(event: NostrEvent, session: GameSession): NewEvent['slot'] {
  const ply = tryReading(event, (one) => readPly(one, session));
  return ply instanceof NonConforming
    ? undefined
    : { player: keyOf(session.id, event.pubkey), step: ply.step };
}

/** The session in which this ply would be well formed. Its signer knows the id before anybody has seen the session. */
function supposedSession(id: string, ply: NostrEvent): GameSession {
  const [opponent = ''] = marked(ply, 'p', 'opponent');
  const players = { first: ply.pubkey, second: opponent };
  const unread = {
    game: '',
    rules: '',
    variants: players,
    position: '',
    timeControl: [],
    createdAt: 0,
    start: 0,
  };
  return { id, players, timing: { relay: '' }, ...unread };
}

/** Tells a move in a properly founded game from an event that only has a move's kind. */
export class MoveFacts {
  private readonly known: LRUCache<string, FoundedGame | 'none'> = new LRUCache({
    maxSize: MAX_CACHED_BYTES,
    sizeCalculation: (game) => KIB + JSON.stringify(game).length,
  });
  private readonly loading: Map<string, Promise<Game>> = new Map();

  constructor(private readonly context: Pick<RelayContext, 'log' | 'losses' | 'isOwnUrl'>) {}

  /** For an event of the kind of a ply or a conclusion. The store's reads take its sender's turn. */
  async of(sent: SentEvent): Promise<Pick<NewEvent, 'slot' | 'seat'>> {
    const { event, sender } = sent;
    const [id] = marked(event, 'e', 'game_session');
    if (id === undefined) return {};
    const game = this.known.get(id) ?? (await this.load(id, sender.address));
    if (game === 'none') return {};
    const isPly = event.kind === Kind.ply;
    if (game === 'unknown') return { slot: isPly ? slotOf(event, supposedSession(id, event)) : undefined };

    const slot = isPly ? slotOf(event, game.session) : undefined;
    const isMove = isPly
      ? slot
      : !(tryReading(event, (one) => readConclusion(one, game.session)) instanceof NonConforming);
    return {
      slot: game.isTimedHere ? slot : undefined,
      seat:
        isMove && storageCost(sent) <= MAX_PLAIN_MOVE_BYTES
          ? keyOf(game.foundingId, event.pubkey)
          : undefined,
    };
  }

  /** Only the same address shares a read, since it waits in that address's turn. */
  private load(id: string, address: string): Promise<Game> {
    const key = id + address;
    let game = this.loading.get(key);
    if (!game) {
      // A move is not refused because its game cannot be read just now.
      game = this.read(id, address).catch(
        (error: unknown): Game => (error instanceof NoGame && error.kind === 'failed' ? 'none' : 'unknown'),
      );
      this.loading.set(key, game);
      void game.then((found) => {
        this.loading.delete(key);
        if (found !== 'unknown') this.known.set(id, found);
      });
    }
    return game;
  }

  private async read(id: string, address: string): Promise<Game> {
    const { log, losses, isOwnUrl } = this.context;
    // Asking whether it is there waits for no turn.
    const terms = (await log.has(id)) && (await new GameReader({ log, losses }, address).terms(id));
    if (!terms) return 'unknown';
    const { session, founding } = terms;
    return {
      session,
      foundingId: founding.id,
      isTimedHere: 'relay' in session.timing && isOwnUrl(session.timing.relay),
    };
  }
}
