import { expect } from 'vitest';
import type { BackendOptions } from '../../../server/parts.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { sha256 } from '../../support/events.js';
import { type GameOptions, signedGame } from '../../support/game.js';
import type { RelayPeer } from '../../support/relay-peer.js';
import { testServer } from '../../support/server.js';

export const RELAY = 'wss://relay.example';
export const RECEIPT = 7425;

export const gameAt = (start: number, options: GameOptions = {}) =>
  signedGame({ start, bits: 0, ...options });
export const tagOf = (event: NostrEvent | undefined, name: string) =>
  event?.tags.find((tag) => tag[0] === name)?.[1];

/** A server that the games of `gameAt` name as their timing relay, with a client. */
export async function timer({ limits, ...options }: Partial<BackendOptions> = {}) {
  const server = await testServer({
    publicUrl: RELAY,
    limits: { minPow: 0, rateLimit: 0, ...limits },
    ...options,
  });
  return { ...server, peer: await server.connect() };
}

export async function selfOf({ httpUrl }: { httpUrl: string }): Promise<string> {
  const response = await fetch(httpUrl, { headers: { accept: 'application/nostr+json' } });
  return ((await response.json()) as { self: string }).self;
}

/** Latest first. */
export const ask = (peer: RelayPeer, { session }: { session: NostrEvent }) =>
  peer.query({ kinds: [RECEIPT], '#e': [session.id] });

/** Sends each event in the second of its stamp. */
export async function play(peer: RelayPeer, time: { seconds: number }, events: NostrEvent[]) {
  for (const event of events) {
    time.seconds = Math.max(time.seconds, event.created_at);
    await peer.publishAll([event]);
  }
}

export function expectToCover(receipt: NostrEvent | undefined, events: NostrEvent[]) {
  const lines = events.map(({ id }) => `${id}\n`).sort();
  expect([tagOf(receipt, 'count'), tagOf(receipt, 'digest')]).toEqual([
    `${lines.length}`,
    sha256(lines.join('')),
  ]);
}

/** A receipt's gaps, with their times counted from `start`. */
export const gapsIn = ({ tags }: NostrEvent, start = 0) =>
  tags
    .filter(([name]) => name === 'pause' || name === 'break')
    .map(([kind, from, to]) => [kind, Number(from) - start, Number(to) - start] as const);
