import { renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { NO_QUOTA } from '../../../../relay/store/event-log.js';
import type { LmdbLog } from '../../../../relay/store/lmdb/log.js';
import { copyEvents } from '../../../../relay/write/copies.js';
import { hasValidSignature } from '../../../../shared/nostr/signature.js';
import { scrubStores } from '../../../../storage/recovery/account/scrub.js';
import type { StoreOptions } from '../../../../storage/stores.js';
import { blobPath, PATIENT } from '../../../blossom/support.js';
import { flipBit } from '../../../relay/store/lmdb/support.js';
import { tamperWithObject } from '../../../support/cluster.js';
import { sha256, sign } from '../../../support/events.js';
import { PLAYERS } from '../../../support/game.js';
import { testServer } from '../../../support/server.js';
import { describeWithServices, newDatabase, newDeployment, runSql } from '../../../support/services.js';
import { newPath, store } from '../../support.js';
import {
  check,
  digest,
  filled,
  game,
  history,
  module,
  movesOf,
  note,
  otherGame,
  picture,
  rules,
  seqOf,
  stateOf,
  using,
} from './support.js';

const move = game.plies.at(-1);
const seq = seqOf(move);

interface Backend {
  newLocation(): Promise<Partial<StoreOptions>>;
  damage(location: StoreOptions): Promise<unknown>;
  lose(location: StoreOptions): Promise<unknown>;
  setModule(location: StoreOptions, bytes: Buffer | undefined): unknown;
}

async function serve(location: StoreOptions) {
  const server = await testServer(location);
  const text = async (path: string) => (await fetch(server.httpUrl + path)).text();
  return { ...server, text, client: await server.connect() };
}

function suite({ newLocation, damage, lose, setModule }: Backend) {
  it.each([
    ['damaged', damage],
    ['lost', lose],
  ])('finds a %s move in the background, refuses its game, and takes it back', async (_, injure) => {
    const { location, before } = await filled(await newLocation());
    await injure(location);
    const { backend, client, text, close } = await serve(location);
    const scrubber = scrubStores(backend.stores.account, hasValidSignature, { logger: () => {}, delayMs: 0 });
    onTestFinished(scrubber.stop);
    await expect.poll(() => text('/readyz'), PATIENT).toMatch(/^ready, with 1 loss on record/);
    expect(await text('/metrics')).toContain('rulekeep_losses{what="permanent_events"} 1');
    for (const filter of [movesOf(game), { ids: [move.id] }, { authors: [move.pubkey] }]) {
      await expect(client.query(filter)).rejects.toThrow(/blocked: this relay has lost|is damaged/);
    }
    expect(await client.query(movesOf(otherGame))).toHaveLength(otherGame.plies.length + 1);
    expect(await client.query({ kinds: [3423], limit: 2 })).toHaveLength(2);
    expect(await client.query({ kinds: [1] })).toEqual([note]);

    const backdated = sign(PLAYERS.first, { ...move, content: 'another move' });
    for (const event of [backdated, { ...move, sig: backdated.sig }])
      expect(await client.publish(event)).toMatchObject({ ok: false });
    expect(await client.publish(move)).toEqual({ ok: true, message: '' });
    expect(await client.query(movesOf(game))).toContainEqual(move);
    expect(await text('/readyz')).toBe('ready\n');
    await scrubber.stop();
    await close();
    expect(await check(location)).toMatchObject({ isWhole: true, told: '' });
    expect(await stateOf(location)).toEqual(before);
  });

  it.each([
    ['damaged', damage],
    ['lost', lose],
  ])('puts a %s move on record when a query meets it', async (_, injure) => {
    const { location } = await filled(await newLocation());
    await injure(location);
    const { client, text } = await serve(location);
    await expect(client.query(movesOf(game))).rejects.toThrow(/damaged/);
    await expect.poll(() => text('/readyz'), PATIENT).toMatch(/^ready, with 1 loss on record/);
    expect(await text('/metrics')).toContain('rulekeep_losses{what="permanent_events"} 1');
  });

  it.each([
    ['removed', undefined],
    ['changed', Buffer.from(module).fill(0xff, module.length - 1)],
  ])('puts a %s blob on record when a download meets it, until it reads whole', async (_, bytes) => {
    const { location } = await filled(await newLocation());
    const { httpUrl, text } = await serve(location);
    await setModule(location, bytes);
    expect((await fetch(`${httpUrl}/${digest}`)).status).toBe(503);
    expect(await text('/readyz')).toMatch(/^ready, with 1 loss on record/);
    expect(await text('/status')).toContain('Lost or damaged: 1 blob');
    expect(await text('/metrics')).toMatch(/rulekeep_rule_systems_without_module\{publisher="other"\} 1/);
    expect(await text(`/rules/${rules.id}`)).toMatch(/lost/i);
    await setModule(location, module);
    expect((await fetch(`${httpUrl}/${digest}`)).status).toBe(200);
    expect(await text('/readyz')).toBe('ready\n');
  });

  it('refuses neither of two copies of a lost move that come together', async () => {
    const { location } = await filled(await newLocation());
    await lose(location);
    await check(location);
    const context = { checkSignature: hasValidSignature, quota: NO_QUOTA, takesSessionEvents: false };
    const answers = await using(location, ({ log, account: { losses } }) =>
      copyEvents([move, move], { ...context, log, losses }),
    );
    expect(answers).toEqual(['accepted', 'accepted']);
  });

  it('heals a damaged move that nobody has noticed yet, when it is sent again', async () => {
    const { location } = await filled(await newLocation());
    await damage(location);
    const { client } = await serve(location);
    expect(await client.publish(move)).toEqual({ ok: true, message: '' });
    expect(await client.query({ ids: [move.id] })).toEqual([move]);
  });

  it.each([
    ['damaged', damage],
    ['lost', lose],
  ])('knows the game of a move that was %s before there was an account', async (_, injure) => {
    const { location } = await filled(await newLocation());
    await injure(location);
    await using(location, ({ account }) => account.beginAnew());
    expect(await check(location, { acceptLoss: true })).toMatchObject({ losses: { open: 0, accepted: 1 } });
    const { client } = await serve(location);
    await expect(client.query(movesOf(game))).rejects.toThrow(/blocked: this relay has lost/);
    expect(await client.query(movesOf(otherGame))).toHaveLength(otherGame.plies.length + 1);
  });

  it('serves all but the game once its loss is accepted, and mends it later from another relay', async () => {
    const { location } = await filled(await newLocation());
    await damage(location);
    expect(await check(location, { acceptLoss: true })).toMatchObject({ losses: { open: 0, accepted: 1 } });
    expect(await check(location)).toMatchObject({ isWhole: true, told: '', losses: { accepted: 1 } });
    const { client, text } = await serve(location);
    expect(await text('/readyz')).toBe('ready\n');
    expect(await client.query({})).toHaveLength(history.length - 2);
    await expect(client.query(movesOf(game))).rejects.toThrow(/blocked: this relay has lost/);

    const mirror = await testServer();
    await store(mirror.backend.stores.log, move);
    expect(await check(location, { relay: mirror.relayUrl })).toMatchObject({
      repaired: 1,
      losses: { accepted: 0 },
    });
    expect(await client.query(movesOf(game))).toContainEqual(move);
  });
}

describe('the embedded store', () => {
  const inTables = (change: (tables: LmdbLog['tables']) => unknown) => (location: StoreOptions) =>
    using(location, async ({ log }) => change((log as LmdbLog).tables));
  suite({
    newLocation: async () => ({}),
    damage: inTables(({ events }) => flipBit(events, seq, 250)),
    lose: inTables(({ events }) => events.removeSync(seq)),
    setModule({ data }, bytes) {
      const path = blobPath(join(data, 'blobs'), digest);
      rmSync(path, { force: true });
      if (bytes) writeFileSync(path, bytes);
    },
  });

  it('takes no blob for lost while its volume is away', async () => {
    const { location, data } = await filled();
    const { httpUrl, text } = await serve(location);
    renameSync(join(data, 'blobs/sha256'), join(data, 'away'));
    expect((await fetch(`${httpUrl}/${digest}`)).status).toBe(503);
    expect(await text('/metrics')).toContain('rulekeep_losses{what="blobs"} 0');
  });

  it('refuses a game that its index has lost, until that is rebuilt', async () => {
    const { location } = await filled();
    await inTables(({ newest }) => newest.table.clearSync())(location);
    await check(location);
    const { client } = await serve(location);
    await expect(client.query(movesOf(game))).rejects.toThrow(/^error: the event store/);
    expect(await check(location, {})).toMatchObject({ isWhole: true });
    await expect.poll(() => client.query(movesOf(game)).catch(String), PATIENT).toContainEqual(move);
  });
});

describeWithServices('a cluster', () => {
  const sql = (text: string) => (location: StoreOptions) => runSql(location.database, text);
  const newLocation = async () => (await newDeployment()).location;
  suite({
    newLocation,
    damage: sql(`UPDATE rulekeep_events SET json = replace(json, '"step"', '"stop"') WHERE seq = ${seq}`),
    lose: sql(`DELETE FROM rulekeep_events WHERE seq = ${seq}`),
    setModule: ({ blobs }, bytes) => tamperWithObject(blobs, `sha256/${digest}`, bytes),
  });

  it('is not taken for lost by a command that is run without --database', async () => {
    const { location, data } = await filled({ database: await newDatabase() });
    await expect(check({ data })).rejects.toThrow(/there is no store/);
    await using({ data }, async () => {});
    expect(await check(location)).toMatchObject({ isWhole: true, told: '' });
  });

  it('knows from its bucket what an emptied database held, on any node', async () => {
    const { location, backup, before } = await filled(await newLocation());
    const [{ name }] = await sql('SELECT current_schema() AS name')(location);
    await sql(`DROP SCHEMA ${name} CASCADE; CREATE SCHEMA ${name}`)(location);
    await tamperWithObject(location.blobs, `sha256/${sha256(picture)}`, undefined);
    const node = { ...location, data: newPath() };
    const { client, text, close } = await serve(node);
    expect(await text('/metrics')).toContain('rulekeep_losses{what="blobs"} 2');
    await expect(client.query(movesOf(game))).rejects.toThrow(/blocked: this relay has lost/);
    await close();
    expect(await check(node, { backup })).toMatchObject({ isWhole: true });
    expect(await stateOf(node)).toEqual(before);
  });
});
