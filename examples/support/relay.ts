import { AbstractRelay } from 'nostr-tools/abstract-relay';
import type { Filter } from 'nostr-tools/filter';
import { type Event, finalizeEvent, verifyEvent } from 'nostr-tools/pure';

/** Begins a game. Its id names the game. */
export const OPENING = 4100;
/** Everything after the opening. */
export const STEP = 4101;

const ANSWER_TIMEOUT_MS = 20_000;
const MAX_SENDS = 30;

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
  const websocketImplementation = globalThis.WebSocket ?? (await import('ws')).default;
  const relay = new AbstractRelay(url.replace(/^http/, 'ws'), { verifyEvent, websocketImplementation });
  relay.publishTimeout = ANSWER_TIMEOUT_MS;
  await relay.connect({ timeout: ANSWER_TIMEOUT_MS }).catch((reason) => {
    throw new Error(`cannot reach ${url}: ${messageOf(reason)}`);
  });

  /** Resolves, at the end of the stored events, with the function that unsubscribes. */
  function subscribe(
    filter: Filter,
    onevent: (event: Event) => void,
    onEnd?: (error: Error) => void,
  ): Promise<() => void> {
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => subscription.close('no answer'), ANSWER_TIMEOUT_MS);
      const subscription = relay.subscribe([filter], {
        // nostr-tools makes up an EOSE when this runs out, so our own timer has to come first.
        eoseTimeout: 2 * ANSWER_TIMEOUT_MS,
        onevent,
        oneose: () => {
          clearTimeout(timer);
          resolve(() => subscription.close());
        },
        onclose: (reason) => {
          const error = new Error(`reading from ${url} failed: ${reason}`);
          reject(error);
          onEnd?.(error);
          subscription.receivedEose();
        },
      });
    });
  }

  async function query(filter: Filter): Promise<Event[]> {
    const events = new Map<string, Event>();
    const unsubscribe = await subscribe(filter, (event) => events.set(event.id, event));
    unsubscribe();
    return [...events.values()];
  }

  async function waitFor(filter: Filter, timeoutMs: number): Promise<Event | undefined> {
    let timer: ReturnType<typeof setTimeout> | undefined;
    let subscribed: Promise<() => void> | undefined;
    try {
      return await new Promise((resolve, reject) => {
        subscribed = subscribe({ ...filter, limit: 1 }, resolve, reject);
        timer = setTimeout(() => resolve(undefined), timeoutMs);
      });
    } finally {
      clearTimeout(timer);
      (await subscribed)?.();
    }
  }

  return {
    async publish(secretKey: Uint8Array, kind: number, tags: string[][], content: Content): Promise<Event> {
      for (let sends = 1; ; sends++) {
        // The relay takes a timed event from 1 s behind its clock to 5 s ahead.
        const created_at = Math.floor(Date.now() / 1000) + 1;
        const event = finalizeEvent({ kind, created_at, tags, content: JSON.stringify(content) }, secretKey);
        try {
          await relay.publish(event);
          return event;
        } catch (error) {
          if (!relay.connected) throw new Error(`the connection to ${url} is lost`);
          // Signs again only after a refusal. After silence the event may be stored, and a second is a cheat.
          const reason = messageOf(error);
          if (reason.startsWith('rate-limited:') && sends < MAX_SENDS) {
            await new Promise((resolve) => setTimeout(resolve, 2000));
          } else if (!reason.includes('is in the past') || sends >= MAX_SENDS) throw error;
        }
      }
    },
    query,
    waitFor,
    watch: async (filter, onEvent, onEnd) => void (await subscribe({ ...filter, limit: 0 }, onEvent, onEnd)),
    close: () => relay.close(),
  };
}
