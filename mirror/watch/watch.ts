// What one source has shown in earlier passes and in this one, and the way onto its record.

import { npubEncode } from 'nostr-tools/nip19';
import type { LogNotes } from '../../relay/store/event-log.js';
import { type Clock, unixSeconds } from '../../shared/clock.js';
import { MIB } from '../../shared/limit.js';
import type { Item } from '../ledger.js';
import type { Timing } from '../source/timing.js';
import {
  type Alarm,
  changeSourceRecord,
  noteAbout,
  openAlarms,
  type SourceFinding,
  type SourceRecord,
} from './alarms.js';
import { IdPages } from './id-pages.js';

/** What a source is expected to keep for ever. It may drop a receipt for a later one. */
type Watched = 'ruleSystems' | 'modules' | 'sessionEvents';

/** A source's record is one note. Once it is this long, it takes only one open alarm at a time. */
const MAX_RECORD_LENGTH: number = 16 * MIB;

export class Watch {
  /** Set whenever a finding is entered. A follower clears it. */
  hasFindings: boolean = false;

  private constructor(
    private readonly store: { log: LogNotes; clock?: Clock },
    readonly source: string,
    readonly shown: Readonly<Record<Watched, IdPages>>,
  ) {}

  static async open(store: { log: LogNotes; clock?: Clock }, source: string): Promise<Watch> {
    const read = (item: Watched): Promise<IdPages> => IdPages.read(store.log, noteAbout(source, item));
    return new Watch(store, source, {
      ruleSystems: await read('ruleSystems'),
      modules: await read('modules'),
      sessionEvents: await read('sessionEvents'),
    });
  }

  /** For what this very source has listed or served, and the store holds. */
  see(item: Item, id: string): void {
    this.shown[item as Watched]?.add(id);
  }

  async save(): Promise<void> {
    for (const pages of Object.values(this.shown)) await pages.save();
  }

  change<T>(change: (record: SourceRecord) => T): Promise<T> {
    return changeSourceRecord(this.store.log, this.source, change);
  }

  /** An alarm that is not found again ends only if `isMended`. */
  enter(
    findings: readonly SourceFinding[],
    isMended: (alarm: Alarm) => boolean = () => false,
  ): Promise<void> {
    return this.change((record) => this.raise(record, findings, isMended));
  }

  /** The first key that a source announces is taken as its own. */
  async compareKey({ key, hasDocument }: Timing): Promise<void> {
    if (!hasDocument) return;
    await this.change((record) => {
      record.key ??= key;
      record.announcedKey = key;
      const findings: SourceFinding[] = [];
      if (record.key !== undefined && record.key !== key) {
        const reason = `the source announces ${key ? npubEncode(key) : 'no key'} in place of ${npubEncode(record.key)}`;
        findings.push({ what: 'key', id: record.key, reason });
      }
      this.raise(record, findings, ({ what }) => what === 'key');
    });
  }

  private raise(
    record: SourceRecord,
    findings: readonly SourceFinding[],
    isMended: (alarm: Alarm) => boolean,
  ): void {
    const nameOf = ({ what, id }: SourceFinding): string => what + id;
    const earlier = new Map(record.alarms.map((alarm) => [nameOf(alarm), alarm]));
    const alarms = new Map([...earlier].filter(([, alarm]) => !isMended(alarm)));
    let room = Math.max(
      MAX_RECORD_LENGTH - JSON.stringify(record).length,
      openAlarms(record).length > 0 ? 0 : 1,
    );
    for (const finding of findings) {
      const old = earlier.get(nameOf(finding));
      if (!old && room <= 0) continue;
      if (!old) room -= JSON.stringify(finding).length + this.source.length;
      const known = new Set(old?.events);
      const isNoMore =
        (finding.count ?? 0) <= (old?.count ?? 0) && (finding.events ?? []).every((id) => known.has(id));
      const isAccepted = (old?.isAccepted && isNoMore) || undefined;
      const since = old?.since ?? unixSeconds(this.store.clock);
      alarms.set(nameOf(finding), { source: this.source, ...finding, since, isAccepted });
      this.hasFindings = true;
    }
    record.alarms = [...alarms.values()];
  }
}
