// Publishes each game's two ratings, once. The relay is the record. A file keeps only each pool's latest, from before
// they are sent: nothing else shows that the relay has lost its last ratings, or has one still on its way.

import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Signer } from '../../client/network/connection/api.js';
import { Refused } from '../../client/network/connection/publication.js';
import { causeOf } from '../../client/network/relay/refusals.js';
import { makeDurableDirectory, replaceFile } from '../../disk/durable-files.js';
import { type ClubRating, draftRating, eloAfter, RATING_KIND } from '../../shared/club/rating.js';
import { Failure } from '../../shared/failure.js';
import { parseJson } from '../../shared/json.js';
import { type NostrEvent, parseEvent, tagValue } from '../../shared/nostr/event.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import { printable } from '../../shared/printable.js';
import { unless } from '../../shared/system-errors.js';
import {
  OtherSettings,
  type Pool,
  ratingsAmong,
  readPools,
  type SignedRating,
  signedRating,
} from './chains.js';
import type { Desk } from './desk.js';
import type { RatedGame } from './judge.js';

/** What the ratings of the relay come to. */
interface Book {
  pools: Map<string, Pool>;
  sessions: Set<string>;
  /** The ratings of the latest second. */
  newest: { at: number; ids: Set<string> };
}

function note(book: Omit<Book, 'pools'>, { id, at, session }: SignedRating): void {
  book.sessions.add(session);
  if (at > book.newest.at) book.newest = { at, ids: new Set() };
  if (at === book.newest.at) book.newest.ids.add(id);
}

export class RatingLedger {
  /** Absent until it is read, and again after anything that leaves it in doubt. */
  private book: Book | undefined;
  private signed: NostrEvent[] = [];
  private readonly file: string | undefined;

  constructor(private readonly desk: Desk) {
    this.file = desk.directory && join(desk.directory, `last-ratings-${desk.pubkey}.json`);
  }

  has(session: string): boolean {
    return this.book?.sessions.has(session) === true;
  }

  /** Reads the relay's ratings unless they are known, and finishes a game that was left half rated. */
  async open(): Promise<void> {
    if (this.book) return;
    await this.readSigned();
    let book = await this.readBook();
    if (await this.sendAgain(book)) book = await this.readBook();
    for (const { last } of book.pools.values())
      if (last.length === 1) await this.finish(book, last[0] as SignedRating);
    this.book = book;
  }

  async rate({ players, scores, ...game }: RatedGame): Promise<void> {
    await this.open();
    const { connection, pubkey, initialRating } = this.desk;
    const book = this.book as Book;
    if (book.sessions.has(game.session)) return;
    this.book = undefined;
    const newest = await connection.query({ kinds: [RATING_KIND], authors: [pubkey], since: book.newest.at });
    if (newest.length !== book.newest.ids.size || newest.some(({ id }) => !book.newest.ids.has(id)))
      throw new Failure('unavailable', 'the relay has lost a rating, or another process rates with this key');
    const pool = book.pools.get(game.rules) ?? { game: game.game, last: [], heads: new Map() };
    book.pools.set(game.rules, pool);
    const number = (pool.last[0]?.number ?? 0) + 1;
    const first = { ...game, number, player: players.first, opponent: players.second, score: scores.first };
    const half = await this.publish(book, first, pool.heads.get(players.second)?.after ?? initialRating);
    await this.finish(book, half);
    this.book = book;
  }

  private async finish(book: Book, half: SignedRating): Promise<void> {
    const score = Math.round(100 * (1 - half.score)) / 100;
    await this.publish(book, { ...half, player: half.opponent, opponent: half.player, score }, half.before);
    this.desk.logger('info', 'rated', { game: half.game, number: half.number, session: half.session });
  }

