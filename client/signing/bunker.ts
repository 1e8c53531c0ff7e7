// NIP-46: a signer elsewhere, reached through relays. nostr-tools speaks the protocol, over our own connections.

import { scryptSync } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { AbstractSimplePool } from 'nostr-tools/abstract-pool';
import { type BunkerPointer, BunkerSigner } from 'nostr-tools/nip46';
import { generateSecretKey } from 'nostr-tools/pure';
import { Failure, messageOf } from '../../shared/failure.js';
import { isHex64 } from '../../shared/hex.js';
import { type EventTemplate, eventId, type NostrEvent, parseEvent } from '../../shared/nostr/event.js';
import type { WireFilter } from '../../shared/nostr/filter.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import type { Signatory } from '../../shared/nostr/signer.js';
import { printable } from '../../shared/printable.js';
import { parseServerUrl } from '../../shared/server-url.js';
import { RelayPool } from '../network/relay-pool.js';

export interface BunkerOptions {
  /** Hears of a page on which the remote signer wants a request approved. */
  onApproval?: (url: string) => void;
  timeoutMs?: number;
  signal?: AbortSignal;
}

/** A person may have to approve each request. */
const ANSWER_TIMEOUT_MS = 120_000;
/** Not every relay ends a subscription's stored part when it asks for none. */
const EOSE_WAIT_MS = 2000;
const CONNECT_WAIT_MS = 2000;
const MAX_RELAYS = 16;

export function isBunkerAddress(key: string): boolean {
  return /^\s*bunker:/i.test(key);
}

/** No message quotes the address, which holds a secret. */
export function parseBunkerAddress(address: string): BunkerPointer {
  const url = URL.parse(address.trim());
  const pubkey = url?.host.toLowerCase();
  if (!url || !isHex64(pubkey))
    throw new Failure('usage', 'a bunker address begins with bunker:// and a key of 64 hex characters');
  const relays = [...new Set(url.searchParams.getAll('relay').map((relay) => parseServerUrl(relay).address))];
  if (relays.length === 0 || relays.length > MAX_RELAYS)
    throw new Failure('usage', `a bunker address names 1 to ${MAX_RELAYS} relays, each as relay=wss://…`);
  return { pubkey, relays, secret: url.searchParams.get('secret') };
}

/**
 * A signer takes its secret once, and then knows the client by its key. That key is made from the secret, so the same
 * address works in the next run. The key is public, so the making is slow, lest a short secret be guessed from it.
 */
function clientKeyFor({ pubkey, secret }: BunkerPointer): Uint8Array {
  return secret ? scryptSync(secret, `rulekeep ${pubkey}`, 32) : generateSecretKey();
}

interface Listener {
  onevent(event: NostrEvent): void;
  onclose(): void;
}

/** The two calls that `BunkerSigner` makes of a pool. */
function transportOver(pool: RelayPool): AbstractSimplePool {
  const listening = new Map<string, Promise<unknown>>();
  const subscribe = (
    urls: string[],
    filter: WireFilter,
    { onevent, onclose }: Listener,
  ): { close(): void } => {
    const ends = urls.map(
      (url) =>
        new Promise<void>((onEnd) => {
          const ready = pool.use(
            url,
            (relay) =>
              new Promise((onEose, reject) => {
                const onError = (failure: Failure): void => {
                  reject(failure);
                  onEnd();
                };
                relay.subscribe([filter], { onEvent: onevent, onEose, onError });
                setTimeout(onEose, EOSE_WAIT_MS).unref();
              }),
          );
          ready.catch(() => onEnd());
          listening.set(url, ready);
        }),
    );
    // Later, so that a request that could not be sent fails with its own cause. The next one subscribes anew.
    void Promise.all(ends).then(() => setImmediate(onclose));
    // It ends with the pool.
    return { close: () => {} };
  };
  const publish = (urls: string[], request: NostrEvent): Promise<void>[] =>
    urls.map(async (url) => {
      // An answer is not stored, so it must not come before the relay has our subscription.
      await listening.get(url);
      const { accepted, message } = await pool.use(url, (relay) => relay.publish(request));
      if (!accepted) throw new Error(`${parseServerUrl(url).relay} refused it: ${message}`);
    });
  return { subscribe, publish } as unknown as AbstractSimplePool;
}

function failureOf(error: unknown, request: string): Failure {
  const cause = messageOf(error instanceof AggregateError ? error.errors[0] : error);
  const own = /^nostr-tools\/nip46: (.*)/s.exec(cause)?.[1];
  if (own === undefined)
    return new Failure('failed', `the remote signer did not ${request}: ${printable(cause, 300)}`);
  const reason = own.startsWith('timeout')
    ? 'it gave no answer; see that it runs, and approve the request there'
    : own;
  return new Failure('unavailable', `the remote signer did not ${request}: ${printable(reason, 1000)}`);
}

export async function connectBunker(
  address: string,
  options: BunkerOptions,
): Promise<Signatory & { close(): void }> {
  const { onApproval, timeoutMs, signal } = options;
  const pointer = parseBunkerAddress(address);
  signal?.throwIfAborted();
  const pool = new RelayPool({ timeoutMs, signal });
  const bunker = BunkerSigner.fromBunker(clientKeyFor(pointer), pointer, {
    pool: transportOver(pool),
    timeout: timeoutMs ?? ANSWER_TIMEOUT_MS,
    onauth: onApproval,
  });
  const close = (): void => {
    signal?.removeEventListener('abort', close);
    void bunker.close();
    pool.close();
  };
  signal?.addEventListener('abort', close);

  // A signer that knows us already may refuse or ignore a secret that has been used.
  let isConnecting = true;
  const connected = bunker.connect().finally(() => {
    isConnecting = false;
  });
  const asked = Promise.race([
    connected.catch(() => {}),
    sleep(CONNECT_WAIT_MS, undefined, { ref: false }),
  ]).then(() => bunker.getPublicKey());
  const afterApproval = connected.then(() => asked.catch(() => bunker.getPublicKey()));
  const pubkey = await Promise.any([afterApproval, asked]).catch((error: unknown) =>
    failureOf(error, 'connect'),
  );
  if (!isHex64(pubkey)) {
    close();
    throw pubkey instanceof Failure ? pubkey : new Failure('failed', 'the remote signer named no public key');
  }

  const sign = async ({ kind, created_at, tags, content }: EventTemplate): Promise<NostrEvent> => {
    const template = { kind, created_at, tags, content };
    const wasConnecting = isConnecting;
    // Some signers name their key to anyone, and sign only once a person has approved the connection.
    const onceConnected = async (error: unknown): Promise<unknown> => {
      if (!wasConnecting) throw error;
      await connected.catch(() => Promise.reject(error));
      return bunker.signEvent(template);
    };
    const event = parseEvent(
      await bunker
        .signEvent(template)
        .catch(onceConnected)
        .catch((error: unknown) => {
          throw failureOf(error, `sign an event of kind ${kind}`);
        }),
    );
    // nostr-tools has checked the signature, and not what was signed.
    if (event instanceof Refusal || event.id !== eventId({ ...template, pubkey }))
      throw new Failure(
        'failed',
        `the remote signer changed the event of kind ${kind}, or signed it with another key`,
      );
    return event;
  };
  return { pubkey, sign, close };
}
