// Reads a frame as far as it can, and says in one line what it is.

import { parseFrame } from '../../shared/json.js';
import { isRecord, type NostrEvent, parseEvent } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { Refusal } from '../../shared/nostr/refusal.js';

/** A frame, read as far as it can be. */
export interface SeenFrame {
  text: string;
  verb: unknown;
  rest: unknown[];
  /** The event that it carries or answers. */
  event?: NostrEvent;
}

export const KIND_NAMES: Readonly<Record<number, string>> = {
  [Kind.ruleSystem]: 'Rule System',
  [Kind.openChallenge]: 'Open Challenge',
  [Kind.pairing]: 'Pairing',
  [Kind.directChallenge]: 'Direct Challenge',
  [Kind.gameSession]: 'Game Session',
  [Kind.ply]: 'Ply',
  [Kind.conclusion]: 'Conclusion',
};
const MAX_SHOWN_CONTENT = 48;

export function readFrame(text: string): SeenFrame {
  const [verb, ...rest] = parseFrame(text) ?? [];
  const event = verb === 'EVENT' || verb === 'AUTH' ? parseEvent(rest.find(isRecord)) : undefined;
  return { text, verb, rest, event: event instanceof Refusal ? undefined : event };
}

/** The relay also ends a reconciliation without refusing anything, as when it has been idle. */
export function closingReasonIn({ verb, rest }: SeenFrame): string | undefined {
  return verb === 'NEG-ERR' ? String(rest[1]) : undefined;
}

export function describeEvent(
  { id, kind, pubkey, content }: NostrEvent,
  nameOf: (key: string) => string,
): string {
  const shown = content.length > MAX_SHOWN_CONTENT ? `${content.slice(0, MAX_SHOWN_CONTENT)}…` : content;
  const words = [
    id.slice(0, 8),
    `kind ${kind}`,
    KIND_NAMES[kind],
    `by ${nameOf(pubkey)}`,
    shown && `“${shown}”`,
  ];
  return words.filter(Boolean).join(' ');
}

/** Ids and keys are cut to their first eight digits. */
export function summarize({ text, verb, rest, event }: SeenFrame, nameOf: (key: string) => string): string {
  const [first, second, third] = rest;
  if (
    verb === 'OK' &&
    typeof first === 'string' &&
    typeof second === 'boolean' &&
    typeof third === 'string'
  ) {
    return `OK ${first.slice(0, 8)} ${second} ${third}`.trim();
  }
  if (typeof verb !== 'string') return text;
  if (event) return `${verb} ${typeof first === 'string' ? `${first} ` : ''}${describeEvent(event, nameOf)}`;
  const items = rest.every((item) => typeof item === 'string')
    ? rest.join(' ')
    : text
        .replace(/^\s*\[\s*"[^"]*"\s*,\s*(?:"([^"\\]*)"\s*,)?/, '$1 ')
        .trim()
        .slice(0, -1);
  return `${verb} ${items.replace(/\b([0-9a-f]{8})[0-9a-f]{56}\b/g, '$1…')}`;
}
