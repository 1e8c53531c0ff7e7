import { cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { Note } from '../../../../relay/store/notes.js';
import { BLOB_INDEX_FILE, EVENT_FILE } from '../../../../storage/recovery/pages/damage.js';
import { salvageStore } from '../../../../storage/recovery/salvage/salvage.js';
import { closing, openStores, type StoreOptions } from '../../../../storage/stores.js';
import { unpackDirectory } from '../../../released/stores/packed-directory.js';
import { PROJECT_ROOT, rulekeep } from '../../../support/command.js';
import { account, sha256, sign } from '../../../support/events.js';
import { signedGame } from '../../../support/game.js';
import { contentsOf, newPath, report, store } from '../../support.js';

const PAGE = 4096;
const FIXTURE = join(PROJECT_ROOT, 'test/released/stores/format-1');
const author = account('salvaged');
const game = signedGame({ bits: 0 });
const lateMove = game.ply({ seat: 'first', step: 9, move: 'a1', createdAt: game.session.created_at });
const lateText = JSON.stringify(lateMove);
const deleted = sign(author, { content: 'regretted '.repeat(900) });
const replaced = sign(author, { kind: 0, created_at: 1, content: 'an old name '.repeat(900) });
const kept = [
  ...game.events,
  ...Array.from({ length: 60 }, (_, n) => sign(author, { content: `note ${n}.`.repeat(n % 20 ? 1 : 900) })),
  sign(author, { content: lateText }),
  sign(author, { content: `\0\0\0\0\0\0\u0001\0\u0010${lateText}`, tags: [['{', lateText]] }),
  sign(author, { kind: 0, created_at: 2 }),
  sign(author, { kind: 5, tags: [['e', deleted.id]] }),
];
const BAN = `${Note.moderationList}banned-key/${sha256('a spammer')}`;

const opened = (data: string) => openStores({ data }).then((stores) => closing(stores, contentsOf));
const idsOf = (events) => events.map(({ id }) => id).sort();

async function filled(options: Partial<StoreOptions> = {}) {
  const data = newPath('data');
  await closing(await openStores({ data, sessionKinds: [4100], ...options }), async ({ log, blobs }) => {
    await store(log, deleted, replaced, ...kept.slice(0, -2));
    await log.setNotes(new Map([[BAN, lateText]]));
    await store(log, ...kept.slice(-2));
    for (const text of ['one blob', 'another'])
      await blobs.put(Buffer.from(text), { uploaded: 7, uploaders: [author.pubkey] });
  });
  return data;
}

function hurt(data: string, change: (bytes: Buffer) => unknown, name = EVENT_FILE) {
  const bytes = readFileSync(join(data, name));
  const changed = change(bytes);
  writeFileSync(join(data, name), Buffer.isBuffer(changed) ? changed : bytes);
}

function pagesOf(bytes: Buffer) {
  return Array.from({ length: bytes.length / PAGE }, (_, n) => bytes.subarray(n * PAGE, (n + 1) * PAGE));
}

const zeroPagesWith = (text: string) => (bytes: Buffer) => {
  for (const page of pagesOf(bytes)) if (page.includes(text)) page.fill(0);
};
const zeroMetaPages = (bytes: Buffer) => bytes.fill(0, 0, 2 * PAGE);
const zeroHeaders = (bytes: Buffer) => {
  for (const page of pagesOf(bytes)) if (page[18] === 1 || page[18] === 2) page.fill(0, 0, 24);
};

async function salvaged(damaged: string) {
  const [data, problems] = [newPath('saved'), [] as string[]];
  const result = await salvageStore(
    damaged,
    { data },
    { progress() {}, problem: (text) => problems.push(text) },
  );
  return { ...result, data, problems, contents: await opened(data) };
}

const NO_LOSS = { events: 0, otherEvents: 0, blobs: 0, notes: 0 };

describe.each([
  ['the current format', filled],
  ['format 1', async () => unpackDirectory(join(FIXTURE, 'embedded'), newPath('data'))],
  ['an archive of format 1', async () => unpackDirectory(join(FIXTURE, 'archive'), newPath('data'))],
])('salvaging %s', (_name, make) => {
  async function withContents() {
    const [data, copy] = [await make(), newPath('copy')];
    cpSync(data, copy, { recursive: true });
    const { usage, notes, ...before } = await opened(copy);
    return {
      data,
      before,
      notes: notes.filter(([key]) => /^(deleted|vanished|origin|moderation)/.test(key)),
    };
  }

  it('copies a sound store as it is', async () => {
    const { data, before, notes } = await withContents();
    const { contents, lost, isCounted } = await salvaged(data);
    expect(contents).toMatchObject({ ...before, notes: expect.arrayContaining(notes) });
    expect([lost, isCounted]).toEqual([NO_LOSS, true]);
  });

  it('needs no tree, and brings back nothing that was deleted or replaced', async () => {
    const { data, before, notes } = await withContents();
    rmSync(join(data, 'account'), { recursive: true, force: true });
    hurt(data, zeroMetaPages);
    hurt(data, zeroHeaders, BLOB_INDEX_FILE);
    const { contents, isCounted } = await salvaged(data);
    expect(idsOf(contents.events)).toEqual(idsOf(before.events));
    const barring = notes.filter(([key]) => !key.includes('allowed-') && key !== Note.moderationVersion);
    expect(contents).toMatchObject({
      ...before,
      events: expect.anything(),
      notes: expect.arrayContaining(barring),
    });
    expect(isCounted).toBe(false);
  });

  it('finds the events that a flipped bit in a header hides', async () => {
    const { data, before } = await withContents();
    hurt(data, (bytes) => {
      for (const page of pagesOf(bytes)) if (page.includes('"kind":3423')) page[20] ^= 2;
    });
    const { contents, lost, isCounted } = await salvaged(data);
    expect(idsOf(contents.events)).toEqual(idsOf(before.events));
    expect([lost, isCounted]).toEqual([NO_LOSS, true]);
  });

  it('loses only what was on a zeroed page, names it, and leaves the loss on record', async () => {
    const { data, before } = await withContents();
    const ply = before.events.find(({ kind }) => kind === 3423);
    hurt(data, zeroPagesWith(ply.sig));
    const bytes = readFileSync(join(data, EVENT_FILE));
    const isIntact = (event) => bytes.includes(JSON.stringify(event));
    const { contents, problems, data: saved } = await salvaged(data);
    expect(idsOf(contents.events)).toEqual(idsOf(before.events.filter(isIntact)));
    for (const event of before.events) expect(problems.join().includes(event.id)).toBe(!isIntact(event));
    const stores = await openStores({ data: saved });
    expect(await closing(stores, async ({ account }) => account.losses.lists(ply.id))).toBe(true);
  });
});

it('recovers every event that is left in a file cut in half', async () => {
  const data = await filled();
  // Where the events lie depends on the timing of the commits, so the cut goes through the middle one.
  hurt(data, (bytes) => {
    const places = kept.map((event) => bytes.indexOf(JSON.stringify(event))).sort((a, b) => a - b);
    return bytes.subarray(0, places[places.length >> 1]);
  });
  const bytes = readFileSync(join(data, EVENT_FILE));
  const intact = kept.filter((event) => bytes.includes(JSON.stringify(event)));
  const { contents, lost } = await salvaged(data);
  expect(intact.length).toBeGreaterThan(10);
  expect(idsOf(contents.events)).toEqual(expect.arrayContaining(idsOf(intact)));
  expect(lost.events + lost.otherEvents).toBeGreaterThanOrEqual(kept.length - intact.length);
});

it('sets aside a move that lies in the file and was never a record', async () => {
  const data = await filled();
  hurt(data, (bytes) => {
    zeroMetaPages(bytes).write(JSON.stringify(game.session), PAGE);
    return Buffer.concat([bytes, Buffer.from(lateText.padStart(PAGE))]);
  });
  rmSync(join(data, 'account'), { recursive: true });
  const { contents, setAside, data: saved } = await salvaged(data);
  expect(idsOf(contents.events)).toEqual(idsOf(kept));
  expect([setAside, readFileSync(join(saved, 'set-aside.jsonl'), 'utf8')]).toEqual([1, `${lateText}\n`]);
});

it('takes a move whose record is broken if the account lists it', async () => {
  const data = await filled();
  hurt(data, (bytes) => {
    zeroHeaders(zeroMetaPages(bytes));
    for (const { index } of bytes.toString('latin1').matchAll(/\{"id":"/g)) bytes[index - 1] = 0;
  });
  expect(idsOf((await salvaged(data)).contents.events)).toEqual(idsOf(kept));
});

it('cannot tell that nothing is lost if the account is gone', async () => {
  const data = await filled();
  rmSync(join(data, 'account'), { recursive: true });
  expect(await salvaged(data)).toMatchObject({ events: kept.length, lost: NO_LOSS, isCounted: false });
});

describe('the command', () => {
  const stateOf = (data: string) =>
    readdirSync(data, { recursive: true }).map((name) => [name, statSync(join(data, name)).ctimeMs]);

  it('leaves the original as it is, keeps the key, and exits with 1 for a damaged blob', async () => {
    const [data, saved] = [await filled(), newPath()];
    const digest = sha256('another');
    writeFileSync(join(data, 'blobs/sha256', digest.slice(0, 2), digest), 'an0ther');
    writeFileSync(join(data, 'publisher.key'), 'a key', { mode: 0o600 });
    rmSync(join(data, 'events/lock.mdb'));
    const before = stateOf(data);
    expect(await report(['salvage', data, '--data', saved])).toMatchObject({
      code: 1,
      events: kept.length,
      blobs: 1,
      lost: { ...NO_LOSS, blobs: 1 },
      problems: [expect.stringContaining(digest)],
    });
    expect(stateOf(data)).toEqual(before);
    expect(statSync(join(saved, 'publisher.key')).mode & 0o777).toBe(0o600);
  });

  it('refuses a target that is filled or inside the original, and a source that is no store', async () => {
    const [data, unused] = [await filled(), newPath()];
    for (const [from, to, why] of [
      [data, data, 'must lie outside'],
      [data, join(data, 'saved'), 'must lie outside'],
      [data, await filled(), 'holds files'],
      [newPath(), unused, 'there is no store'],
    ]) {
      const refusal = { code: 2, stderr: expect.stringContaining(why) };
      expect(await rulekeep(['salvage', from, '--data', to])).toMatchObject(refusal);
    }
    expect([unused, join(data, 'saved')].some(existsSync)).toBe(false);
  });
});
