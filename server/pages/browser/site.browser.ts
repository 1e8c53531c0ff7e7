// The script of every page: adds a Copy button to each command, and skips to the content.

import { copyButton } from './copy.js';
import { find } from './dom.js';

for (const code of document.querySelectorAll<HTMLElement>('.command > code')) {
  code.after(copyButton(code, 'Copy', 'small'));
}

// The address's fragment may name a game, a move or an invitation, which the link's own would replace.
find('.skip').addEventListener('click', (event) => {
  event.preventDefault();
  find('#main').focus();
});
