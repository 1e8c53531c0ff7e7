// Keeps the operator's lists of bans and permissions in the event store.

import { randomUUID } from 'node:crypto';
import { Batcher } from '../../relay/batcher.js';
import type { LogNotes, LogReader } from '../../relay/store/event-log.js';
import { Note, notesUnder, readNote } from '../../relay/store/notes.js';
import { Failure, messageOf } from '../../shared/failure.js';
import type { Logger } from '../../shared/logger.js';
import { WithheldGames } from './withheld-games.js';

export type ModerationList =
  'banned-key' | 'allowed-key' | 'banned-kind' | 'allowed-kind' | 'address' | 'event' | 'blob';

export interface ListChange {
  /** Who did what, for the record. */
  admin: string;
  method: string;
  value: string;
  reason: string;
  addTo?: ModerationList;
  removeFrom?: readonly ModerationList[];
}

/** How soon another node's change holds here. */
const POLL_MS = 500;
const MAX_ENTRIES = 100_000;
const MAX_RECORDS_SHOWN = 1000;
const NONE: ReadonlyMap<string, string> = new Map();

/** The operator's lists: kept in the event store, so that they hold on every node and travel in backups. */
export class ModerationLists {
  withheld: WithheldGames;
  onWithholdingChange: () => void = () => {};
  onChange: () => void = () => {};
  private lists: Map<string, Map<string, string>> = new Map();
  private version: string | undefined;
  private readonly refreshes: Batcher = new Batcher(() => this.readIfChanged());
  private refreshing: Promise<void> = Promise.resolve();
  private timer: NodeJS.Timeout | undefined;
  private isStopped: boolean = false;

  static async open(log: LogNotes & LogReader, logger: Logger): Promise<ModerationLists> {
    const lists = new ModerationLists(log, logger);
    await lists.refresh();
    lists.pollLater(true);
    return lists;
  }

  private constructor(
    private readonly log: LogNotes & LogReader,
    private readonly logger: Logger,
  ) {
    this.withheld = new WithheldGames(log);
  }

  /** Values with their reasons. */
  get(name: ModerationList): ReadonlyMap<string, string> {
    return this.lists.get(name) ?? NONE;
  }

  /** Resolves once the change is on disk and in force on this node. */
  async apply({ addTo, removeFrom, ...record }: ListChange, nowMs: number): Promise<void> {
    if (addTo && this.get(addTo).size >= MAX_ENTRIES) {
      throw new Failure('usage', `that list is full at ${MAX_ENTRIES} entries`);
    }
    const version = randomUUID();
    const notes = new Map<string, string | undefined>([[Note.moderationVersion, version]]);
    if (addTo) notes.set(`${Note.moderationList}${addTo}/${record.value}`, record.reason);
    for (const name of removeFrom ?? [])
      notes.set(`${Note.moderationList}${name}/${record.value}`, undefined);
    if (removeFrom?.includes('event'))
      for (const note of await this.notesOfRelease(record.value, nowMs)) notes.set(...note);
    const time = new Date(nowMs).toISOString();
    notes.set(`${Note.moderationRecord}${time}/${version}`, JSON.stringify({ time, ...record }));
    await this.log.setNotes(notes);
    this.logger('info', 'an administrator made a change', record);
    await this.refresh();
  }

  /** The latest changes, oldest first. */
  async records(): Promise<unknown[]> {
    const records: unknown[] = [];
    for await (const [, record] of this.log.notes(Note.moderationRecord)) {
      if (records.push(JSON.parse(record)) > MAX_RECORDS_SHOWN) records.shift();
    }
    return records;
  }

  async close(): Promise<void> {
    this.isStopped = true;
    clearTimeout(this.timer);
    await this.refreshing.catch(() => {});
  }

  /** For each game that goes with this hash, how long that has been listed. */
  private async notesOfRelease(hash: string, nowMs: number): Promise<[key: string, value: string][]> {
    await this.refresh();
    const games = [...this.withheld.causes].filter(([, causes]) => causes.has(hash));
    if (games.length === 0) return [];
    let sinceMs: number | undefined;
    for await (const [, text] of this.log.notes(Note.moderationRecord)) {
      const { time, method, value } = JSON.parse(text);
      if (value === hash && /event|game|blob/.test(method))
        sinceMs = /^(ban|withhold)/.test(method) ? (sinceMs ?? Date.parse(time)) : undefined;
    }
    // Other nodes hear of it a little later.
    const to = String(Math.ceil((nowMs + POLL_MS) / 1000));
    return games.map(([id]) => [`${Note.wasWithheld}${id}/${Math.floor((sinceMs ?? 0) / 1000)}`, to]);
  }

  // While the store is away, the lists that were read last stay in force.
  private pollLater(wasReadable: boolean): void {
    if (this.isStopped) return;
    const failed = (error: unknown): void => {
      if (wasReadable)
        this.logger('warn', 'the moderation lists cannot be read', { cause: messageOf(error) });
      this.pollLater(false);
    };
    this.timer = setTimeout(() => this.refresh().then(() => this.pollLater(true), failed), POLL_MS).unref();
  }

  private refresh(): Promise<void> {
    this.refreshing = this.refreshes.add();
    return this.refreshing;
  }

  private async readIfChanged(): Promise<void> {
    const version = await readNote(this.log, Note.moderationVersion);
    if (version === this.version && !(await this.withheld.isStale())) return;
    const lists = new Map<string, Map<string, string>>();
    for await (const [key, reason] of notesUnder(this.log, Note.moderationList)) {
      const [name = '', ...value] = key.split('/');
      lists.set(name, (lists.get(name) ?? new Map()).set(value.join('/'), reason));
    }
    // An id looks like a digest, and either list hides whatever has that hash.
    const listed = new Set(['event', 'blob'].flatMap((name) => [...(lists.get(name) ?? NONE).keys()]));
    const before = this.withheld;
    const isSame = listed.size === before.listed.size && [...listed].every((id) => before.listed.has(id));
    if (!isSame || version === this.version) this.withheld = await WithheldGames.find(this.log, listed);
    // A copy may bring an event that was listed before it came, and so take a game with it.
    if (!isSame || this.withheld.causes.size !== before.causes.size) this.onWithholdingChange();
    this.lists = lists;
    this.version = version;
    this.onChange();
  }
}
