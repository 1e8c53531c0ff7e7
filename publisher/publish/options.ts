// What `publish` is given, and the checks of it that need no module and no server.

import { bytesToHex } from '@noble/hashes/utils.js';
import type { OpenSigner } from '../../client/signing/credentials.js';
import { Failure } from '../../shared/failure.js';
import { type NostrEvent, parseEvent } from '../../shared/nostr/event.js';
import { parsePublicKey } from '../../shared/nostr/identifiers.js';
import { DEFAULT_MIN_POW_BITS } from '../../shared/nostr/proof-of-work.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import { parseServerUrl } from '../../shared/server-url.js';
import { MAX_POW_BITS } from './mine.js';

export interface PublishOptions {
  /** The WebAssembly module. */
  module: Uint8Array;
  relays: readonly string[];
  /** Blossom servers, one `url` tag each. The relays' own origins by default. */
  servers?: readonly string[];
  /** Also writes a `url` tag for each mirror that the relays name. */
  withMirrors?: boolean;
  /**
   * The secret key: 32 bytes, hex, `nsec`, `ncryptsec` (NIP-49), or the `bunker://` address of a remote signer
   * (NIP-46). With an outside signer it is optional, and only uploads.
   */
  key?: string | Uint8Array;
  /** Opens an `ncryptsec`. */
  password?: string;
  /** Hears of a page on which the remote signer wants a request approved. */
  onApproval?: (url: string) => void;
  /** The content's first line. */
  label?: string;
  /** The rest of the content. */
  notes?: string;
  /** The SHA-256 of the specification, and where to read it. With `bytes`, it is stored beside the module. */
  spec?: { digest: string; url?: string; bytes?: Uint8Array };
  source?: { url: string; commit: string };
  /** The text of the report that `rulekeep inspect` wrote on this module. It is stored beside the module. */
  report?: string;
  /** Give `game` and `abi` only for a module of another ABI, which cannot be asked. */
  game?: string;
  abi?: string;
  /** The proof of work: 20 bits by default, or what a relay announces, up to 26. */
  bits?: number;
  /** Allows a second Rule System for a module that this key has published with other details. */
  again?: boolean;
  /** Stops before signing, and gives the event mined for this public key. */
  unsignedFor?: string;
  /** The event that an outside signer has signed. */
  signedEvent?: NostrEvent;
  /** Allows `url` tags and redirects that lead to a private network. */
  allowPrivate?: boolean;
  /** How long a server may stay silent, and the module may run. */
  timeoutMs?: number;
  onMining?: (hashes: number, expectedHashes: number) => void;
  /** Aborting rejects with the signal's reason. */
  signal?: AbortSignal;
}

/** The options, checked, with every key and address in its one form. */
export interface PublishJob extends PublishOptions {
  servers: readonly string[];
  /** The relays' origins, when a signed event needs no server: they get the module if they take it. */
  spareServers: readonly string[];
  /** The origins of mirrors that get a `url` tag, and will copy the module themselves. */
  mirrors: readonly string[];
  /** Signs logins and tokens, and the events too if it is the publisher. */
  signer?: OpenSigner;
  publisher: string;
  /** Every step stops before it would write. */
  dryRun?: boolean;
}

export const MAX_SERVERS = 8;
const MAX_RELAYS = 32;

export const usage = (message: string): Failure => new Failure('usage', message);
const distinct = (values: string[]): string[] => [...new Set(values)];

function checkSignedEvent(options: PublishOptions): NostrEvent | undefined {
  if (options.signedEvent === undefined) return undefined;
  const fixed = ['label', 'notes', 'spec', 'source', 'report', 'game', 'abi', 'bits', 'unsignedFor'] as const;
  const given = fixed.find((name) => options[name] !== undefined);
  if (given) throw usage(`a signed event cannot be changed, so leave out ${given}`);
  const event = parseEvent(options.signedEvent);
  if (event instanceof Refusal) throw usage(`that is no signed event: ${event.reason}`);
  return event;
}

export function checkPublishOptions(options: PublishOptions, signer: OpenSigner | undefined): PublishJob {
  const { bits, unsignedFor } = options;
  if (!(options.module instanceof Uint8Array)) throw usage("give the module's bytes as a Uint8Array");
  if (
    bits !== undefined &&
    !(Number.isInteger(bits) && bits >= DEFAULT_MIN_POW_BITS && bits <= MAX_POW_BITS)
  ) {
    throw usage(
      `a Rule System is mined to a whole number of bits from ${DEFAULT_MIN_POW_BITS} to ${MAX_POW_BITS}`,
    );
  }
  const signedEvent = checkSignedEvent(options);
  const relays = distinct(options.relays.map((relay) => parseServerUrl(relay).address));
  if (relays.length === 0 || relays.length > MAX_RELAYS)
    throw usage(`name 1 to ${MAX_RELAYS} relays (--relay)`);
  // A signed event has its `url` tags already, so its module needs no new home.
  const uploadTo = options.servers?.length ? options.servers : signedEvent ? [] : relays;
  const servers = distinct(uploadTo.map((server) => parseServerUrl(server).origin));
  if (servers.length > MAX_SERVERS) throw usage(`name at most ${MAX_SERVERS} blob servers (--server)`);

  const secretKey = signer?.secretKey;
  const outsideSigner = unsignedFor === undefined ? signedEvent?.pubkey : parsePublicKey(unsignedFor);
  if (secretKey && unsignedFor !== undefined && outsideSigner === bytesToHex(secretKey)) {
    throw usage('--unsigned-for takes the public key, and this is the secret one');
  }

  const origins = distinct(relays.map((relay) => parseServerUrl(relay).origin));
  const spareServers = signer && servers.length === 0 ? origins : [];
  const publisher = outsideSigner ?? signer?.pubkey;
  if (publisher === undefined) {
    throw usage(
      'give the secret key (--key), or use an outside signer (--unsigned-for); rulekeep keygen makes a key',
    );
  }
  return {
    ...options,
    relays,
    servers,
    spareServers,
    mirrors: [],
    signer,
    publisher,
    signedEvent,
    dryRun: false,
  };
}
