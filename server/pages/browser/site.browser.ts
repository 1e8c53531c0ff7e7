// The script of every page: adds a Copy button to each command.

import { element } from './dom.js';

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

for (const code of document.querySelectorAll<HTMLElement>('.command > code')) {
  const button = element('button', 'small', 'Copy');
  button.type = 'button';
  button.setAttribute('aria-live', 'polite');
  button.addEventListener('click', async () => {
    button.textContent = await copy(code);
    setTimeout(() => button.replaceChildren('Copy'), CONFIRMATION_MS);
  });
  code.after(button);
}
