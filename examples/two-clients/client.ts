import { AbstractRelay } from 'nostr-tools/abstract-relay';
import type { Filter } from 'nostr-tools/filter';
import { getPow } from 'nostr-tools/nip13';
import {
  type Event,
  type EventTemplate,
  finalizeEvent,
  getEventHash,
  getPublicKey,
  verifyEvent,
} from 'nostr-tools/pure';
import WebSocket from 'ws';

const BITS = 10;
const PATIENCE_MS = 30_000;
const MAX_SENDS = 4;

/** One player's connection, made with nostr-tools alone. */
export interface Client {
  readonly pubkey: string;
  readonly relayUrl: string;
  publish(kind: number, tags: string[][], content?: string): Promise<Event>;
  /** The first event that matches, stored or yet to come. */
  waitFor(filter: Filter, isWanted?: (event: Event) => boolean): Promise<Event>;
  close(): void;
}

/** NIP-13. Unlike `minePow`, it leaves the time alone. */
function mine(template: EventTemplate, pubkey: string): EventTemplate {
  for (let nonce = 0; ; nonce++) {
    const attempt = { ...template, tags: [...template.tags, ['nonce', String(nonce), String(BITS)]] };
    if (getPow(getEventHash({ ...attempt, pubkey })) >= BITS) return attempt;
  }
}

export async function connect(relayUrl: string, secretKey: Uint8Array): Promise<Client> {
  const pubkey = getPublicKey(secretKey);
  const websocketImplementation = WebSocket as unknown as typeof globalThis.WebSocket;
  const relay = new AbstractRelay(relayUrl, { verifyEvent, websocketImplementation });
  relay.publishTimeout = PATIENCE_MS;
  await relay.connect({ timeout: PATIENCE_MS });

  async function publish(kind: number, tags: string[][], content: string = ''): Promise<Event> {
    for (let sends = 1; ; sends++) {
      // A timing relay takes a stamp up to one second old, so a second ahead leaves time to mine and send.
      const created_at = Math.floor(Date.now() / 1000) + 1;
      const event = finalizeEvent(mine({ kind, created_at, tags, content }, pubkey), secretKey);
      try {
        await relay.publish(event);
        return event;
      } catch (error) {
        if (sends === MAX_SENDS || !/created_at \d+ is in the past/.test(String(error))) throw error;
      }
    }
  }

  function waitFor(filter: Filter, isWanted: (event: Event) => boolean = () => true): Promise<Event> {
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => subscription.close('nothing came'), PATIENCE_MS);
      const subscription = relay.subscribe([filter], {
        onevent(event: Event): void {
          if (!isWanted(event)) return;
          resolve(event);
          // Otherwise nostr-tools keeps its timer for the EOSE running.
          subscription.receivedEose();
          subscription.close();
        },
        onclose(reason: string): void {
          clearTimeout(timer);
          reject(new Error(`waiting for ${JSON.stringify(filter)}: ${reason}`));
        },
      });
    });
  }

  return { pubkey, relayUrl, publish, waitFor, close: () => relay.close() };
}
