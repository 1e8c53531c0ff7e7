// What a game's receipts add to its verdict, and the field in which the reader names the key that they expect.

import { messageOf } from '../../../../shared/failure.js';
import { parsePublicKey } from '../../../../shared/nostr/identifiers.js';
import type { Vouching } from '../../../../shared/receipt/vouching.js';
import { sentence } from '../../wording.js';
import { element } from '../dom.js';
import type { Tone } from '../steps.js';
import type { Outcome } from './outcome.js';

const HINT =
  'Take it from the timing relay’s operator, and not from this page. A verdict then needs its receipt.';

const ON_TRUST = 'That no move is missing is taken on trust.';
const INVITATION = 'Name the key that you expect under Checks.';

export function receiptTone({ status }: Vouching): Tone {
  if (status === 'mismatch' || status === 'contradiction') return 'bad';
  return status === 'vouched' ? 'good' : 'warn';
}

/** Keys and ids are cut short here, and stand whole in the list of checks. */
function lineOf({ text }: Vouching): string {
  return sentence(text.replace(/\b(npub1\w{6}|[0-9a-f]{8})\w{48,52}(\w{4})\b/g, '$1…$2'));
}

/** In the place of a verdict that the receipts forbid. */
export function withheldOutcome(vouching: Vouching): Outcome {
  const isBroken = receiptTone(vouching) === 'bad';
  const title = isBroken
    ? 'No verdict: it fails against its receipt'
    : 'No verdict: your key does not vouch for it';
  return { tone: isBroken ? 'bad' : 'warn', title, lines: [lineOf(vouching)] };
}

/** Green is for a record that is known to be whole: a loser can cut any copy short, and claim a win on time. */
export function withReceipt(outcome: Outcome, vouching: Vouching, isFromTimingRelay: boolean): Outcome {
  const { status, receipts } = vouching;
  const isKnown = isFromTimingRelay || status === 'vouched';
  const advice = isKnown ? [] : [ON_TRUST, ...(status === 'unknown-key' ? [INVITATION] : [])];
  const lines = [...outcome.lines, [lineOf(vouching), ...advice].join(' ')];
  const isDoubted = status === 'unknown-key' && receipts.some(({ matches }) => !matches);
  if (isDoubted && outcome.tone !== 'bad') return { ...outcome, tone: 'warn', lines };
  return { ...outcome, tone: outcome.tone === 'good' && !isKnown ? undefined : outcome.tone, lines };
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
