// Makes the same stream of signed games, notes and reactions from the same seed.

import type { NostrEvent } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { DEFAULT_MIN_POW_BITS } from '../../shared/nostr/proof-of-work.js';
import { type Account, account, sha256, sign, signWithNonce } from '../../test/support/events.js';

export const NOTE = 1;
export const REACTION = 7;
export const LONG_SESSION_PLIES = 600;
/** Checking work costs the same at any difficulty, and mining a million plies to 10 bits takes minutes. */
export const PLY_POW_BITS = 1;

const AUTHORS = 5000;
const OPEN_SESSIONS = 16;
const MODULES = 200;
const RECENT_NOTES = 2000;
const WORDS: readonly string[] =
  'the a rook pawn game clock draw again tonight opening lost won river castle 将棋 café "well" played\n'.split(
    ' ',
  );

interface Session {
  id: string;
  players: [Account, Account];
  played: number;
  plies: number;
}

/** Repeatable choices, from a linear congruential generator. */
export class Chance {
  private state: number;

  constructor(seed: string) {
    this.state = Number.parseInt(sha256(seed).slice(0, 8), 16);
  }

  below(bound: number): number {
    this.state = (Math.imul(this.state, 1_664_525) + 1_013_904_223) >>> 0;
    return Math.floor((this.state / 2 ** 32) * bound);
  }

  pick<T>(items: readonly T[]): T {
    return items[this.below(items.length)] as T;
  }
}

/** A seeded stream of signed events, a second apart: games, notes, reactions and Rule Systems. */
export class Traffic {
  private readonly chance: Chance;
  private readonly authors: Account[];
  private readonly sessions: (Session | undefined)[] = [];
  private readonly notes: NostrEvent[] = [];

  constructor(
    private readonly seed: string,
    private time: number,
  ) {
    this.chance = new Chance(seed);
    this.authors = Array.from({ length: AUTHORS }, (_, index) => account(`${seed} ${index}`));
  }

  next(): NostrEvent {
    const share = this.chance.below(1000);
    if (share < 2) return this.ruleSystem(true);
    if (share < 500) return this.gameEvent();
    return share < 800 || this.notes.length === 0 ? this.note() : this.reaction();
  }

  /** An unmined one commits to the work and falls short of it. */
  ruleSystem(isMined: boolean): NostrEvent {
    const module = sha256(`${this.seed} module ${this.chance.below(MODULES)}`);
    const tags = [
      ['game', `game${this.chance.below(20)}`],
      ['x', module],
      ['abi', 'sashite.sanki.kernel-abi/1'],
      ['url', `https://blobs.example.org/${module}.wasm`],
    ];
    const author = this.chance.pick(this.authors);
    return this.signed(author, Kind.ruleSystem, tags, this.text(20), DEFAULT_MIN_POW_BITS, isMined);
  }

  private gameEvent(): NostrEvent {
    const table = this.chance.below(OPEN_SESSIONS);
    const session = this.sessions[table];
    if (!session || session.played === session.plies) return this.openSession(table);
    const [mover, opponent] = session.played % 2 === 0 ? session.players : session.players.toReversed();
    const tags = [
      ['e', session.id, '', 'game_session'],
      ['p', (opponent as Account).pubkey, '', 'opponent'],
      ['step', String((session.played++ >> 1) + 1)],
    ];
    const square = (): string => 'abcdefgh'.charAt(this.chance.below(8)) + (1 + this.chance.below(8));
    return this.signed(mover as Account, Kind.ply, tags, `["${square()}","${square()}",null]`, PLY_POW_BITS);
  }

  private openSession(table: number): NostrEvent {
    const players: Session['players'] = [this.chance.pick(this.authors), this.chance.pick(this.authors)];
    const tags = [
      ['game', 'sanki'],
      ['e', sha256(this.seed), '', 'rules'],
      ['timing_relay', 'wss://relay.example.org'],
      ...players.map(({ pubkey }) => ['p', pubkey, '', 'player']),
      ...players.map(({ pubkey }, seat) => ['seat', pubkey, seat === 0 ? 'first' : 'second']),
    ];
    const event = this.signed(players[0], Kind.gameSession, tags, this.text(12));
    const plies = table < 4 ? LONG_SESSION_PLIES : 20 + this.chance.below(100);
    this.sessions[table] = { id: event.id, players, played: 0, plies };
    return event;
  }

  private note(): NostrEvent {
    const isReply = this.notes.length > 0 && this.chance.below(2) === 0;
    const tags = isReply ? this.pointAtNote() : [['t', this.chance.pick(WORDS)]];
    const words = 3 + this.chance.below(this.chance.below(10) === 0 ? 300 : 40);
    const event = this.signed(this.chance.pick(this.authors), NOTE, tags, this.text(words));
    this.notes[Math.min(this.notes.length, this.chance.below(RECENT_NOTES))] = event;
    return event;
  }

  private reaction(): NostrEvent {
    return this.signed(this.chance.pick(this.authors), REACTION, this.pointAtNote(), '+');
  }

  private pointAtNote(): string[][] {
    const { id, pubkey } = this.chance.pick(this.notes);
    return [
      ['e', id, 'wss://relay.example.org'],
      ['p', pubkey],
    ];
  }

  private text(words: number): string {
    return Array.from({ length: words }, () => this.chance.pick(WORDS)).join(' ');
  }

  private signed(
    author: Account,
    kind: number,
    tags: string[][],
    content: string,
    bits: number = 0,
    isMined: boolean = true,
  ): NostrEvent {
    const template = { created_at: this.time++, kind, tags, content };
    if (bits === 0) return sign(author, template);
    return signWithNonce(author, template, bits, (found) => found >= bits === isMined);
  }
}
