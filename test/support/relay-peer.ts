// The relay client of the tests and the benchmarks. It shares no code with the product's own.
import { once } from 'node:events';
import { type ClientOptions, WebSocket } from 'ws';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { type Account, now, sign } from './events.js';

// biome-ignore lint/suspicious/noExplicitAny: tests look into frames of any shape
export type Frame = any[];

export interface Ok {
  ok: boolean;
  message: string;
}

export interface PeerOptions extends ClientOptions {
  /** A wait for the relay fails after this long. By default it lasts while the connection does. */
  hangMs?: number;
}

interface Waiter {
  passes(frame: Frame): boolean;
  settle(outcome: Frame | Error): void;
}

const endsAnswer = (frame: Frame, id: string) => frame[1] === id && ['EOSE', 'CLOSED'].includes(frame[0]);

/** Hands each frame to the first who waits for it, and keeps the others. */
function inboxOf(socket: WebSocket, hangMs: number | undefined) {
  /** What has arrived and has not been taken. */
  const frames: Frame[] = [];
  const waiters = new Set<Waiter>();
  let onUnclaimed = (frame: Frame): unknown => frames.push(frame);
  socket.on('message', (data) => {
    const frame: Frame = JSON.parse(String(data));
    for (const waiter of waiters) if (waiter.passes(frame)) return waiter.settle(frame);
    onUnclaimed(frame);
  });
  socket.on('close', () => {
    for (const waiter of waiters) waiter.settle(new Error('the connection closed'));
  });

  /** Takes the first frame that passes, waiting for it if need be. */
  const take = (passes: Waiter['passes'] = () => true, what = 'a frame') =>
    new Promise<Frame>((resolve, reject) => {
      const place = frames.findIndex((frame) => passes(frame));
      if (place >= 0) return resolve(frames.splice(place, 1)[0] as Frame);
      if (socket.readyState === socket.CLOSED) return reject(new Error('the connection closed'));
      const settle = (outcome: Frame | Error) => {
        clearTimeout(timer);
        waiters.delete(waiter);
        if (outcome instanceof Error) reject(outcome);
        else resolve(outcome);
      };
      const timer = hangMs && setTimeout(() => settle(new Error(`hung: waiting for ${what}`)), hangMs);
      const waiter = { passes, settle };
      waiters.add(waiter);
    });
  /** Takes the events that have arrived for a subscription. */
  const eventsOf = (id: string): NostrEvent[] => {
    const events: NostrEvent[] = [];
    for (const frame of frames.splice(0)) {
      if (frame[0] === 'EVENT' && frame[1] === id) events.push(frame[2]);
      else frames.push(frame);
    }
    return events;
  };
  /** From now on, frames that nobody waits for go to `listener`, and are not kept. */
  const divert = (listener: (frame: Frame) => void) => {
    onUnclaimed = listener;
  };
  return { frames, take, eventsOf, divert };
}

/** A bare relay client that hides nothing. The caller closes it. */
export async function openPeer(url: string, { hangMs, ...options }: PeerOptions = {}) {
  const socket = new WebSocket(url, { handshakeTimeout: hangMs, ...options }).on('error', () => {});
  const inbox = inboxOf(socket, hangMs);
  const { take, eventsOf } = inbox;
  /** Resolves with the close code. */
  const closed = new Promise<number>((resolve) => socket.on('close', resolve));
  await once(socket, 'open');

  const send = (...message: unknown[]) => socket.send(JSON.stringify(message));
  /** Sends a message, and takes the first frame under its id that is no EVENT. */
  const ask = (verb: string, id: string, ...rest: unknown[]) => {
    send(verb, id, ...rest);
    return take((frame) => frame[1] === id && frame[0] !== 'EVENT', `the answer to ${verb}`);
  };
  const okFor = async (id: string): Promise<Ok> => {
    const [, , ok, message] = await take((frame) => frame[0] === 'OK' && frame[1] === id, 'an OK');
    return { ok, message };
  };
  const publish = (event: NostrEvent) => {
    send('EVENT', event);
    return okFor(event.id);
  };
  /** Sends all at once, and fails unless each is taken. */
  const publishAll = async (events: NostrEvent[]) => {
    for (const event of events) send('EVENT', event);
    for (const event of events) {
      const { ok, message } = await okFor(event.id);
      if (!ok) throw new Error(message);
    }
  };
  /** Waits for EOSE or CLOSED, and leaves the subscription open. */
  const subscribe = async (id: string, ...filters: unknown[]) => {
    send('REQ', id, ...filters);
    const end = await take((frame) => endsAnswer(frame, id), 'EOSE');
    return { events: eventsOf(id), end };
  };
  let queries = 0;
  const query = async (...filters: unknown[]) => {
    const id = `query-${queries++}`;
    send('REQ', id, ...filters);
    let events: NostrEvent[] = [];
    // Taken as the end arrives, since a live event may follow it in the same packet.
    const end = await take((frame) => {
      if (endsAnswer(frame, id)) events = eventsOf(id);
      return endsAnswer(frame, id);
    }, 'EOSE');
    if (end[0] === 'CLOSED') throw new Error(end[2]);
    send('CLOSE', id);
    return events;
  };
  const count = async (...filters: unknown[]): Promise<number> => {
    const [verb, , answer] = await ask('COUNT', `count-${queries++}`, ...filters);
    if (verb === 'CLOSED') throw new Error(answer);
    return answer.count;
  };
  const nextEvent = async (id: string): Promise<NostrEvent> =>
    (await take((frame) => frame[0] === 'EVENT' && frame[1] === id))[2];
  let challenge: string | undefined;
  const logIn = async (who: Account, relay = url, created_at = now()) => {
    challenge ??= (await take((frame) => frame[0] === 'AUTH'))[1] as string;
    const tags = [
      ['relay', relay],
      ['challenge', challenge],
    ];
    const event = sign(who, { kind: 22242, tags, created_at });
    send('AUTH', event);
    return okFor(event.id);
  };
  const close = () => socket.terminate();
  const requests = { send, ask, okFor, publish, publishAll, subscribe, query, count, nextEvent, logIn };
  return { socket, closed, close, ...inbox, ...requests };
}

export type RelayPeer = Awaited<ReturnType<typeof openPeer>>;
