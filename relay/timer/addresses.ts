// The addresses under which a store has timed games. They go with it to a new one, so that those games stay its own.

import { type EventTemplate, type NostrEvent, tagValue } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { namesRelay, parseServerUrl } from '../../shared/server-url.js';
import type { RelayContext } from '../context.js';
import type { LogNotes } from '../store/event-log.js';
import { Note, readNote } from '../store/notes.js';
import { storedEvents } from '../store/queries.js';
import { keepsTime } from './time-watch.js';

/** Beyond this, the oldest address without TLS is forgotten: a server on a random port has a new one at each start. */
const MAX_ADDRESSES = 64;
/** A store of an earlier release has no list. So many of its latest games are asked whether they were timed here. */
const LATEST_GAMES = 20;

function listIn(note: string | undefined): string[] {
  return note?.split(' ') ?? [];
}

export async function readTimedAddresses(log: LogNotes): Promise<string[]> {
  return listIn(await readNote(log, Note.addresses));
}

export class TimedAddresses {
  private list: readonly string[] = [];
  private isListed: (url: string) => boolean = namesRelay();

  constructor(private readonly context: RelayContext) {}

  /** Those at which this relay no longer is. */
  get former(): string[] {
    return this.list.filter((url) => !this.context.isOwnUrl(url));
  }

  /** Whether a game that names this timing relay is one of the store's. A login must name a present address. */
  readonly has = (url: string): boolean => this.context.isOwnUrl(url) || this.isListed(url);

  /** A store that is full or damaged still serves, so this never fails. */
  async load(): Promise<void> {
    const { log, formerUrls = [] } = this.context;
    if (!keepsTime(this.context)) return;
    this.adopt([...(await readTimedAddresses(log).catch(() => [])), ...formerUrls]);
    try {
      await this.add(formerUrls);
      for await (const session of storedEvents(log, { kinds: [Kind.gameSession], limit: LATEST_GAMES }))
        await this.remember(session);
    } catch {
      // The next founding tries again.
    }
  }

  /** Call before a founding or a session is stored. */
  async remember(event: NostrEvent): Promise<void> {
    const url = tagValue(event, 'timing_relay') ?? '';
    if (keepsTime(this.context) && !this.isListed(url) && this.context.isOwnUrl(url)) await this.add([url]);
  }

  /** What each of the server's keys signs, for a reader who asks at one of `present`. It changes once a day. */
  statement(present: readonly string[]): EventTemplate {
    const tags = [...present.map((url) => ['relay', url]), ...this.former.map((url) => ['former', url])];
    const created_at = Math.floor(Date.now() / 86_400_000) * 86_400;
    return { kind: Kind.timerAddresses, created_at, tags, content: '' };
  }

  private async add(urls: readonly string[]): Promise<void> {
    if (urls.length === 0) return;
    const list = await this.context.log.changeNotes((view) => {
      const all = listIn(view.note(Note.addresses));
      for (const url of urls) if (!all.some(namesRelay(url))) all.push(parseServerUrl(url).relay);
      while (all.length > MAX_ADDRESSES) {
        const plain = all.findIndex((url) => url.startsWith('ws:'));
        all.splice(Math.max(plain, 0), 1);
      }
      view.setNote(Note.addresses, all.join(' '));
      return all;
    });
    this.adopt(list);
  }

  private adopt(list: readonly string[]): void {
    this.list = list;
    this.isListed = namesRelay(...list);
  }
}
