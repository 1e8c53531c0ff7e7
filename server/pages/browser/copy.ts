// A button that copies an element's text.

import { button, withAttributes } from './dom.js';

const CONFIRMATION_MS = 2000;

/** Browsers give the clipboard only to HTTPS and loopback pages; elsewhere the text is selected instead. */
async function copy(source: HTMLElement): Promise<string> {
  try {
    await navigator.clipboard.writeText(source.textContent ?? '');
    return 'Copied';
  } catch {
    getSelection()?.selectAllChildren(source);
    return 'Selected';
  }
}

export function copyButton(source: HTMLElement, label: string, className: string): HTMLElement {
  const made = button(label, className, async () => {
    made.textContent = await copy(source);
    setTimeout(() => made.replaceChildren(label), CONFIRMATION_MS);
  });
  return withAttributes(made, { type: 'button', 'aria-live': 'polite' });
}
