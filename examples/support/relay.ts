// What the games with kinds of their own add to the connection of `rulekeep/client`: JSON content, and waiting.

import {
  connect as connectTo,
  type NostrEvent as Event,
  type Filter,
  keySigner,
  Refused,
} from 'rulekeep/client';

/** Begins a game. Its id names the game. */
export const OPENING = 4100;
/** Everything after the opening. */
export const STEP = 4101;

const MAX_ATTEMPTS = 30;

export type Content = Record<string, unknown>;

export interface Relay {
  /** Resolves once the relay has stored the event. */
  publish(secretKey: Uint8Array, kind: number, tags: string[][], content: Content): Promise<Event>;
  /** What the relay holds now. A read that fails is an error, never an empty list. */
  query(filter: Filter): Promise<Event[]>;
  /** A matching event, stored or yet to come, or undefined if there is none in time. */
  waitFor(filter: Filter, timeoutMs: number): Promise<Event | undefined>;
  /** Hands on new events from the moment that it resolves, until the connection ends. */
  watch(filter: Filter, onEvent: (event: Event) => void, onEnd: (error: Error) => void): Promise<void>;
  close(): void;
}

/** Content that is no JSON object reads as an empty one, which no game accepts. */
export function contentOf(event: Event): Content {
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

/** Works in Node and in a browser. Only events with a valid signature that match the filter come through. */
export async function connect(url: string): Promise<Relay> {
  const connection = await connectTo({ relay: url });
  const lost = (): Error => new Error(`the connection to ${url} is lost`);

  async function publish(
    secretKey: Uint8Array,
    kind: number,
    tags: string[][],
    content: Content,
  ): Promise<Event> {
    for (let attempt = 1; ; attempt++) {
      if (!connection.isOnline) throw lost();
      try {
        return await connection.publish(
          { kind, tags, content: JSON.stringify(content) },
          keySigner(secretKey),
        );
      } catch (error) {
        // Only after a refusal. After silence the event may be stored, and a second is a cheat.
        const mayPass = error instanceof Refused && error.kind === 'unavailable';
        if (!mayPass || attempt === MAX_ATTEMPTS) throw error;
      }
    }
  }

  function waitFor(filter: Filter, timeoutMs: number): Promise<Event | undefined> {
    let timer: ReturnType<typeof setTimeout>;
    let stop: () => void;
    return new Promise<Event | undefined>((onEvent, onError) => {
      stop = connection.subscribe({ ...filter, limit: 1 }, { onEvent, onError });
      timer = setTimeout(() => onEvent(undefined), timeoutMs);
    }).finally(() => {
      clearTimeout(timer);
      stop();
    });
  }

  function watch(
    filter: Filter,
    onEvent: (event: Event) => void,
    onEnd: (error: Error) => void,
  ): Promise<void> {
    connection.watchOnline((isOnline) => isOnline || onEnd(lost()));
    return new Promise((resolve, reject) => {
      const onError = (error: unknown): void => {
        reject(error);
        onEnd(error as Error);
      };
      connection.subscribe({ ...filter, limit: 0 }, { onEvent, onSync: () => resolve(), onError });
    });
  }

  return {
    publish,
    query: (filter) => connection.query(filter),
    waitFor,
    watch,
    close: () => connection.close(),
  };
}
