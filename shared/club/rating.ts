// Writes and reads an Elo rating (kind 3426), and does its arithmetic.

import { isHex64 } from '../hex.js';
import { type EventTemplate, type NostrEvent, tagsNamed } from '../nostr/event.js';
import { decimal, demand, isIdentifier, onlyMarked, onlyValue, optionalValue } from '../session/tags.js';

export const RATING_KIND = 3426;

/** What Sashité's readers take from one player's rating for one game. */
export interface Rating {
  player: string;
  /** The id of the Game Session. */
  session: string;
  /** The game's name, by which Sashité's readers select. */
  game: string;
  variants: string[];
  /** From 0, a loss, to 1, a win. */
  score: number;
  before: number;
  after: number;
  kFactor: number;
}

/** What a club adds, so that a rating can be verified. An `e` or `p` tag for these would spoil it for Sashité. */
export interface ClubRating extends Rating {
  /** The id of the Rule System, which is the pool. */
  rules: string;
  /** The game's place among those of its pool, from 1. Both of its ratings have it, so a lost game leaves a hole. */
  number: number;
  /** The id of the canonical Conclusion. */
  conclusion: string;
  opponent: string;
  /** The id of this player's last rating in the pool, which has an earlier stamp. The first has none. */
  previous?: string;
}

/** To a hundredth, so that the next game starts from exactly what was published. A rating has no sign. */
export function eloAfter(before: number, opponent: number, score: number, kFactor: number): number {
  const expected = 1 / (1 + 10 ** ((opponent - before) / 400));
  return Math.max(0, Math.round((before + kFactor * (score - expected)) * 100) / 100);
}

export function draftRating(rating: ClubRating, createdAt: number): EventTemplate {
  const tags = [
    ['e', rating.session, '', 'duel'],
    ['p', rating.player],
    ['game', rating.game],
    ...rating.variants.map((variant) => ['variant', variant]),
    ['score', String(rating.score)],
    ['elo_pre', String(rating.before)],
    ['elo_post', String(rating.after)],
    ['k_factor', String(rating.kFactor)],
    ['rules', rating.rules],
    ['number', String(rating.number)],
    ['conclusion', rating.conclusion],
    ['opponent', rating.opponent],
    ...(rating.previous ? [['previous', rating.previous]] : []),
  ];
  return { kind: RATING_KIND, created_at: createdAt, tags, content: '' };
}

function unsigned(event: NostrEvent, name: string): number {
  const text = onlyValue(event, name);
  demand(/^\d+(\.\d+)?$/.test(text) && Number.isFinite(Number(text)), `its ${name} is not a decimal`);
  return Number(text);
}

function hexValue(event: NostrEvent, name: string): string {
  const value = onlyValue(event, name);
  demand(isHex64(value), `its ${name} tag is not 64 lowercase hex characters`);
  return value;
}

/** Any authority's rating. Throws `NonConforming`. The id, the signature and the signer are the caller's to check. */
export function readRating(event: NostrEvent): Rating {
  demand(event.kind === RATING_KIND, `it is kind ${event.kind}`);
  const rating = {
    player: hexValue(event, 'p'),
    session: onlyMarked(event, 'e', 'duel'),
    game: onlyValue(event, 'game'),
    variants: tagsNamed(event, 'variant').flatMap((tag) => tag.slice(1, 2)),
    score: unsigned(event, 'score'),
    before: unsigned(event, 'elo_pre'),
    after: unsigned(event, 'elo_post'),
    kFactor: unsigned(event, 'k_factor'),
  };
  demand(isIdentifier(rating.game), 'its game is not a name');
  demand(rating.variants.length <= 2 && rating.variants.every(isIdentifier), 'its variants are not names');
  demand(rating.score <= 1, 'its score is above 1');
  demand(rating.kFactor > 0, 'its k_factor is 0');
  return rating;
}

/** As `readRating`, for a rating that a club wrote. */
export function readClubRating(event: NostrEvent): ClubRating {
  const rating: ClubRating = {
    ...readRating(event),
    rules: hexValue(event, 'rules'),
    number: decimal(onlyValue(event, 'number'), 'number', Number.MAX_SAFE_INTEGER),
    conclusion: hexValue(event, 'conclusion'),
    opponent: hexValue(event, 'opponent'),
  };
  demand(rating.number > 0, 'its number is 0');
  demand(tagsNamed(event, 'expiration').length === 0, 'it has an expiration tag');
  if (optionalValue(event, 'previous') !== undefined) rating.previous = hexValue(event, 'previous');
  return rating;
}
