// The script of a bundle.

import { messageOf } from '../../../shared/failure.js';
import { readBundle } from '../../../shared/session/bundle.js';
import { find } from '../../catalogue/browser/dom.js';

find('#game .lead').textContent = await readBundle(find('#data').textContent ?? '').then(
  ({ session }) => `The session ${session}. It has not been checked; the words below say how.`,
  messageOf,
);
