// The script of a game's page: shows and checks the game in the reader's browser.

import { isHex64 } from '../../../../shared/hex.js';
import { find } from '../../browser/dom.js';
import { downloadEvents, downloadModule } from '../../browser/download.js';
import { BROWSER_SANDBOX } from '../../browser/sandbox-host.js';
import { recall, remember } from '../../browser/storage.js';
import type { GamePageData } from '../page-data.js';
import { LiveWatch } from './live.js';
import { showGame } from './show-game.js';

const root = find('#game');
const { names, ratings, ownDigest, trust, nowMs }: GamePageData = JSON.parse(root.dataset.game ?? '');
const isTimedHere = trust.store?.isTimer === true;
const [navigation] = performance.getEntriesByType('navigation') as PerformanceNavigationTiming[];
const receivedAtMs = Date.now() - performance.now() + (navigation?.responseStart ?? 0);
const live = new LiveWatch(new URL('..', import.meta.url).href, nowMs - receivedAtMs);

/** The reader's leave is taken away while the module runs, so one that crashes the tab needs a click again. */
function mayRun(digest: string): boolean {
  const hasRun = recall(`ran ${digest}`) !== undefined;
  remember(`ran ${digest}`, undefined);
  return hasRun || digest === ownDigest;
}

// The id comes from the address bar, so that the game shown is the game that was linked to.
const session = location.pathname.split('/').at(-1);
if (isHex64(session)) {
  const view = showGame(root, {
    session,
    events: () => downloadEvents('events.jsonl'),
    module: downloadModule,
    sandbox: BROWSER_SANDBOX,
    namesOf: async () => names,
    ratings,
    playerPages: '../players/',
    trust,
    mayRun,
    isLive: isTimedHere,
    clock: () => live.clock(),
    onJudged: (findings) => {
      if (findings.digest !== ownDigest) remember(`ran ${findings.digest}`, '');
      if (isTimedHere) live.follow(view, findings);
    },
  });
}
