import { expect } from 'vitest';
import { mendFromSources } from '../../../../mirror/mend/from-sources.js';
import type { NostrEvent } from '../../../../shared/nostr/event.js';
import { makeBackup } from '../../../../storage/backup/backup.js';
import { BackupRemains } from '../../../../storage/backup/remains.js';
import { SideFile } from '../../../../storage/recovery/account/side-file.js';
import { checkStores } from '../../../../storage/recovery/check.js';
import { closing, openStores, type StoreOptions, type Stores } from '../../../../storage/stores.js';
import { alice, bob, wasmModule } from '../../../blossom/support.js';
import { ruleSystem, ruleSystemTags, sha256, sign } from '../../../support/events.js';
import { signedGame } from '../../../support/game.js';
import { contentsOf, newPath, store } from '../../support.js';

export const module = wasmModule();
export const digest = sha256(module);
export const picture = Buffer.from('a picture');
export const rules = ruleSystem(alice, { tags: ruleSystemTags(digest) });
export const [game, otherGame] = [1_700_000_000, 1_700_001_000].map((start) =>
  signedGame({ rules: rules.id, start, bits: 0 }),
);
export const note = sign(alice, { content: 'a note', created_at: 1_700_002_000 });
const deleted = sign(bob, { content: 'deleted' });
/** In the order stored; `seqOf` counts on it. */
export const history = [
  rules,
  ...game.events,
  note,
  ...otherGame.events,
  deleted,
  sign(bob, { kind: 5, tags: [['e', deleted.id]] }),
];
export const seqOf = (event: NostrEvent) => history.indexOf(event) + 1;
export const movesOf = ({ session }: typeof game) => ({ kinds: [3423, 3425], '#e': [session.id] });

export const using = async <T>(options: StoreOptions, work: (stores: Stores) => Promise<T>) =>
  closing(await openStores(options), work);

async function telling<T>(
  work: (reporter: Parameters<typeof checkStores>[2] & Parameters<typeof makeBackup>[2]) => Promise<T>,
) {
  const lines: string[] = [];
  const problem = (found: string | { detail: string }) =>
    void lines.push(typeof found === 'string' ? found : found.detail);
  return { ...(await work({ progress() {}, problem })), told: lines.join('\n') };
}

export const backUp = (location: StoreOptions, backup: string) =>
  using({ ...location, mustExist: true, readOnly: true }, (stores) =>
    telling((reporter) => makeBackup(stores, backup, reporter)),
  );

/** As the command does it, without the time that a process takes to start. */
export async function check(
  location: StoreOptions,
  mend?: { backup?: string; relay?: string; acceptLoss?: boolean },
) {
  const repair = mend && {
    sources: mend.relay ? [mend.relay] : [],
    backups: mend.backup ? [await BackupRemains.open(mend.backup)] : [],
    sideFile: new SideFile(location.data),
    maxBlobBytes: 1 << 20,
    acceptLoss: mend.acceptLoss,
  };
  const options = { ...location, mustExist: true, readOnly: !repair };
  const result = await using(options, (stores) =>
    telling((reporter) =>
      checkStores(
        stores,
        repair && { ...repair, mend: (checker) => mendFromSources(stores, repair, checker) },
        reporter,
      ),
    ),
  );
  return { ...result, isWhole: Object.values(result.unresolved).every((count) => count === 0) };
}

/** All that matters of a store. Mending may change the order of its events. */
export const stateOf = (location: StoreOptions) =>
  using(location, async (stores) => {
    const { events, notes, ...rest } = await contentsOf(stores);
    const lasting = notes.filter(([key]) => !/^(room|clock)\/|^moderation\/version/.test(key));
    return { ...rest, notes: lasting, events: events.sort((a, b) => a.id.localeCompare(b.id)) };
  });

/** A closed store with two games, and its backup. `midway` runs while it lacks the second game and the picture. */
export async function filled(options: Partial<StoreOptions> = {}, midway?: (data: string) => void) {
  const location = { data: newPath('data'), database: options.database, blobs: options.blobs };
  await using({ ...location, ...options }, async ({ log, blobs }) => {
    await blobs.put(module, { uploaders: [alice.pubkey], uploaded: 1234 });
    await store(log, ...history.slice(0, seqOf(note)));
  });
  midway?.(location.data);
  await using(location, async ({ log, blobs }) => {
    await blobs.put(picture, { uploaders: [bob.pubkey], uploaded: 5678 });
    await log.setNotes(new Map([[`moderation/list/banned-key/${sha256('spammer')}`, 'spam']]));
    await store(log, ...history.slice(seqOf(note)));
  });
  const backup = newPath('backup');
  expect(await backUp(location, backup)).toMatchObject({ openLosses: 0, told: '' });
  return { location, data: location.data, backup, before: await stateOf(location) };
}
