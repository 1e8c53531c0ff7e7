// The list of checks, each with its mark.

import { Failure, messageOf } from '../../../shared/failure.js';
import { element, withAttributes } from './dom.js';

export type Tone = 'good' | 'warn' | 'bad';

/** Lists a check while it runs. `say` sets the text beside it, and a throw marks it as the one that ended the run. */
export type Step = <T>(title: string, check: (say: (detail: string) => void) => T | Promise<T>) => Promise<T>;

const STATE_NAMES = { running: 'Running', good: 'Passed', bad: 'Failed', warn: 'Not checked' } as const;

/** As with the commands, only proof counts against an event. What a server or a timeout could cause does not. */
export function isProof(error: unknown): boolean {
  return error instanceof Failure && error.kind === 'failed';
}

export function markOf(state: Tone | 'running', label: string = STATE_NAMES[state]): HTMLElement {
  return withAttributes(element('span', 'mark'), { role: 'img', 'aria-label': label });
}

export function checkItem(
  state: Tone | 'running',
  title: string,
  detail: string,
  label?: string,
): HTMLElement {
  return element(
    'li',
    state,
    markOf(state, label),
    element('strong', '', title),
    element('span', 'detail', detail),
  );
}

function itemIn(list: HTMLElement, title: string): Element | undefined {
  return [...list.children].find((item) => item.querySelector('strong')?.textContent === title);
}

/** A check that runs again keeps its place, and one that fails takes away those after it. */
export function stepIn(list: HTMLElement): Step {
  return async (title, check) => {
    const item = itemIn(list, title) ?? list.appendChild(checkItem('running', title, ''));
    const say = (detail: string): void => item.querySelector('.detail')?.replaceChildren(detail);
    const setState = (state: Tone): void => {
      item.className = state;
      item.querySelector('.mark')?.replaceWith(markOf(state));
    };
    try {
      const result = await check(say);
      setState('good');
      return result;
    } catch (error) {
      setState(isProof(error) ? 'bad' : 'warn');
      say(messageOf(error));
      while (item.nextElementSibling) item.nextElementSibling.remove();
      throw error;
    }
  };
}
