// What the games with kinds of their own share: the two kinds, JSON content, and waiting for an event.

import type { Connection, Draft, Filter, NostrEvent } from 'rulekeep/client';

/** Begins a game. Its id names the game. */
export const OPENING = 4100;
/** Everything after the opening. */
export const STEP = 4101;

export type Content = Record<string, unknown>;

export function draft(kind: number, tags: string[][], content: Content): Draft {
  return { kind, tags, content: JSON.stringify(content) };
}

/** Content that is no JSON object reads as an empty one, which no game accepts. */
export function contentOf(event: NostrEvent): Content {
  try {
    return { ...JSON.parse(event.content) };
  } catch {
    return {};
  }
}

export function isHex64(value: unknown): value is string {
  return typeof value === 'string' && /^[0-9a-f]{64}$/.test(value);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** A matching event, stored or yet to come. Undefined only if `timeoutMs` is given and passes. */
export function waitFor(
  relay: Connection,
  filter: Filter,
  timeoutMs?: number,
): Promise<NostrEvent | undefined> {
  let timer: ReturnType<typeof setTimeout>;
  let stop: (() => void) | undefined;
  return new Promise<NostrEvent | undefined>((onEvent, onError) => {
    stop = relay.subscribe({ ...filter, limit: 1 }, { onEvent, onError });
    if (timeoutMs !== undefined) timer = setTimeout(() => onEvent(undefined), timeoutMs);
  }).finally(() => {
    clearTimeout(timer);
    stop?.();
  });
}
