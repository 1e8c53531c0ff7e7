// The button, the list of steps and the outcome, on the page of a Rule System.

import { Failure } from '../../../../shared/failure.js';
import { isHex64 } from '../../../../shared/hex.js';
import { element, find } from '../../browser/dom.js';
import type { ModuleRun } from '../../browser/rule-system-steps.js';
import { isProof, stepIn, type Tone } from '../../browser/steps.js';

export interface PanelResult {
  tone: Tone;
  title: string;
  detail: string;
}

/** One run of a page's checks. */
export interface PanelRun extends Pick<ModuleRun, 'step' | 'ownModule' | 'offerOwnModule'> {
  /** From the address bar: nothing that the server wrote into the page is believed. */
  id: string;
}

/** A tick beside a false name would lend it credit, so what the page says must be what was checked. */
export function demandPageAgrees(checked: Readonly<Record<string, string>>): void {
  for (const [name, value] of Object.entries(checked)) {
    if (document.querySelector(`[data-claim="${name}"]`)?.textContent === value) continue;
    throw new Failure('unavailable', `this page misstates the ${name}, which is ${value}`);
  }
}

/** Wires the page's check panel to `check`, whose failure is shown as `ifProven` or `ifUnknown`. */
export function onCheck(
  check: (run: PanelRun) => Promise<PanelResult>,
  { ifProven, ifUnknown }: Record<'ifProven' | 'ifUnknown', Omit<PanelResult, 'tone'>>,
): void {
  const button = find<HTMLButtonElement>('#check');
  const chooser = find<HTMLInputElement>('#own-module input');
  const [list, result, offer] = [find('#checks'), find('#outcome'), find('#own-module')];

  async function start(): Promise<void> {
    // A disabled button would drop the keyboard's focus.
    if (button.getAttribute('aria-disabled') === 'true') return;
    button.setAttribute('aria-disabled', 'true');
    list.replaceChildren();
    result.replaceChildren();
    const id = location.pathname.split('/').at(-1);
    const run = {
      ownModule: chooser.files?.[0],
      offerOwnModule: (): void => {
        // A file that failed is dropped, so that the next run asks the server again.
        chooser.value = '';
        offer.hidden = false;
      },
      step: stepIn(list),
    };
    const failed = (error: unknown): PanelResult =>
      isProof(error) ? { tone: 'bad', ...ifProven } : { tone: 'warn', ...ifUnknown };
    const { tone, title, detail } = isHex64(id)
      ? await check({ id, ...run }).catch(failed)
      : { tone: 'warn', title: ifUnknown.title, detail: 'The address bar holds no event id.' };
    result.append(element('p', `notice ${tone}`, element('strong', '', title), ' ', detail));
    button.removeAttribute('aria-disabled');
  }

  button.addEventListener('click', start);
  chooser.addEventListener('change', start);
  button.hidden = false;
}
