// A game's receipts, each with its signer and its role, and the field in which the reader names the key that they expect.

import { npubEncode } from 'nostr-tools/nip19';
import { messageOf } from '../../../../shared/failure.js';
import { parsePublicKey } from '../../../../shared/nostr/identifiers.js';
import { counted, utcText } from '../../../../shared/printable.js';
import type { CheckedReceipt, Vouching } from '../../../../shared/receipt/record.js';
import type { Trust } from '../../../../shared/receipt/trust.js';
import type { FoundedSession } from '../../../../shared/session/events.js';
import { element } from '../../browser/dom.js';
import { checkItem } from '../../browser/steps.js';
import { sentence } from '../../wording.js';

const HINT =
  'Take it from the timing relay’s operator, and not from this page. A verdict then needs its receipt.';
const MAX_SHOWN_RECEIPTS = 20;

function signerOf(
  { key, retired }: CheckedReceipt,
  game: FoundedSession,
  trust: Trust,
  all: readonly CheckedReceipt[],
): string {
  if (retired) return 'A retired key';
  if (trust.named?.includes(key)) return 'The key that you named';
  if (key === game.timingKey) return 'The key that both players named';
  if (key === trust.store?.key) return 'This server';
  const isTold = all.some(({ counts, timerKey }) => counts && timerKey === key);
  return isTold ? 'The timing relay, by its witness’s word' : 'An unknown key';
}

function receiptItem(receipt: CheckedReceipt, signer: string): HTMLElement {
  const { key, role, count, until, gaps, counts, matches } = receipt;
  const lines = [
    npubEncode(key),
    `It covers ${counted(count, 'event')} up to ${utcText(until)}, and ${matches ? 'matches' : 'does not match'} those at hand.`,
    ...gaps.map(({ kind, from, to }) => `A ${kind} of ${counted(to - from)} s from ${utcText(from)}.`),
  ];
  const [tone, label] = counts
    ? matches
      ? (['good', 'Counts'] as const)
      : (['bad', 'Fails'] as const)
    : (['warn', 'Does not count'] as const);
  return checkItem(tone, `${signer}, as ${role}`, lines.join('\n'), label);
}

/** Those that count come first. */
export function receiptsOf({ receipts }: Vouching, game: FoundedSession, trust: Trust): HTMLElement[] {
  const shown = [...receipts]
    .sort((a, b) => Number(b.counts) - Number(a.counts))
    .slice(0, MAX_SHOWN_RECEIPTS);
  const rest = receipts.length - shown.length;
  const remark = receipts.length === 0 ? 'There is none.' : rest > 0 && `Not shown: ${counted(rest)} more.`;
  return [
    element('ul', 'checks', ...shown.map((one) => receiptItem(one, signerOf(one, game, trust, receipts)))),
    ...(remark ? [element('p', 'muted', remark)] : []),
  ];
}

/** `onNamed` gets the keys, as hex. An empty field names none. */
export function witnessForm(onNamed: (keys: string[]) => void): HTMLElement {
  const input = Object.assign(element('input', ''), {
    id: 'witness',
    placeholder: 'npub1…',
    spellcheck: false,
    autocomplete: 'off',
  });
  const label = Object.assign(element('label', '', 'The key that you expect to vouch for this game'), {
    htmlFor: input.id,
  });
  const form = element(
    'form',
    'witness',
    label,
    input,
    element('button', '', 'Check'),
    element('p', 'muted', HINT),
  );
  input.addEventListener('input', () => input.setCustomValidity(''));
  form.addEventListener('submit', (event) => {
    event.preventDefault();
    try {
      onNamed(
        input.value
          .split(/[\s,]+/)
          .filter(Boolean)
          .map(parsePublicKey),
      );
    } catch (error) {
      input.setCustomValidity(sentence(messageOf(error)));
      input.reportValidity();
    }
  });
  return form;
}