  private async publish(
    book: Book,
    side: Omit<ClubRating, 'before' | 'after' | 'kFactor'>,
    opponentBefore: number,
  ): Promise<SignedRating> {
    const { connection, signer, initialRating, kFactor } = this.desk;
    const pool = book.pools.get(side.rules) as Pool;
    const head = pool.heads.get(side.player);
    const before = head?.after ?? initialRating;
    const after = eloAfter(before, opponentBefore, side.score, kFactor);
    const keeping: Signer = {
      getPublicKey: () => signer.getPublicKey(),
      signEvent: async (template) => this.keep(await signer.signEvent(template)),
    };
    const event = await connection.publish(
      (createdAt) => draftRating({ ...side, before, after, kFactor, previous: head?.id }, createdAt),
      keeping,
      { notBefore: Math.max(book.newest.at, (head?.at ?? 0) + 1) },
    );
    const rating = signedRating(event);
    pool.last = [...pool.last.filter(({ number }) => number === rating.number), rating];
    pool.heads.set(rating.player, rating);
    note(book, rating);
    return rating;
  }

  /** In the place of its pool's game before, and of a version that the relay has refused. */
  private async keep(event: NostrEvent): Promise<NostrEvent> {
    const isSame = (other: NostrEvent, tag: string): boolean => tagValue(other, tag) === tagValue(event, tag);
    const stays = (other: NostrEvent): boolean =>
      !isSame(other, 'rules') || (isSame(other, 'e') && !isSame(other, 'p'));
    await this.saveSigned([...this.signed.filter(stays), event]);
    return event;
  }

  private async saveSigned(events: NostrEvent[]): Promise<void> {
    if (this.file) await replaceFile(this.file, JSON.stringify(events));
    this.signed = events;
  }

  private async readSigned(): Promise<void> {
    const { file, desk } = this;
    if (!file) return;
    await makeDurableDirectory(desk.directory as string);
    const list = parseJson((await unless('ENOENT', readFile(file, 'utf8'))) ?? '[]');
    const parsed = Array.isArray(list) ? list.map(parseEvent) : [];
    const events = parsed.filter((event): event is NostrEvent => !(event instanceof Refusal));
    this.signed = await ratingsAmong(events, desk.pubkey, desk.checkSignature);
    if (!Array.isArray(list) || this.signed.length < list.length)
      throw new Failure(
        'usage',
        `${printable(file)} is damaged; remove it to go on from what the relay holds`,
      );
  }

  private async readBook(): Promise<Book> {
    const { desk } = this;
    const seen = { sessions: new Set<string>(), newest: { at: 0, ids: new Set<string>() } };
    const pools = await readPools(await desk.reader(), desk, desk.checkSignature, (rating) =>
      note(seen, rating),
    ).catch((error: unknown) =>
      Promise.reject(error instanceof OtherSettings ? new Failure('usage', error.message) : error),
    );
    for (const [id, { game }] of desk.modules) {
      const [rated] = [...pools].find(([other, pool]) => other !== id && pool.game === game) ?? [];
      if (rated) throw new Failure('usage', `this key rates ${rated} as ${game}, so ${id} needs another key`);
    }
    return { ...seen, pools };
  }

  /** Says whether anything was sent. The same event is sent, so a first copy that arrives late does no harm. */
  private async sendAgain({ pools }: Book): Promise<boolean> {
    const { connection, signer, logger } = this.desk;
    const lacking = this.signed.filter((event) => {
      const { rules, number, player, session } = signedRating(event);
      const last = pools.get(rules)?.last ?? [];
      const whole = (last[0]?.number ?? 0) - (last.length % 2);
      if (number <= whole + 1)
        return (
          number > whole &&
          !(last.length === 1 && (last[0]?.player === player || last[0]?.session !== session))
        );
      const remedy = `bring them back, or remove ${printable(this.file ?? 'the club')} to rate those games anew`;
      throw new Failure(
        'failed',
        `${number} games of ${rules} were rated, and the relay holds ${whole}; ${remedy}`,
      );
    });
    for (const event of lacking) {
      const sending = { notBefore: event.created_at, notAfter: event.created_at };
      await connection.publish(event, signer, sending).catch(async (error: unknown) => {
        if (!(error instanceof Refused && causeOf(error.reason) === 'clock')) throw error;
        logger('warn', 'the relay lacks a rating and refuses its stamp, so it is made anew', {
          id: event.id,
        });
        await this.saveSigned(this.signed.filter((other) => other !== event));
      });
    }
    return lacking.length > 0;
  }
}
