// Keeps other machines and other sites away from the controls.

import type { IncomingMessage } from 'node:http';

const LOOPBACK_ADDRESS = /^(?:::1|(?:::ffff:)?127\.\d+\.\d+\.\d+)$/;
const LOOPBACK_HOST = /^(?:localhost|\[::1\]|127\.\d+\.\d+\.\d+)(?::\d+)?$/i;
const PROXY_HEADERS: readonly string[] = [
  'forwarded',
  'x-forwarded-for',
  'x-forwarded-host',
  'x-real-ip',
  'via',
];

/** Why this request may not use the controls, if it may not. */
export function checkControlAccess({ socket, method, headers }: IncomingMessage): string | undefined {
  const { host = '', origin, 'sec-fetch-site': site = 'none' } = headers;
  if (!LOOPBACK_ADDRESS.test(socket.remoteAddress ?? '') || PROXY_HEADERS.some((name) => name in headers)) {
    return 'the controls answer only this machine, and not through a proxy';
  }
  // A page whose name was pointed at 127.0.0.1 is its own origin to the browser, but its name shows here.
  if (!LOOPBACK_HOST.test(host))
    return 'the controls answer only under the names 127.0.0.1, localhost and [::1]';
  // Following a link shows the page to its user alone, and changes nothing.
  if (method === 'GET' && headers['sec-fetch-dest'] === 'document') return undefined;
  const ownOrigin = `${'encrypted' in socket ? 'https' : 'http'}://${host}`;
  const isOwnPage = (origin ?? ownOrigin) === ownOrigin && (site === 'same-origin' || site === 'none');
  return isOwnPage
    ? undefined
    : 'the controls are closed to other web pages; call them from your test runner';
}
