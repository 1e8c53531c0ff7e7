// NDK's NIP-46 signer, in a process of its own. Arguments: the relay, the secret key in hex, and how it behaves.
import NDK, { NDKNip46Backend, NDKPrivateKeySigner } from '@nostr-dev-kit/ndk';
import { WebSocket } from 'ws';

const [relay, key, manner] = process.argv.slice(2);
// NDK knows public relays by heart, and must reach none of them.
globalThis.WebSocket = class extends WebSocket {
  constructor(address) {
    if (new URL(address).host !== new URL(relay).host) throw new Error(`NDK asked for ${address}`);
    super(address);
  }
};
const ndk = new NDK({ explicitRelayUrls: [relay], enableOutboxModel: false, autoConnectUserRelays: false });
await ndk.connect(20_000);

const known = new Set();
const backend = new NDKNip46Backend(
  ndk,
  new NDKPrivateKeySigner(key),
  async ({ id, pubkey, method, params }) => {
    if (method !== 'sign_event' || !known.has(pubkey)) return known.has(pubkey);
    console.log(`asked for kind ${params.kind}`);
    if (params.kind !== 3417) return true;
    if (manner === 'asks')
      await backend.rpc.sendResponse(id, pubkey, 'auth_url', undefined, 'https://signer.invalid/ok');
    if (manner === 'edits') params.content += '!';
    return manner !== 'refuses';
  },
);
backend.applyToken = async (pubkey, token) => {
  if (token !== 'Once' || known.size > 0) throw new Error('that secret is unknown or used');
  if (manner === 'asks') await new Promise((resolve) => setTimeout(resolve, 2500));
  known.add(pubkey);
};
await backend.start();
await backend.rpc.pool?.connect(20_000);
// Both of its connections have been heard once this comes back.
await ndk.fetchEvents({ kinds: [0] });
console.log('listening');
