// One pass of the mirror: Rule Systems, then games, then modules. follow/ repeats these steps and keeps up between them.

import type { RelayClient } from '../client/network/relay/client.js';
import { parseServerUrl } from '../shared/server-url.js';
import { GameCopier } from './games/games.js';
import { Ledger, type MirrorReport } from './ledger.js';
import { ModuleFetcher } from './modules/fetcher.js';
import { RuleCopier } from './rules.js';
import type { MirrorSettings } from './settings.js';
import { connectTo, Source } from './source/source.js';

/** Says what is being done. `total` is the number of modules, once they are being fetched. */
export type OnStage = (stage: string, total?: number) => void;

/**
 * A source that fails is entered as unproven, and the others are still copied. The store is the only state, so a
 * pass that is cut short loses nothing and the next one does the rest.
 */
export async function mirror(
  settings: MirrorSettings,
  ledger: Ledger = new Ledger(),
  onStage?: OnStage,
): Promise<MirrorReport> {
  const { selection } = settings;
  const modules = new ModuleFetcher(settings);
  const relays: RelayClient[] = [];
  const sources: Source[] = [];
  const readFrom = (address: string, work: () => Promise<void>): Promise<void> => {
    onStage?.(`reading ${address}`);
    return ledger.doubtIfFails(address, work());
  };
  try {
    for (const address of settings.sources) {
      await readFrom(parseServerUrl(address).relay, async () => {
        const source = new Source(await connectTo(address, settings), settings, ledger);
        relays.push(source.relay);
        await new RuleCopier(source, modules).copyAll();
        sources.push(source);
      });
    }
    // After all Rule Systems, since one relay may time the games of another's.
    for (const source of selection.sessions ? sources : []) {
      const games = new GameCopier(source);
      await readFrom(source.address, () => games.copyAll());
      games.noteJustEnded();
    }
  } finally {
    for (const relay of relays) relay.close();
  }
  if (sources.length === settings.sources.length) {
    const reason = 'no source has it among the selected Rule Systems';
    for (const id of selection.ids ?? [])
      ledger.lacksUnlessNoted({ item: 'ruleSystems', state: 'missing', id, reason });
  }
  onStage?.('fetching modules', modules.size);
  await modules.fetch(ledger);
  return ledger.report();
}
