// The small pieces that the play page's screens are made of.

import { printable } from '../../../../shared/printable.js';
import { element, withAttributes } from '../../browser/dom.js';

export type Alternatives = readonly (readonly [value: string, label: string, remark?: string])[];

export function anchor(label: string, href: string, className: string = ''): HTMLAnchorElement {
  return Object.assign(element('a', className, label), { href });
}

export function buttonRow(...children: (Node | string)[]): HTMLElement {
  return element('div', 'row', ...children);
}

/** A row of a list, such as a challenge. */
export function entry(who: Node | string, about: string, ...actions: Node[]): HTMLElement {
  const text = element('div', 'summary-line', element('strong', '', who), element('span', 'muted', about));
  return element('li', '', text, buttonRow(...actions));
}

/** A line that a screen reader says when it changes. */
export function statusLine(): HTMLElement {
  return withAttributes(element('p', 'said'), { role: 'status' });
}

/** Hidden where there is nothing to choose. */
export function radios(name: string, legend: string, options: Alternatives, chosen?: string): HTMLElement {
  const checked = options.find(([value]) => value === chosen) ?? options[0];
  const labels = options.map((option) => {
    const [value, label, remark] = option;
    const input = Object.assign(element('input', ''), {
      type: 'radio',
      name,
      value,
      checked: option === checked,
    });
    return element(
      'label',
      '',
      input,
      printable(label, 32),
      ...(remark ? [' ', element('small', '', remark)] : []),
    );
  });
  const group = element(
    'fieldset',
    `choices of-${name}`,
    element('legend', '', legend),
    element('div', '', ...labels),
  );
  group.hidden = options.length < 2;
  return group;
}

export function textField(
  label: string,
  settings: Partial<HTMLInputElement>,
): [HTMLElement, HTMLInputElement] {
  const input = Object.assign(element('input', ''), { autocomplete: 'off', spellcheck: false }, settings);
  return [element('label', 'field', element('span', '', label), input), input];
}

export function formOf(className: string, onSubmit: () => unknown, ...children: Node[]): HTMLFormElement {
  const form = element('form', className, ...children);
  form.addEventListener('submit', (event) => {
    event.preventDefault();
    onSubmit();
  });
  return form;
}
