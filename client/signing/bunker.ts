// NIP-46: a signer elsewhere, reached through relays.

import { scryptSync } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { generateSecretKey } from 'nostr-tools/pure';
import { Failure, messageOf } from '../../shared/failure.js';
import { isHex64 } from '../../shared/hex.js';
import { parseJson } from '../../shared/json.js';
import { type EventTemplate, eventId, type NostrEvent, parseEvent } from '../../shared/nostr/event.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import { hasValidSignature } from '../../shared/nostr/signature.js';
import type { Signatory } from '../../shared/nostr/signer.js';
import { parseServerUrl, tryServerUrl } from '../../shared/server-url.js';
import { textIn } from '../network/relay/socket.js';
import { type ChannelOptions, SignerChannel } from './signer-channel.js';

export interface BunkerOptions extends ChannelOptions {
  signal?: AbortSignal;
}

interface BunkerPointer {
  pubkey: string;
  relays: string[];
  secret: string | null;
}

const CONNECT_WAIT_MS = 2000;
/** Signers from before `switch_relays` may never answer it. */
const SWITCH_WAIT_MS = 1000;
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

/** NIP-46 wants JSON inside a string, and some signers send it bare. */
const jsonIn = (result: unknown): unknown => (typeof result === 'string' ? parseJson(result) : result);

function failureOf(error: unknown, request: string): Failure {
  const kind = error instanceof Failure ? error.kind : 'failed';
  return new Failure(kind, `the remote signer did not ${request}: ${messageOf(error)}`);
}

/** The relays of the address stay in use beside the new ones, which may be out of our reach. */
async function switchRelays(channel: SignerChannel, named: string[]): Promise<void> {
  const list = jsonIn(await channel.ask('switch_relays', [], true).catch(() => null));
  if (!Array.isArray(list)) return;
  const relays = list.slice(0, MAX_RELAYS).flatMap((relay) => tryServerUrl(textIn(relay))?.address ?? []);
  await Promise.all(relays.map((relay) => channel.addRelay(relay, { named })));
}

/** `kinds` are those for which the signer is asked to give leave at once. */
export async function connectBunker(
  address: string,
  options: BunkerOptions,
  kinds: readonly number[],
): Promise<Signatory & { close(): void }> {
  const { signal } = options;
  const pointer = parseBunkerAddress(address);
  signal?.throwIfAborted();
  const channel = new SignerChannel(clientKeyFor(pointer), pointer.pubkey, options);
  for (const relay of pointer.relays) void channel.addRelay(relay);
  const close = (): void => {
    signal?.removeEventListener('abort', close);
    channel.close();
  };
  signal?.addEventListener('abort', close);

  const permissions = ['get_public_key', 'switch_relays', ...kinds.map((kind) => `sign_event:${kind}`)];
  const client = JSON.stringify({ name: 'rulekeep' });
  let isConnecting = true;
  const connected = channel
    .ask('connect', [pointer.pubkey, pointer.secret ?? '', permissions.join(), client])
    .finally(() => {
      isConnecting = false;
    });
  // A signer that knows us already may refuse or ignore a secret that has been used. One that does not know us
  // may ignore all else until it does, so the key is asked for again then.
  const askKey = (): Promise<unknown> => channel.ask('get_public_key');
  const afterAnswer = connected.then(askKey, (error: Failure) =>
    error.kind === 'failed' ? askKey().catch(() => Promise.reject(error)) : Promise.reject(error),
  );
  const meanwhile = Promise.race([connected, sleep(CONNECT_WAIT_MS, undefined, { ref: false })]).then(() =>
    isConnecting ? askKey() : afterAnswer,
  );
  const pubkey = await Promise.any([afterAnswer, meanwhile]).then(
    (key) => textIn(key).toLowerCase(),
    ({ errors }: AggregateError) => failureOf(errors[0], 'connect'),
  );
  if (!isHex64(pubkey)) {
    close();
    throw pubkey instanceof Failure ? pubkey : new Failure('failed', 'the remote signer named no public key');
  }
  await Promise.race([
    switchRelays(channel, pointer.relays),
    sleep(SWITCH_WAIT_MS, undefined, { ref: false }),
  ]);

  const sign = async ({ kind, created_at, tags, content }: EventTemplate): Promise<NostrEvent> => {
    const template = { kind, created_at, tags, content };
    const ask = (): Promise<unknown> => channel.ask('sign_event', [JSON.stringify(template)]);
    const wasConnecting = isConnecting;
    // Some signers name their key to anyone, and sign only once a person has approved the connection.
    const onceConnected = (error: unknown): Promise<unknown> =>
      wasConnecting ? connected.then(ask, () => Promise.reject(error)) : Promise.reject(error);
    const result = await ask()
      .catch(onceConnected)
      .catch((error: unknown) => Promise.reject(failureOf(error, `sign an event of kind ${kind}`)));
    const event = parseEvent(jsonIn(result));
    if (event instanceof Refusal || !hasValidSignature(event))
      throw new Failure('failed', `the remote signer gave no validly signed event of kind ${kind}`);
    if (event.id !== eventId({ ...template, pubkey }) || event.id !== eventId(event))
      throw new Failure(
        'failed',
        `the remote signer changed the event of kind ${kind}, or signed it with another key`,
      );
    return event;
  };
  return { pubkey, sign, close };
}
