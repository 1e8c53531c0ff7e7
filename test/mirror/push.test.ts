import { existsSync, readdirSync } from 'node:fs';
import { encrypt } from 'nostr-tools/nip49';
import { describe, expect, it } from 'vitest';
import { Ledger } from '../../mirror/ledger.js';
import { push } from '../../mirror/push.js';
import { Note } from '../../relay/store/notes.js';
import { keySignatory } from '../../shared/nostr/signer.js';
import { rulekeep } from '../support/command.js';
import { deadServer } from '../support/mock-http.js';
import { scratchDirectory } from '../support/scratch.js';
import { testServer } from '../support/server.js';
import { bob, heldIds, NONE, published, sortedIds, stock, store, testMirror } from './support.js';

const KEY = Buffer.from(bob.secretKey).toString('hex');

describe('mirror --to', () => {
  it('pushes from a relay and from a store, when the url tags are dead', async () => {
    const [source, friend, another] = [await testServer(), await testServer(), await testServer()];
    const items = [published('a', { urls: [(await deadServer()).url] }), published('b', { game: 'go' })];
    await stock(source.backend.stores, items);
    const [cwd, TMPDIR] = [scratchDirectory(), scratchDirectory()];
    const pushed = await rulekeep(['mirror', source.relayUrl, '--to', friend.relayUrl, '--key', KEY], {
      cwd,
      env: { TMPDIR },
    });
    expect(pushed).toMatchObject({ code: 0, stdout: expect.stringContaining('The copy is whole.') });
    expect([existsSync(`${cwd}/data`), readdirSync(TMPDIR)]).toEqual([false, []]);
    expect(await heldIds(friend.backend.stores)).toEqual(sortedIds(items.map(({ event }) => event)));

    const args = [
      'mirror',
      '--data',
      friend.data,
      '--to',
      another.relayUrl,
      '--key',
      encrypt(bob.secretKey, 'word', 4),
      '--game',
      'go',
      '--json',
    ];
    const { counts } = JSON.parse((await rulekeep(args, { env: { RULEKEEP_KEY_PASSWORD: 'word' } })).stdout);
    expect([counts.ruleSystems, counts.modules]).toEqual([
      { ...NONE, copied: 1 },
      { ...NONE, copied: 1 },
    ]);
    expect(await (await fetch(`${another.httpUrl}/${items[1]?.digest}`)).text()).toBe(
      items[1]?.bytes.toString(),
    );
  });

  it('says what was refused, what the store lacks and who is away, and leaves out what is withheld', async () => {
    const { stores } = await testMirror();
    const [whole, bare, withheld] = [published('a'), published('b'), published('c')];
    await stock(stores, [whole, withheld]);
    await store(stores, [bare.event]);
    await stores.log.setNotes(new Map([[`${Note.moderationList}blob/${withheld.digest}`, '']]));
    const friend = await testServer({ publishers: [bob.pubkey] });
    const run = async (more = {}) => {
      const ledger = new Ledger();
      await push(stores, {}, { relay: friend.relayUrl, server: friend.httpUrl, ...more }, ledger);
      return ledger.report();
    };

    const keyless = await run();
    expect(keyless.counts).toMatchObject({ ruleSystems: { copied: 2 }, modules: { refused: 1, absent: 1 } });
    expect(keyless.gaps.find(({ id }) => id === whole.digest)?.reason).toContain('--key');
    const signer = keySignatory(bob.secretKey);
    expect((await run({ signer })).counts).toMatchObject({
      ruleSystems: { held: 2 },
      modules: { copied: 1 },
    });
    const away = await run({ relay: (await deadServer()).url });
    expect([away.counts.modules.held, away.unproven.length]).toEqual([1, 1]);
    expect(await friend.backend.stores.log.has(withheld.event.id)).toBe(false);
  });

  it.each([
    [[], 'name a relay'],
    [['--to', 'ws://127.0.0.1:1', '--sessions'], 'no games'],
    [['ws://127.0.0.1:1', '--witness', bob.pubkey], 'goes with --sessions'],
  ])('refuses %j', async (args, words) => {
    expect(await rulekeep(['mirror', ...args, '--data', scratchDirectory()])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(words),
    });
  });
});
