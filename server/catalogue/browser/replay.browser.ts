// The script of a game's page: shows and checks the game in the reader's browser.

import { isHex64 } from '../../../shared/hex.js';
import { find } from './dom.js';
import { downloadEvents, downloadModule } from './download.js';
import { showGame } from './game/show-game.js';
import { BROWSER_SANDBOX } from './sandbox-host.js';

/** What pages/game.ts writes into the page. None of it bears on the verdict. */
interface PageData {
  names: Record<string, string>;
  /** The digest of the game's module, if one of the operator's publishers has signed for it. */
  ownDigest?: string;
  nowMs: number;
}

const root = find('#game');
const { names, ownDigest, nowMs }: PageData = JSON.parse(root.dataset.game ?? '');
const [navigation] = performance.getEntriesByType('navigation') as PerformanceNavigationTiming[];
const aheadMs = nowMs - (Date.now() - performance.now() + (navigation?.responseStart ?? 0));

/** Storage throws where the reader has switched it off. */
function quietly<T>(use: (storage: Storage) => T): T | undefined {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

// The id comes from the address bar, since nothing that the server wrote into the page is believed.
const session = location.pathname.split('/').at(-1);
if (isHex64(session)) {
  showGame(root, {
    session,
    events: () => downloadEvents('events.jsonl'),
    module: downloadModule,
    sandbox: BROWSER_SANDBOX,
    names,
    clock: () => Date.now() + aheadMs,
    // Leave is taken away while the module runs, so one that crashes the tab needs a click again.
    mayRun: (digest) =>
      digest === ownDigest ||
      quietly((storage) => {
        const hasRun = storage.getItem(`ran ${digest}`) !== null;
        storage.removeItem(`ran ${digest}`);
        return hasRun;
      }) === true,
    onJudged: (_, digest) => quietly((storage) => storage.setItem(`ran ${digest}`, '')),
  });
}
