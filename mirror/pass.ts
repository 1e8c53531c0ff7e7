// One pass of the mirror: Rule Systems, then games, then modules. follow/ repeats these steps and keeps up between them.

import type { RelayClient } from '../client/network/relay/client.js';
import { unixSeconds } from '../shared/clock.js';
import { parseServerUrl } from '../shared/server-url.js';
import { GameCopier } from './games/games.js';
import { Ledger, type MirrorReport } from './ledger.js';
import { ModuleFetcher } from './modules/fetcher.js';
import { RuleCopier } from './rules.js';
import type { MirrorSettings } from './settings.js';
import { connectTo, Source } from './source/source.js';
import { noteSilence, openAlarms, readSourceRecord } from './watch/alarms.js';
import { Watch } from './watch/watch.js';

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
  const { selection, store } = settings;
  const unfinished = new Set(settings.sources.map((address) => parseServerUrl(address).relay));
  const names = [...unfinished];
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
        const watch = await Watch.open(store, parseServerUrl(address).relay);
        const source = new Source(await connectTo(address, settings), settings, ledger, watch);
        modules.watches.set(source.address, watch);
        relays.push(source.relay);
        await new RuleCopier(source, modules).copyAll();
        sources.push(source);
        if (!selection.sessions) unfinished.delete(source.address);
      });
    }
    // After all Rule Systems, since one relay may time the games of another's.
    for (const source of selection.sessions ? sources : []) {
      const games = new GameCopier(source);
      await readFrom(source.address, async () => {
        await games.copyAll();
        unfinished.delete(source.address);
      });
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
  for (const source of names) {
    const record = await readSourceRecord(store.log, source);
    // An address that has never answered may be a slip of the hand.
    if (record && unfinished.has(source)) await noteSilence(store.log, source, unixSeconds(store.clock));
    else if (record?.silence) await noteSilence(store.log, source, undefined);
    for (const alarm of openAlarms(record)) ledger.alarms.push(alarm);
  }
  return ledger.report();
}
