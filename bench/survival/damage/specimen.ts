// The small store that every injury is done to, and how a client judges what is left of it.
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { Note, writeNote } from '../../../relay/store/notes.js';
import { assembleServer } from '../../../server/server.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import {
  type Account,
  account,
  ruleSystem,
  ruleSystemTags,
  sha256,
  sign,
} from '../../../test/support/events.js';
import { signedGame } from '../../../test/support/game.js';
import { ask, connectPeer } from '../peers.js';
import { KIB, times } from '../trial.js';
import type { Operator } from './operator.js';

const SESSION_KIND = 4100;
const FIRST_DAY = 1_700_000_000;
const DAY = 86_400;
const BANNED: Account = account('banned');

export interface Specimen {
  /** Each has `data` and `backup`. */
  today: string;
  yesterday: string;
  /** What the store holds. */
  events: Map<string, NostrEvent>;
  /** A session's id, and the ids of the events that refer to it. */
  games: Map<string, string[]>;
  blobs: string[];
  /** What it must turn down. */
  deleted: NostrEvent[];
}

/** A day's Rule System, games, notes and blobs. Some of the notes are replaced, deleted or made to vanish. */
async function liveOneDay(operator: Operator, specimen: Specimen, day: number): Promise<void> {
  const { random } = operator.trial;
  const created_at = FIRST_DAY + day * DAY;
  const [author, leaver] = [account('specimen'), account(`leaver ${day}`)];
  const blobs = times(2, () => random.bytes(100 + random.below(12 * KIB)));
  const rules = ruleSystem(author, {
    created_at,
    tags: ruleSystemTags(sha256(blobs[0] as Buffer), 'tictactoe'),
  });
  const games = times(2, (n) =>
    signedGame({ rules: rules.id, start: created_at, instant: true, timeControl: [[60 + n, 0, null]] }),
  );
  const note = (bytes: number, kind: number = 1, tags: string[][] = []): NostrEvent =>
    sign(author, { created_at, kind, tags, content: random.hex(bytes) });
  const gone = [note(3 * KIB), note(50), sign(leaver, { created_at, content: 'soon gone' })];
  const [deleted, replaced] = [gone.slice(0, 2), note(20, 30_023, [['d', `${day}`]])];
  const kept = [
    rules,
    ...games.flatMap(({ events }) => events),
    ...times(16, (n) => note(n % 8 === 0 ? 3 * KIB : random.below(300), 1, [['t', `topic ${n % 3}`]])),
    note(10, SESSION_KIND),
    sign(author, { ...replaced, created_at: created_at + 1 }),
    note(
      0,
      5,
      deleted.map(({ id }) => ['e', id]),
    ),
    sign(leaver, { created_at: created_at + 1, kind: 62, tags: [['relay', 'ALL_RELAYS']] }),
  ];

  const data = join(specimen.today, 'data');
  const options = { data, port: 0, sessionKinds: [SESSION_KIND], limits: { rateLimit: 0 } };
  const server = await assembleServer({ ...options, clock: () => created_at * 1000 });
  try {
    for (const blob of blobs) await server.backend.stores.blobs.put(blob, { uploaders: [author.pubkey] });
    await writeNote(server.backend.stores.log, `${Note.moderationList}banned-key/${BANNED.pubkey}`, 'spam');
    await writeNote(server.backend.stores.log, Note.moderationVersion, 'the first');
    const peer = await connectPeer(server.port);
    // One by one, which leaves many freed pages.
    for (const event of [...gone, replaced, ...kept]) await peer.publishAll([event]);
    while ((await peer.query({ authors: [leaver.pubkey] })).length > 1);
    peer.close();
  } finally {
    await server.close();
  }
  for (const event of kept) specimen.events.set(event.id, event);
  for (const { session, plies, conclusions } of games)
    specimen.games.set(
      session.id,
      [...plies, ...conclusions].map(({ id }) => id),
    );
  specimen.deleted.push(...gone);
  specimen.blobs.push(...blobs.map(sha256));
  const { code, text } = await operator.run('backup', join(specimen.today, 'backup'), '--data', data);
  if (code !== 0) throw new Error(`the specimen's backup failed: ${text}`);
}

