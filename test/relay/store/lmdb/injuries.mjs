// Injures copies of a store's file, one way each, and prints how the store then answers. LMDB may die of that, so
// `sweep.test.ts` runs this as a process of its own: injuries.mjs DIRECTORY SEED FIRST END
import { hash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { NO_QUOTA } from '../../../../relay/store/event-log.js';
import { lmdbAudit } from '../../../../relay/store/lmdb/audit/audit.js';
import { LmdbLog } from '../../../../relay/store/lmdb/log.js';
import { readInPortions, storedEvents } from '../../../../relay/store/queries.js';
import { eventId } from '../../../../shared/nostr/event.js';
import { filterOf } from '../../../../shared/nostr/filter.js';
import { findDamage } from '../../../../storage/recovery/pages/damage.js';

const [directory, seed, first, end] = process.argv.slice(2);
const [PAGE, SECTOR] = [4096, 512];
const sha256 = (text) => hash('sha256', text);
const range = (length, from = 0) => Array.from({ length }, (_, n) => from + n);

function entry(n, created_at = 1000 + n) {
  const kind = [1, 3423, 30_023][n % 3];
  const tags = [
    ['e', sha256(`game ${n % 60}`)],
    ['d', `post ${n}`],
  ];
  const unsigned = { pubkey: sha256(`author ${n % 25}`), created_at, kind, tags, content: '' };
  const event = { id: eventId(unsigned), ...unsigned, sig: '0'.repeat(128) };
  return { event, json: JSON.stringify(event) };
}

const stored = range(300).map((n) => entry(n));
const noteKeys = range(80).map((n) => `sealed/${sha256(`game ${n}`)}`);
/** New events, copies, and versions that are later and earlier than those stored. Each batch may fail. */
const batches = [
  range(9, 300).map((n) => entry(n)),
  range(6, 100).map((n) => entry(n)),
  range(12).map((n) => entry(2 + 24 * n, n % 2 ? 5000 : 1)),
];

async function collect(items) {
  const all = [];
  for await (const item of items) all.push(item);
  return all.flat();
}

const filters = [
  {},
  { until: 1100 },
  { since: 1020, until: 1040 },
  ...[1, 3423, 30_023, 7].map((kind) => ({ kinds: [kind] })),
  ...range(27).map((n) => ({ authors: [sha256(`author ${n}`)] })),
  ...range(62).map((n) => ({ '#e': [sha256(`game ${n}`)] })),
  ...range(309).map((n) => ({ '#d': [`post ${n}`] })),
];

const questions = [
  ...filters.map((filter) => async (log) => {
    const matches = await collect(log.matches(filterOf(filter), await log.head()));
    return (await collect(readInPortions(log, matches))).map(({ json }) => json);
  }),
  ...filters.slice(0, 34).map((filter) => async (log) => {
    let count = 0;
    const others = await collect(log.tally(filterOf(filter), await log.head(), '', (n) => (count += n)));
    return count + others.length;
  }),
  async (log) => (await collect(log.scan(filterOf({}), await log.head()))).map(({ id }) => id),
  ...[...stored, ...batches.flat()].map(
    ({ event: { id } }) =>
      (log) =>
        collect(storedEvents(log, { ids: [id] })),
  ),
  (log) => collect(log.notes('sealed/')),
  ...noteKeys.map((key) => (log) => collect(log.notes(key))),
];

async function answers(log) {
  const all = [];
  for (const question of questions) all.push(await question(log).catch((error) => error));
  return all;
}

async function withLog(name, bytes, work) {
  const path = join(directory, name);
  if (bytes) {
    rmSync(path, { recursive: true, force: true });
    mkdirSync(path);
    writeFileSync(join(path, 'data.mdb'), bytes);
  }
  const log = await LmdbLog.open(path);
  return work(log, join(path, 'data.mdb')).finally(() => log.close());
}

const soundFile = join(directory, 'sound', 'data.mdb');
if (!existsSync(soundFile)) {
  await withLog('sound', undefined, async (log) => {
    for (let at = 0; at < stored.length; at += 30) await log.append(stored.slice(at, at + 30), NO_QUOTA);
    await log.setNotes(new Map(noteKeys.map((key) => [key, '7'])));
  });
}
const sound = readFileSync(soundFile);

const known = new Map();
/** What a sound store answers once it has taken these batches. */
async function rightAnswers(taken) {
  const ask = async (log) => {
    for (const part of taken) await log.append(batches[part], NO_QUOTA);
    return answers(log);
  };
  if (!known.has(taken.join())) known.set(taken.join(), await withLog('right', sound, ask));
  return known.get(taken.join());
}

/** Half of the injuries aim at what steers a search, which is a small part of a page. The first two pages are checked at every opening. */
function injure(trial) {
  const dice = hash('sha256', `${seed} ${trial}`, 'buffer');
  const below = (bound, die) => dice.readUInt32BE(4 * die) % bound;
  const bytes = Buffer.from(sound);
  const start = PAGE * (2 + below(bytes.length / PAGE - 2, 0));
  const entries = Math.min(Math.max(bytes.readUInt16LE(start + 20) >> 1, 1), 200);
  const node = 24 + bytes.readUInt16LE(start + 24 + 2 * below(entries, 1));
  const way = ['sector', 'bit', 'header', 'key'][trial % 4];
  const offset = { header: 16 + below(8 + 2 * entries, 2), key: node + below(24, 2) }[way] ?? below(PAGE, 2);
  const at = start + (offset % PAGE);
  if (way === 'sector') bytes.fill(0, at - (at % SECTOR), at - (at % SECTOR) + SECTOR);
  else bytes[at] ^= 1 << below(8, 3);
  return bytes;
}

function judge(got, right) {
  if (got.some((answer, index) => !(answer instanceof Error || isDeepStrictEqual(answer, right[index]))))
    return 'wrong';
  return got.some((answer) => answer instanceof Error) ? 'failed' : 'whole';
}

const report = (trial, stage, outcome) => writeSync(1, `\n${JSON.stringify({ trial, stage, outcome })}\n`);

async function attempt(trial, log, file) {
  const needsSalvage = (await findDamage(file, true)) !== undefined;
  report(trial, 'read', judge(await answers(log), await rightAnswers([])));
  const taken = [];
  for (const [part, batch] of batches.entries())
    await log.append(batch, NO_QUOTA).then(
      () => taken.push(part),
      () => {},
    );
  report(trial, 'written', judge(await answers(log), await rightAnswers(taken)));
  if (needsSalvage) return report(trial, 'repaired', 'salvage');
  const faults = await collect(lmdbAudit(log).rebuild());
  // As from a backup, for a record that was hit.
  for (const from of [0, 100, 200]) await log.append(stored.slice(from, from + 100), NO_QUOTA);
  for (const batch of batches) await log.append(batch, NO_QUOTA);
  if (faults.some(({ detail }) => detail.includes('cannot be rebuilt')))
    return report(trial, 'repaired', 'note lost');
  report(trial, 'repaired', judge(await answers(log), await rightAnswers([0, 1, 2])));
}

for (const trial of range(end - first, Number(first))) {
  report(trial, 'begun');
  await withLog('injured', injure(trial), (log, file) => attempt(trial, log, file)).catch((error) =>
    report(trial, 'threw', error.message),
  );
}
