// The button, the list of steps and the outcome, which the verify and replay pages share.

import { Failure, messageOf } from '../../../shared/failure.js';
import { isHex64 } from '../../../shared/hex.js';
import { element, find } from './dom.js';

export interface Outcome {
  tone: 'good' | 'warn' | 'bad';
  title: string;
  detail: string;
}

/** One run of a page's checks. */
export interface Run {
  /** From the address bar: nothing that the server wrote into the page is believed. */
  id: string;
  /** A module that the reader chose, in place of the server's. */
  ownModule: File | undefined;
  offerOwnModule(): void;
  /** Lists a check while it runs. `say` sets the text beside it, and a throw marks it as the one that ended the run. */
  step<T>(title: string, check: (say: (detail: string) => void) => T | Promise<T>): Promise<T>;
}

const STATE_NAMES = { running: 'Running', good: 'Passed', bad: 'Failed', warn: 'Not checked' } as const;

/** As with the commands, only proof counts against an event. What a server or a timeout could cause does not. */
function isProof(error: unknown): boolean {
  return error instanceof Failure && error.kind === 'failed';
}

/** A tick beside a false name would lend it credit, so what the page says must be what was checked. */
export function demandPageAgrees(checked: Readonly<Record<string, string>>): void {
  for (const [name, value] of Object.entries(checked)) {
    if (document.querySelector(`[data-claim="${name}"]`)?.textContent === value) continue;
    throw new Failure('unavailable', `this page misstates the ${name}, which is ${value}`);
  }
}

function stepIn(list: HTMLElement): Run['step'] {
  return async (title, check) => {
    const mark = element('span', 'mark');
    const detail = element('span', 'detail');
    const item = element('li', '', mark, element('strong', '', title), detail);
    const setState = (state: keyof typeof STATE_NAMES): void => {
      item.className = state;
      mark.setAttribute('role', 'img');
      mark.setAttribute('aria-label', STATE_NAMES[state]);
    };
    setState('running');
    list.append(item);
    try {
      const result = await check((text) => detail.replaceChildren(text));
      setState('good');
      return result;
    } catch (error) {
      setState(isProof(error) ? 'bad' : 'warn');
      detail.textContent = messageOf(error);
      throw error;
    }
  };
}

/** Wires the page's check panel to `check`, whose failure is shown as `ifProven` or `ifUnknown`. */
export function onCheck(
  check: (run: Run) => Promise<Outcome>,
  { ifProven, ifUnknown }: Record<'ifProven' | 'ifUnknown', Omit<Outcome, 'tone'>>,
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
      offerOwnModule: () => offer.removeAttribute('hidden'),
      step: stepIn(list),
    };
    const failed = (error: unknown): Outcome =>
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
