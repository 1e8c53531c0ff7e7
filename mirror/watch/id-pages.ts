// A set of ids that only grows, kept in pages among a store's notes. Any number of processes may add to it.

import { setImmediate as nextTurn } from 'node:timers/promises';
import type { LogNotes } from '../../relay/store/event-log.js';
import { sha256Hex } from '../../shared/hex.js';
import { inPortions } from '../selection.js';

const ID_DIGITS = 64;
const IDS_PER_PAGE = 256;
/** A follower writes a short page for each move. Beyond so many, they are joined. */
const MAX_SHORT_PAGES = 32;
const PAGES_PER_PAUSE = 16;

export class IdPages {
  /** True for those that were added since the pages were read, whether or not they were new. */
  private readonly ids = new Map<string, boolean>();
  private unsaved: string[] = [];
  private outdated: string[] = [];

  private constructor(
    private readonly log: LogNotes,
    private readonly prefix: string,
  ) {}

  /** The next `save` drops the pages of any other `edition`. */
  static async read(log: LogNotes, name: string, edition: string = ''): Promise<IdPages> {
    const set = new IdPages(log, `${name}/${edition}/`);
    const short = new Map<string, string[]>();
    let pages = 0;
    for await (const [key, page] of log.notes(`${name}/`)) {
      if (++pages % PAGES_PER_PAUSE === 0) await nextTurn();
      if (!key.startsWith(set.prefix)) set.outdated.push(key);
      else {
        const ids: string[] = [];
        for (let at = 0; at < page.length; at += ID_DIGITS) ids.push(page.slice(at, at + ID_DIGITS));
        for (const id of ids) set.ids.set(id, false);
        if (ids.length < IDS_PER_PAGE) short.set(key, ids);
      }
    }
    if (short.size > MAX_SHORT_PAGES) {
      set.outdated = [...set.outdated, ...short.keys()];
      set.unsaved = [...new Set([...short.values()].flat())];
    }
    return set;
  }

  has(id: string): boolean {
    return this.ids.has(id);
  }

  add(id: string): void {
    const { size } = this.ids;
    if (this.ids.set(id, true).size > size) this.unsaved.push(id);
  }

  /** Those that were read, and have not been added again. */
  notAddedAgain(): string[] {
    const ids: string[] = [];
    this.ids.forEach((isAdded, id) => void (isAdded || ids.push(id)));
    return ids;
  }

  async save(): Promise<void> {
    const notes = new Map<string, string | undefined>(this.outdated.splice(0).map((key) => [key, undefined]));
    for (const ids of inPortions(this.unsaved.splice(0), IDS_PER_PAGE)) {
      const page = ids.join('');
      notes.set(this.prefix + sha256Hex(page).slice(32), page);
    }
    if (notes.size > 0) await this.log.setNotes(notes);
  }
}
