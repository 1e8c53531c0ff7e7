// The script of a bundle: shows and checks its game as the catalogue does. No key counts for merely being in the file.

import { messageOf } from '../../../../shared/failure.js';
import { profilesIn, readBundle } from '../../../../shared/session/bundle.js';
import { element, find } from '../../browser/dom.js';
import { eventLines } from '../../browser/event-lines.js';
import { workerSandbox } from '../../browser/worker-sandbox.js';
import { showGame } from '../../game/browser/show-game.js';
import { namesIn } from '../../names.js';

const worker = new Blob([find('#worker').textContent ?? ''], { type: 'text/javascript' });
try {
  const bundle = await readBundle(find('#data').textContent ?? '');
  showGame(find('#game'), {
    session: bundle.session,
    events: () => eventLines(bundle.events(), 'the file holds'),
    namesOf: async (keys) => namesIn(await profilesIn(bundle.profiles, keys)),
    module: async () => bundle.module,
    // Chromium starts no module worker in a page that was opened from a disk.
    sandbox: workerSandbox(URL.createObjectURL(worker), 'classic'),
  });
} catch (error) {
  // A file that a browser has saved again holds the verdict of that day.
  find('#game').replaceChildren(element('p', 'notice warn', `Not replayed, since ${messageOf(error)}.`));
}
