// The card on which a player sets their name, and saves, brings or swaps their key.

import { hexToBytes } from '@noble/hashes/utils.js';
import { npubEncode, nsecEncode } from 'nostr-tools/nip19';
import { Failure } from '../../../../shared/failure.js';
import { parseSecretKey } from '../../../../shared/nostr/identifiers.js';
import { publicKeyOf } from '../../../../shared/nostr/signature.js';
import { button, element } from '../../browser/dom.js';
import { MAX_NAME_LENGTH } from '../../names.js';
import { shortKey } from '../../wording.js';
import {
  becomeGuest,
  bringKey,
  chooseExtension,
  extensionSigner,
  formerKeys,
  type PlayerIdentity,
} from './identity.js';
import type { Visitor } from './visitor.js';
import { anchor, buttonRow, formOf, statusLine, textField } from './widgets.js';

export const WHERE_IT_IS: Readonly<Record<PlayerIdentity['home'], string>> = {
  browser:
    'You have no account, only a key that this browser keeps. If you lose it, you lose your name and your running games, and nobody can give them back.',
  extension:
    'Your key is in your extension. Let it sign for this site without asking, or each move will wait for you.',
  guest: 'This window plays as a guest. Its key is lost when you close it.',
  unsaved:
    'This browser stores nothing, so your key and your games are lost with this page, even on a reload.',
};

/** `save` publishes the name if it was changed. */
export function nameField(visitor: Visitor): { field: HTMLElement; save(): Promise<void> } {
  const [field, input] = textField('Your name', { maxLength: MAX_NAME_LENGTH, placeholder: 'Anonymous' });
  void visitor.nameOf(visitor.pubkey).then((name) => {
    input.defaultValue = name;
  });
  const save = async (): Promise<void> => {
    const name = input.value.trim();
    if (name !== input.defaultValue) await visitor.rename(name);
    input.defaultValue = name;
  };
  return { field, save };
}

function folded(summary: string, ...children: Node[]): HTMLElement {
  return element('details', '', element('summary', '', summary), ...children);
}

function savingOf(secretKey: string): HTMLElement {
  const nsec = nsecEncode(hexToBytes(secretKey));
  const file = anchor('Download it', `data:text/plain,${nsec}%0A`, 'button');
  file.download = 'player.key';
  return folded(
    'Save your key',
    element('p', 'muted', 'Whoever has this can play as you. Keep it like a password.'),
    element('p', 'notice', element('code', 'whole', nsec)),
    file,
  );
}

function bringing(visitor: Visitor): HTMLElement {
  const [field, input] = textField('A saved key', {
    type: 'password',
    placeholder: 'nsec1…',
    required: true,
  });
  const line = statusLine();
  const bring = (): Promise<void> => visitor.attempt(line, '', async () => void bringKey(input.value));
  const wayBack = (key: string): HTMLElement =>
    button(`Go back to ${shortKey(publicKeyOf(parseSecretKey(key)))}`, 'quiet', () => bringKey(key));
  return folded(
    'Bring a key from another device',
    element(
      'p',
      'muted',
      'It takes the place of this browser’s key. Save that one first if you have played with it.',
    ),
    formOf('one-line', bring, field, element('button', '', 'Use this key')),
    line,
    ...formerKeys().map(wayBack),
  );
}

function extending(visitor: Visitor): HTMLElement {
  const line = statusLine();
  const choose = async (): Promise<undefined> => {
    const signer = extensionSigner();
    if (!signer) throw new Failure('usage', 'this browser has no such extension');
    await signer.getPublicKey();
    chooseExtension(true);
  };
  return folded(
    'Use a Nostr extension',
    element('p', 'muted', 'An extension (NIP-07) can sign in place of this key, which is kept.'),
    button('Use the extension', '', () => visitor.attempt(line, 'Asking the extension…', choose)),
    line,
  );
}

function keyActions(visitor: Visitor): HTMLElement[] {
  const { home, secretKey } = visitor.identity;
  if (!secretKey) return [buttonRow(button('Use this browser’s key', '', () => chooseExtension(false)))];
  if (home === 'browser') return [savingOf(secretKey), bringing(visitor), extending(visitor)];
  const leave = buttonRow(button('Stop being a guest', '', () => becomeGuest(false)));
  return home === 'guest' ? [leave] : [savingOf(secretKey)];
}

export function identityCard(visitor: Visitor): HTMLElement {
  const { field, save } = nameField(visitor);
  const line = statusLine();
  const rename = (): Promise<void> => visitor.attempt(line, 'Saving…', () => save().then(() => 'Saved.'));
  const npub = npubEncode(visitor.pubkey);
  const own = element(
    'div',
    '',
    formOf('one-line', rename, field, element('button', '', 'Save')),
    line,
    element('p', 'muted', 'Others can challenge you by that name, or by ', element('code', 'whole', npub)),
    element('p', 'muted', anchor('Your page and your past games', `${visitor.data.base}/players/${npub}`)),
  );
  const key = element(
    'div',
    '',
    element('p', '', WHERE_IT_IS[visitor.identity.home]),
    ...keyActions(visitor),
  );
  return element('section', 'card identity', element('h2', '', 'You'), element('div', '', own, key));
}
