// What a cheat does to a saved game before he hands it on.
import { gunzipSync, gzipSync } from 'node:zlib';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { account } from '../../../test/support/events.js';
import type { Random } from '../random.js';
import { times } from '../trial.js';
import { sessionOf } from './play.js';
import type { Stage } from './stage.js';
import { falseReceiptOf, rewriteOf, STRANGER, winClaimOf } from './tricks.js';
import { type Game, standingOf } from './truth.js';

const EVENTS_BLOCK = /(?<=^-----BEGIN EVENTS-----\n)[^-]*/m;

type Forgery = (events: NostrEvent[], game: Game, stage: Stage, random: Random) => NostrEvent[];

const without = (events: NostrEvent[], unwanted: number): NostrEvent[] =>
  events.filter(({ kind }) => kind !== unwanted);

const cutMove: Forgery = (events, game) => {
  const { moves } = standingOf(game, Number.POSITIVE_INFINITY);
  const last = moves.findLast(({ pubkey }) => pubkey !== game.players[game.cheat].pubkey);
  return events.filter(({ id }) => id !== last?.id);
};

const claimWin: Forgery = (events, game) => [
  ...without(events, 3425),
  winClaimOf(game, game.session.created_at + 2 * game.seconds + 2),
];

/** They change which events the game seems to have. */
export const FORGERIES: Readonly<Record<string, Forgery>> = {
  'cut move': cutMove,
  'cut move, and a claim added': (events, ...rest) => claimWin(cutMove(events, ...rest), ...rest),
  'cut at a second': (events, game, _stage, random) => {
    const last = random.pick([game.session, ...game.taken]).created_at;
    return events.filter(({ created_at }) => created_at <= last);
  },
  'backdated move': (events, game, _stage, random) => [...events, ...rewriteOf(game, random, (at) => at - 1)],
  'backdated rival': (events, { players, cheat, founding, session }) => [
    ...events,
    sessionOf(players[cheat], founding, session.created_at - 1, players[cheat].pubkey),
  ],
};

/** They make the receipts fit, or seem to. */
export const COVERS: Readonly<Record<string, Forgery>> = {
  'true receipts': (events) => events,
  'no receipt': (events) => without(events, 7425),
  'early receipt': (events, { receipts }) => [...without(events, 7425), ...receipts.slice(0, 1)],
  "cheat's receipt": (events, game, stage) => [
    ...without(events, 7425),
    falseReceiptOf(stage, game, game.players[game.cheat], events),
  ],
  "receipt under the timer's name": (events, game, stage) => [
    ...without(events, 7425),
    falseReceiptOf(stage, game, { ...STRANGER, pubkey: stage.key }, events),
  ],
};

/** It takes nothing from a game: more receipts of strangers than a reader keeps, ahead of the true one. */
export const padded: Forgery = (events, game, stage) => [
  ...times(260, (index) => falseReceiptOf(stage, game, account(`stranger ${index}`), [game.session])),
  ...events,
];

export const linesOf = (events: readonly NostrEvent[]): string =>
  events.map((event) => `${JSON.stringify(event)}\n`).join('');

export function eventsInBundle(html: string): NostrEvent[] {
  const lines = gunzipSync(Buffer.from(EVENTS_BLOCK.exec(html)?.[0] ?? '', 'base64'));
  return String(lines)
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
}

export function bundleWith(html: string, lines: string | Buffer): string {
  return html.replace(EVENTS_BLOCK, `${gzipSync(lines).toString('base64')}\n`);
}

export function withFlippedBit(lines: string, random: Random): Buffer {
  const bytes = Buffer.from(lines);
  const at = random.below(bytes.length);
  return bytes.fill(bytes.readUInt8(at) ^ (1 << random.below(7)), at, at + 1);
}