export async function makeSpecimen(operator: Operator): Promise<Specimen> {
  const [today, yesterday] = [operator.trial.directory(), operator.trial.directory()];
  const specimen: Specimen = {
    today,
    yesterday,
    events: new Map(),
    games: new Map(),
    blobs: [],
    deleted: [],
  };
  await liveOneDay(operator, specimen, 0);
  cpSync(today, yesterday, { recursive: true });
  await liveOneDay(operator, specimen, 1);
  return specimen;
}

/** Whether the events are all that the store should hold. Any other event is a fault, whatever was lost. */
export function isEverything(
  operator: Operator,
  { events }: Specimen,
  found: readonly NostrEvent[],
): boolean {
  for (const event of found) {
    const isTrue = isDeepStrictEqual(event, events.get(event.id));
    operator.expect(isTrue, `an event was given that is changed or should be gone: ${JSON.stringify(event)}`);
  }
  return new Set(found.map(({ id }) => id)).size === events.size;
}

/** What a client fails to get. A game that is given short, or a blob that is given changed, is a fault. */
export async function visit(operator: Operator, specimen: Specimen, port: number): Promise<string[]> {
  const peer = await connectPeer(port);
  const lacking: string[] = [];
  const query = (filter: object): Promise<NostrEvent[] | undefined> =>
    peer.query(filter).catch(({ message }: Error) => void lacking.push(message));
  for (const [session, ids] of specimen.games) {
    const found = await query({ kinds: [3423, 3425], '#e': [session] });
    if (found) isEverything(operator, specimen, found);
    const isShort = found && ids.some((id) => !found.some((event) => event.id === id));
    operator.expect(!isShort, `a game was given with ${found?.length} of its ${ids.length} events`);
  }
  const all = [...specimen.events.values()];
  const authors = [...new Set(all.map(({ pubkey }) => pubkey))];
  for (const filter of [
    {},
    { ids: all.map(({ id }) => id) },
    { authors },
    { kinds: [...new Set(all.map(({ kind }) => kind))] },
  ]) {
    const found = await query(filter);
    if (found && !isEverything(operator, specimen, found))
      lacking.push(`${all.length - found.length} events by ${Object.keys(filter)[0] ?? 'time'}`);
  }
  peer.close();
  for (const digest of specimen.blobs) {
    const reply = await ask(port, `/${digest}`).catch(() => undefined);
    if (reply?.status !== 200) lacking.push(`blob ${digest}`);
    else operator.expect(sha256(reply.body) === digest, `blob ${digest} was given changed`);
  }
  return lacking;
}

/** What goes wrong with writes: the ban and the deletions must hold, and a new event must be taken. */
async function tryWrites({ deleted }: Specimen, port: number): Promise<string[]> {
  const peer = await connectPeer(port);
  const events = [sign(account('newcomer')), sign(BANNED), ...deleted];
  const answers = await Promise.all(events.map(peer.publish));
  peer.close();
  return answers.flatMap(({ ok, message }, index) =>
    (index === 0 ? ok : !ok && !message.startsWith('error'))
      ? []
      : `the right answer to write ${index}, not "${ok} ${message}"`,
  );
}

/** The store must start, give a client everything, and work. */
export async function expectEverything(
  operator: Operator,
  specimen: Specimen,
  data: string,
  because: string,
): Promise<void> {
  const { found, said } = await operator.serve(data, async (port) => [
    ...(await visit(operator, specimen, port)),
    ...(await tryWrites(specimen, port)),
  ]);
  operator.expect(found?.length === 0, `${because}, yet a client lacks ${found?.join('; ') ?? said.text}`);
}
