// A single pass of the mirror. To keep up with the sources afterwards, see following.ts.

import { attempt } from '../client/network/attempt.js';
import type { RelayClient } from '../client/network/relay-client.js';
import { Failure } from '../shared/failure.js';
import { parseServerUrl } from '../shared/server-url.js';
import { Ledger, type MirrorReport } from './ledger.js';
import { ModuleFetcher } from './modules/fetcher.js';
import { connectTo, type MirrorSettings } from './settings.js';
import { SourceCopier } from './rules.js';

/** Says what is being done. `total` is the number of modules, once they are being fetched. */
export type OnStage = (stage: string, total?: number) => void;

export function reasonOf(failure: Failure, source: string): string {
  const { message } = failure;
  if (message.startsWith(`${source}: `)) return message.slice(source.length + 2);
  return message.startsWith(`${source} `) ? `it${message.slice(source.length)}` : message;
}

/**
 * One pass over every source. A source that fails is entered as unproven, and the others are still copied.
 * The target is the only state, so a pass that is cut short loses nothing and the next one does the rest.
 */
export async function mirror(
  settings: MirrorSettings,
  ledger: Ledger = new Ledger(),
  onStage?: OnStage,
): Promise<MirrorReport> {
  const modules = new ModuleFetcher(settings);
  const relays: RelayClient[] = [];
  const copiers = new Map<string, SourceCopier>();
  const readFrom = async (address: string, work: () => Promise<void>): Promise<void> => {
    const source = parseServerUrl(address).relay;
    onStage?.(`reading ${source}`);
    const outcome = await attempt(work());
    if (outcome instanceof Failure) ledger.doubt(source, reasonOf(outcome, source));
  };
  try {
    for (const source of settings.sources) {
      await readFrom(source, async () => {
        const relay = await connectTo(source, settings);
        relays.push(relay);
        const copier = new SourceCopier(relay, settings, ledger, modules);
        await copier.copyRuleSystems();
        copiers.set(source, copier);
      });
    }
    // After all Rule Systems, since one relay may time the games of another's.
    for (const [source, copier] of copiers) {
      await readFrom(source, () => copier.copySessions());
      copier.companions?.noteRecent();
    }
  } finally {
    for (const relay of relays) relay.close();
  }
  if (copiers.size === settings.sources.length) {
    const reason = 'no source has it among the selected Rule Systems';
    for (const id of settings.selection.ids ?? [])
      ledger.lacksUnlessNoted({ item: 'ruleSystems', state: 'missing', id, reason });
  }
  onStage?.('fetching modules', modules.size);
  await modules.fetch(ledger);
  return ledger.report();
}
