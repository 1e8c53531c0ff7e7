// The script of the play page: finds the player's key, connects, and hands over to the screens.

import { browserPlatform } from '../../../../client/game/browser/platform.js';
import { createClientOn } from '../../../../client/game/client.js';
import { messageOf } from '../../../../shared/failure.js';
import { button, element, find } from '../../browser/dom.js';
import { BROWSER_SANDBOX } from '../../browser/sandbox-host.js';
import { sentence } from '../../wording.js';
import type { PlayPageData } from '../page-data.js';
import { Consent } from './consent.js';
import { chooseExtension, currentIdentity, usesExtension } from './identity.js';
import { Screens } from './screens.js';
import { Visitor } from './visitor.js';
import { anchor, buttonRow } from './widgets.js';

const UNKNOWN_ADDRESS =
  'The server does not know this address as its own, so games that are played here cannot be confirmed. Its operator must name it with --public-url.';

const root = find('#play');
const data: PlayPageData = JSON.parse(root.dataset.page ?? '');

function warn(text: string): HTMLElement {
  const notice = element('p', 'notice warn above', text);
  root.before(notice);
  return notice;
}

/** A key that has written here was allowed to. */
function warnIfUnlisted(visitor: Visitor): void {
  const notice = warn(visitor.howToBeAllowed);
  const filter = { authors: [visitor.pubkey], limit: 1 };
  const stop = visitor.client.connection.subscribe(filter, {
    onEvent: () => {
      notice.remove();
      stop();
    },
  });
}

async function start(): Promise<void> {
  // A game names its relay, and a browser keeps a key for each address. So all players must come by the same one.
  if (data.publicOrigin && data.publicOrigin !== location.origin) {
    const address = `${data.publicOrigin}${data.base}/play`;
    return root.replaceChildren(
      element('p', 'notice', 'Games are played at ', anchor(address, address + location.hash), '.'),
    );
  }
  root.replaceChildren(element('p', 'muted', 'Asking the server…'));
  const identity = await currentIdentity();
  const consent = new Consent(data);
  let screens: Screens | undefined;
  const client = await createClientOn(
    { ...browserPlatform(BROWSER_SANDBOX), demandConsent: (rules) => consent.demand(rules) },
    {
      relay: location.origin + data.base,
      signer: identity.signer,
      onError: (error) => screens?.inbox.report(error),
    },
  );
  const visitor = new Visitor(client, data, identity, consent);
  if (!data.isOwnAddress) warn(UNKNOWN_ADDRESS);
  if (data.isClosed) warnIfUnlisted(visitor);
  screens = new Screens(visitor, root);
}

start().catch((error: unknown) => {
  const again = button('Try again', '', () => location.reload());
  const own = usesExtension() ? [button('Use this browser’s key', '', () => chooseExtension(false))] : [];
  root.replaceChildren(element('p', 'notice bad', sentence(messageOf(error))), buttonRow(again, ...own));
});
