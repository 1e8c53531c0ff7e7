// How a browser reaches a relay.

import { parseJson } from '../../../shared/json.js';
import { parseServerUrl } from '../../../shared/server-url.js';
import type { Network } from '../../network/connection/connection.js';
import { RelayClient } from '../../network/relay/client.js';
import type { Dial } from '../../network/relay/socket.js';
import { bodyOf } from './download.js';

const MAX_DOCUMENT_BYTES = 256 * 1024;

const dial: Dial = ({ address }, { onOpen, onText, onEnd }) => {
  const socket = new WebSocket(address);
  let wasOpen = false;
  socket.onopen = () => {
    wasOpen = true;
    onOpen();
  };
  socket.onmessage = ({ data }) => onText(String(data));
  // A browser keeps the cause to itself.
  socket.onclose = () => onEnd(wasOpen ? 'the connection was lost' : 'cannot connect');
  return { send: (text) => socket.send(text), close: () => socket.close() };
};

export const BROWSER_NETWORK: Network = {
  connect: (address, options) => RelayClient.open(parseServerUrl(address), dial, options),
  readInformation: async ({ address }, signal) => {
    const headers = { accept: 'application/nostr+json' };
    const request = { headers, cache: 'no-store', redirect: 'error', signal } as const;
    const response = await fetch(address.replace(/^ws/, 'http'), request);
    const document = parseJson(new TextDecoder().decode(await bodyOf(response, MAX_DOCUMENT_BYTES)));
    return {
      document,
      date: response.headers.has('age') ? undefined : (response.headers.get('date') ?? undefined),
    };
  },
};
