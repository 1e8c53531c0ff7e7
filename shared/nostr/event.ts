// The shape of an event (NIP-01), and the check that a value has it.

import { isHex64, isHex128, sha256Hex } from '../hex.js';
import { invalid, type Refusal } from './refusal.js';

export interface EventTemplate {
  kind: number;
  created_at: number;
  tags: string[][];
  content: string;
}

export interface UnsignedEvent extends EventTemplate {
  pubkey: string;
}

export interface NostrEvent extends UnsignedEvent {
  id: string;
  sig: string;
}

export const MAX_KIND = 65_535;
/** Indexes hold a time in six bytes, which lasts for eight million years. */
export const MAX_TIME = 2 ** 48 - 1;

export function isIntegerUpTo(value: unknown, max: number): value is number {
  return typeof value === 'number' && Number.isInteger(value) && value >= 0 && value <= max;
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

// A lone surrogate has no UTF-8 form, so other programs could not recompute the id.
export function isText(value: unknown): value is string {
  return typeof value === 'string' && value.isWellFormed();
}

function isTag(value: unknown): value is string[] {
  return Array.isArray(value) && value.length > 0 && value.every(isText);
}

/**
 * Checks the shape of NIP-01, not the id or the signature, and drops unknown members.
 * No reason here names the time field: Sashité's clients read that as a clock error.
 */
export function parseEvent(value: unknown): NostrEvent | Refusal {
  if (!isRecord(value)) return invalid('an event must be a JSON object', 'malformed-message');
  const { id, pubkey, created_at, kind, tags, content, sig } = value;
  if (!isHex64(id)) return invalid('id must be 64 lowercase hex characters', 'malformed-hex');
  if (!isHex64(pubkey)) return invalid('pubkey must be 64 lowercase hex characters', 'malformed-hex');
  if (!isHex128(sig)) return invalid('sig must be 128 lowercase hex characters', 'unsigned');
  if (!isIntegerUpTo(created_at, MAX_TIME)) {
    return invalid(
      `the creation time must be a whole number of seconds from 0 to ${MAX_TIME}`,
      'malformed-time',
    );
  }
  if (!isIntegerUpTo(kind, MAX_KIND)) return invalid(`kind must be a whole number from 0 to ${MAX_KIND}`);
  if (!Array.isArray(tags) || !tags.every(isTag)) {
    return invalid(
      'tags must be a list of lists, each of one or more well-formed Unicode strings',
      'malformed-tags',
    );
  }
  if (!isText(content)) return invalid('content must be a well-formed Unicode string');
  return { id, pubkey, created_at, kind, tags, content, sig };
}

/** The text whose SHA-256 is the id. `JSON.stringify` escapes as the main libraries do. */
export function serializeForId(event: UnsignedEvent): string {
  return JSON.stringify([0, event.pubkey, event.created_at, event.kind, event.tags, event.content]);
}

export function eventId(event: UnsignedEvent): string {
  return sha256Hex(serializeForId(event));
}

export function tagsNamed(event: Pick<EventTemplate, 'tags'>, name: string): string[][] {
  return event.tags.filter((tag) => tag[0] === name);
}

/** The first value of the first tag of that name. */
export function tagValue(event: Pick<EventTemplate, 'tags'>, name: string): string | undefined {
  return event.tags.find((tag) => tag[0] === name)?.[1];
}

/** The first value of every tag of that name. */
export function tagValues(event: Pick<EventTemplate, 'tags'>, name: string): string[] {
  return tagsNamed(event, name).flatMap((tag) => tag.slice(1, 2));
}

/** About the bytes of memory that a parsed event takes, and so a measure of the work of reading it. */
export function weightOf({ tags, content }: EventTemplate): number {
  let bytes = 400 + content.length;
  for (const tag of tags) for (const text of tag) bytes += 32 + text.length;
  return bytes;
}

/** The order of NIP-01: newest first, and on a tie the lowest id. */
export function newestFirst(
  a: Pick<NostrEvent, 'created_at' | 'id'>,
  b: Pick<NostrEvent, 'created_at' | 'id'>,
): number {
  return b.created_at - a.created_at || (a.id < b.id ? -1 : Number(a.id > b.id));
}

/** An event of a file, its id and signature unchecked, or why a line holds none. Lines count from 1. */
export type EventLine = { line: number; event: NostrEvent } | { line: number; problem: string };
