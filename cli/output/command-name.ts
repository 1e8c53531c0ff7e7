// Works out the words with which the user would run the command again.

import { shellWord } from '../../shared/printable.js';

/** npx finds no copy in its own cache by name, and would ask a registry, where the name may be a stranger's. */
const UNDER_NPM: string = import.meta.url.includes('/_npx/')
  ? `node ${shellWord(process.argv[1] ?? '')}`
  : 'npx rulekeep';

/** How the user would run us again. Under npm the command is on nobody's PATH. */
export const RULEKEEP: string = process.env.npm_execpath ? UNDER_NPM : 'rulekeep';
