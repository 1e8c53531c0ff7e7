// Habits of other people's relays, to give to a mock.

import type { IncomingMessage } from 'node:http';
import type { Event } from 'nostr-tools/pure';
import type { WebSocket } from 'ws';
import type { MockRelayBehaviour, mockRelay } from '../../support/mock-relay.js';

type Intercept = NonNullable<MockRelayBehaviour['intercept']>;
type Demand = (frame: Parameters<Intercept>[0], reply: Parameters<Intercept>[1]) => unknown;

const refuse =
  (reason: string): Demand =>
  ([type, subject], reply) =>
    type === 'EVENT' ? reply('OK', subject.id, false, reason) : reply('CLOSED', subject, reason);
const challenging =
  (demand: Demand): Demand =>
  (frame, reply) =>
    reply('AUTH', 'riddle') && demand(frame, reply);

/** The ways of asking for a login. */
export const DEMANDS: Record<string, Demand> = {
  'words it as strfry does': challenging(refuse('ERROR: auth-required: log in')),
  'calls it restricted': challenging(refuse('restricted: members only')),
  'sends its challenge late': (frame, reply) => {
    setTimeout(reply, 20, 'AUTH', 'riddle');
    return refuse('auth-required: log in')(frame, reply);
  },
  'says it in a notice': challenging((_, reply) => reply('NOTICE', 'auth-required: log in')),
  'hides events, and hints at it': challenging(([, id], reply) => reply('EOSE', id, ['auth', 'finish'])),
  'hides events in silence': challenging(([, id], reply) => reply('EOSE', id)),
};

/** As strfry does, it asks for the login only if the filter names a kind. */
export const hidingUnnamedKinds: Demand = (frame, reply) =>
  frame[2].kinds ? DEMANDS['words it as strfry does'](frame, reply) : reply('EOSE', frame[1]);

/** Meets every request of a socket with `demand`, until a key that it admits has logged in there. */
export function untilLogin(demand: Demand, admits = (_pubkey: string) => true) {
  const logins: Event[] = [];
  const admitted = new WeakSet<WebSocket>();
  const intercept: Intercept = (frame, reply, socket) => {
    const [type, login] = frame;
    if (type === 'CLOSE' || (admitted.has(socket) && type !== 'AUTH')) return false;
    if (type !== 'AUTH') return demand(frame, reply);
    logins.push(login);
    const isAnswer = login.tags.some(([name, value]: string[]) => name === 'challenge' && value === 'riddle');
    if (isAnswer && admits(login.pubkey)) admitted.add(socket);
    return reply('OK', login.id, admitted.has(socket), '');
  };
  return { intercept, logins };
}

/** A web server before the relay, which refuses a socket with the status and headers that `answer` gives. */
export function frontDoor(
  relay: Awaited<ReturnType<typeof mockRelay>>,
  answer: (request: IncomingMessage) => string | undefined,
) {
  const asked: string[] = [];
  const { server } = relay.sockets.options;
  const [upgrade] = server?.listeners('upgrade') ?? [];
  server?.removeAllListeners('upgrade').on('upgrade', (request, socket, head) => {
    asked.push(request.url ?? '');
    const refusal = answer(request);
    socket.on('error', () => {});
    if (refusal) socket.end(`HTTP/1.1 ${refusal}\r\nContent-Length: 0\r\n\r\n`);
    else upgrade?.(request, socket, head);
  });
  return asked;
}
