// Holds every measured answer against the right one, so that a wrong answer never counts as fast.

import { hash } from 'node:crypto';
import { type NostrEvent, serializeForId } from '../../shared/nostr/event.js';

// A fast wrong answer is worth nothing. These run on what was received, once the clock has stopped.

type Message = Buffer | string;

export interface Expected {
  count: number;
  /** Their `fingerprint`. Absent for a COUNT. */
  events?: string;
}

export type Outcome = 'stored' | 'duplicate' | 'unmined';

const OUTCOMES: Readonly<Record<Outcome, (isOk: unknown, reason: string) => boolean>> = {
  stored: (isOk, reason) => isOk === true && !reason.startsWith('duplicate:'),
  duplicate: (isOk, reason) => isOk === true && reason.startsWith('duplicate:'),
  unmined: (isOk, reason) => isOk === false && reason.startsWith('pow:'),
};

export class WrongAnswer extends Error {}

function unexpected(wanted: string, message: Message | undefined): WrongAnswer {
  return new WrongAnswer(`expected ${wanted}, got ${message?.toString().slice(0, 200) ?? 'nothing'}`);
}

/** Covers every member of every event, in any order of members and of events. */
export function fingerprint(events: readonly NostrEvent[]): string {
  const texts = events.map((event) => event.id + event.sig + serializeForId(event));
  return hash('sha256', texts.sort().join('\n'));
}

/** Each event was answered once, in the expected way. */
export function checkOks(messages: readonly Message[], ids: readonly string[], outcome: Outcome): void {
  const unanswered = new Set(ids);
  for (const message of messages) {
    const [verb, id, isOk, reason] = JSON.parse(message.toString());
    if (verb !== 'OK' || !unanswered.delete(id) || !OUTCOMES[outcome](isOk, String(reason))) {
      throw unexpected(`one OK for each event, as ${outcome}`, message);
    }
  }
  if (unanswered.size > 0) throw new WrongAnswer(`${unanswered.size} events got no OK`);
}

export function checkEvents(messages: readonly Message[], expected: Expected): void {
  const events = messages.map((message): NostrEvent => {
    const [verb, , event] = JSON.parse(message.toString());
    if (verb !== 'EVENT') throw unexpected('an EVENT', message);
    return event;
  });
  if (events.length !== expected.count)
    throw new WrongAnswer(`expected ${expected.count} events, got ${events.length}`);
  if (fingerprint(events) !== expected.events) throw new WrongAnswer('the events are not the expected ones');
}

/** The whole answer to a REQ or a COUNT. */
export function checkAnswer(messages: readonly Message[], expected: Expected): void {
  const last = messages.at(-1);
  const [verb, , result] = JSON.parse(last?.toString() ?? '[]');
  if (expected.events === undefined) {
    if (verb !== 'COUNT' || result?.count !== expected.count)
      throw unexpected(`a count of ${expected.count}`, last);
    return;
  }
  if (verb !== 'EOSE') throw unexpected('EOSE', last);
  checkEvents(messages.slice(0, -1), expected);
}

export function checkDownload(head: string, body: Buffer | undefined, blob: Buffer): void {
  const length = /^content-length: *(\d+)/im.exec(head)?.[1];
  if (!head.startsWith('HTTP/1.1 200') || Number(length) !== blob.length) {
    throw unexpected(`200 and ${blob.length} bytes`, head);
  }
  if (body && !body.equals(blob)) throw new WrongAnswer('the downloaded bytes are not the module');
}
