import { once } from 'node:events';
import { onTestFinished } from 'vitest';
import { type ClientOptions, WebSocket } from 'ws';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { type Account, now, sign } from './events.js';

// biome-ignore lint/suspicious/noExplicitAny: tests look into frames of any shape
export type Frame = any[];

/** A bare relay client that hides nothing. It is closed when the test ends. */
export async function connect(url: string, options: ClientOptions = {}) {
  const socket = new WebSocket(url, options);
  onTestFinished(() => socket.terminate());
  /** What has arrived and has not been taken. */
  const frames: Frame[] = [];
  const waiters = new Set<() => void>();
  const wake = () => {
    for (const waiter of [...waiters]) waiter();
  };
  socket.on('message', (data) => {
    frames.push(JSON.parse(String(data)));
    wake();
  });
  socket.on('error', () => {}).on('close', wake);
  const closed = new Promise<number>((resolve) => socket.on('close', resolve));
  await once(socket, 'open');

  /** Takes the first frame that passes, waiting for it if need be. */
  const take = (passes: (frame: Frame) => boolean = () => true) =>
    new Promise<Frame>((resolve, reject) => {
      let seen = 0;
      let lastSeen: Frame | undefined;
      const look = () => {
        if (frames[seen - 1] !== lastSeen) seen = 0;
        while (seen < frames.length && !passes(frames[seen] as Frame)) seen++;
        lastSeen = frames[seen - 1];
        if (seen < frames.length) resolve(frames.splice(seen, 1)[0] as Frame);
        else if (socket.readyState === socket.CLOSED) reject(new Error('the connection closed'));
        else return;
        waiters.delete(look);
      };
      waiters.add(look);
      look();
    });
  const send = (...message: unknown[]) => socket.send(JSON.stringify(message));
  const okFor = async (id: string) => {
    const [, , ok, message] = await take((frame) => frame[0] === 'OK' && frame[1] === id);
    return { ok: ok as boolean, message: message as string };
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
  /** Takes the events that have arrived for a subscription. */
  const eventsOf = (id: string): NostrEvent[] => {
    const isMine = (frame: Frame) => frame[0] === 'EVENT' && frame[1] === id;
    const mine = frames.filter(isMine);
    const others = frames.filter((frame) => !isMine(frame));
    frames.length = 0;
    for (const frame of others) frames.push(frame);
    return mine.map((frame) => frame[2]);
  };
  /** Waits for EOSE or CLOSED, and leaves the subscription open. */
  const subscribe = async (id: string, ...filters: unknown[]) => {
    send('REQ', id, ...filters);
    const end = await take((frame) => ['EOSE', 'CLOSED'].includes(frame[0]) && frame[1] === id);
    return { events: eventsOf(id), end };
  };
  let queries = 0;
  const query = async (...filters: unknown[]) => {
    const id = `query-${queries++}`;
    const { events, end } = await subscribe(id, ...filters);
    if (end[0] === 'CLOSED') throw new Error(end[2]);
    send('CLOSE', id);
    return events;
  };
  const count = async (...filters: unknown[]): Promise<number> => {
    const id = `count-${queries++}`;
    send('COUNT', id, ...filters);
    const [verb, , answer] = await take((frame) => frame[1] === id);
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
  return {
    socket,
    frames,
    closed,
    send,
    take,
    okFor,
    publish,
    publishAll,
    subscribe,
    query,
    count,
    eventsOf,
    nextEvent,
    logIn,
  };
}

export type TestClient = Awaited<ReturnType<typeof connect>>;

export const idsOf = (events: { id: string }[]) => events.map(({ id }) => id);
