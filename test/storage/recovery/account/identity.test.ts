import { readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { makeBackup } from '../../../../storage/backup/backup.js';
import { manifestText } from '../../../../storage/backup/manifest.js';
import { restoreBackup } from '../../../../storage/backup/restore.js';
import { identityOf } from '../../../../storage/recovery/account/identity.js';
import { salvageStore } from '../../../../storage/recovery/salvage/salvage.js';
import { ensureKey } from '../../../../storage/server-key.js';
import type { StoreOptions } from '../../../../storage/stores.js';
import { bob } from '../../../blossom/support.js';
import { rulekeep } from '../../../support/command.js';
import { sha256, sign } from '../../../support/events.js';
import { describeWithServices, newDeployment } from '../../../support/services.js';
import { listIn, newPath, quiet, rewrite, store } from '../../support.js';
import { backUp, check, digest, filled, game, module, note, rules, stateOf, using } from './support.js';

const message = sign(bob, { kind: 4, content: 'for one reader' });
const manifestIn = (backup: string) => join(backup, 'rulekeep-backup.json');
const identityAt = (location: StoreOptions) => using(location, ({ account }) => identityOf(account));

/** A relay that has the same Rule System and module, and a message, a blob and a ban of its own. */
async function unrelatedBackup() {
  const [location, backup] = [{ data: newPath() }, newPath()];
  await using(location, async ({ log, blobs }) => {
    for (const bytes of [module, Buffer.from('theirs')]) await blobs.put(bytes);
    await store(log, message, rules);
    await log.setNotes(
      new Map([
        [`moderation/list/banned-key/${bob.pubkey}`, 'theirs'],
        ['moderation/record/1/1', '{}'],
      ]),
    );
  });
  await backUp(location, backup);
  return backup;
}

function asOfEarlierRelease(backup: string) {
  rewrite(listIn(backup, 'notes'), (text) => text.replace(/\["identity".*\n/, ''));
  const { identity, checksum, ...manifest } = JSON.parse(readFileSync(manifestIn(backup), 'utf8'));
  const notes = { ...manifest.notes, sha256: sha256(readFileSync(listIn(backup, 'notes'))) };
  writeFileSync(
    manifestIn(backup),
    manifestText({ ...manifest, notes: { ...notes, lines: notes.lines - 1 } }),
  );
}

function suite(newLocation: () => Promise<Partial<StoreOptions>>) {
  it.each<[string, (backup: string) => unknown]>([
    ['as it is', () => {}],
    ['of an earlier release', asOfEarlierRelease],
    ['with a cut manifest', (backup) => truncateSync(manifestIn(backup), 50)],
  ])("takes nothing from an unrelated relay's backup %s", async (_, change) => {
    const [{ location, before }, backup] = [await filled(await newLocation()), await unrelatedBackup()];
    change(backup);
    expect(await check(location, { backup })).toMatchObject({
      isWhole: true,
      repaired: 0,
      told: expect.stringMatching(/nothing shows that the backup/),
    });
    expect(await stateOf(location)).toEqual(before);
  });

  it('keeps its identity through a restore, and takes what came later from its own backup', async () => {
    const { location, backup } = await filled();
    const restored = { data: newPath(), ...(await newLocation()) };
    await restoreBackup(backup, restored, quiet);
    await using(location, ({ log }) => store(log, message));
    await backUp(location, backup);
    await check(restored, { backup });
    expect(await stateOf(restored)).toEqual(await stateOf(location));
  });
}

describe('the embedded store', () => {
  suite(async () => ({}));

  it("takes from an unrelated relay's backup just what it has lost", async () => {
    const { location, data, before } = await filled();
    rmSync(join(data, 'blobs/sha256', digest.slice(0, 2), digest));
    expect(await check(location, { backup: await unrelatedBackup() })).toMatchObject({ repaired: 1 });
    expect(await stateOf(location)).toEqual(before);
  });

  it("does not write over an unrelated relay's backup", async () => {
    const [{ location }, backup] = [await filled(), await unrelatedBackup()];
    await expect(backUp(location, backup)).rejects.toThrow(/is another store's/);
    expect(readFileSync(listIn(backup, 'events'), 'utf8')).toContain(message.id);
  });

  it.each(['events', 'account'])('keeps its identity through a salvage without %s/', async (name) => {
    const { location, data } = await filled();
    const [identity, saved] = [await identityAt(location), { data: newPath() }];
    rmSync(join(data, name), { recursive: true });
    await salvageStore(data, saved, quiet);
    expect(await identityAt(saved)).toBe(identity);
  });

  it.each([
    ['only what it can show that it held', false],
    ['everything, if its secret key is there,', true],
  ])('takes %s from its backup of an earlier release', async (_, withKey) => {
    const { location, data, backup } = await filled();
    await using(location, async (stores) => {
      await ensureKey(stores.key);
      await makeBackup(stores, backup, quiet, { withKey });
    });
    asOfEarlierRelease(backup);
    rmSync(join(data, 'events'), { recursive: true });
    await check(location, { backup });
    const { events } = await stateOf(location);
    expect(events).toEqual(expect.arrayContaining(game.events));
    expect(events.some(({ id }) => id === note.id)).toBe(withKey);
  });

  it.each<[string, (backup: string) => unknown]>([
    ['this', () => {}],
    ['an earlier', asOfEarlierRelease],
  ])('takes the place of a store whose backup of %s release it adopts', async (_, change) => {
    const { backup, before } = await filled();
    change(backup);
    const data = newPath();
    await rulekeep(['import', listIn(backup, 'events'), '--adopt', '--min-pow', '0', '--data', data]);
    expect(await check({ data }, { backup })).toMatchObject({ isWhole: true });
    const { blobs, notes } = await stateOf({ data });
    expect(blobs).toEqual(before.blobs);
    expect(notes).toContainEqual([`moderation/list/banned-key/${sha256('spammer')}`, 'spam']);
  });
});

describeWithServices('a cluster', () => suite(async () => (await newDeployment()).location));
