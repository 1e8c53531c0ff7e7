// Takes the games of a file into an archive, second hand, and the module of a bundle into any store.

import { hash } from 'node:crypto';
import { Readable } from 'node:stream';
import type { EventLine } from '../client/files/event-file.js';
import { findHeld } from '../client/mirror/games/held-game.js';
import { OfferedReceipts } from '../client/mirror/games/offered-receipts.js';
import { chainThrough } from '../client/mirror/games/origin.js';
import { takeSecondHand } from '../client/mirror/games/second-hand.js';
import type { MirrorTarget } from '../client/mirror/target.js';
import { Failure } from '../shared/failure.js';
import { eventId, type NostrEvent, tagValue, tagValues, weightOf } from '../shared/nostr/event.js';
import { Kind, SESSION_KINDS } from '../shared/nostr/kinds.js';
import { WRONG_ID } from '../shared/nostr/signature.js';
import { counted, formatBytes } from '../shared/printable.js';
import { readReceipt } from '../shared/receipt/format.js';
import { parentOf } from '../shared/receipt/selection.js';
import { type EventSource, sourceOver } from '../shared/session/source.js';
import { timingKeyOf } from '../shared/session/tags.js';
import type { BadLine, ImportResult } from './import-events.js';
import type { Reporter } from './reporter.js';

const MAX_GAME_BYTES = 512 * 1024 * 1024;

/** The games' events of a file, which may stand in any order, so they wait in memory until its end. */
export class GameFile {
  private readonly lines: { line: number; event: NostrEvent }[] = [];
  /** By their own id, and by each id that they name. */
  private readonly index = new Map<string, NostrEvent[]>();
  private bytes = 0;

  constructor(private readonly witnesses: readonly string[]) {}

  /** Keeps the games' events and receipts, and hands on the other lines. */
  async *sift(lines: AsyncIterable<EventLine>): AsyncGenerator<EventLine> {
    for await (const entry of lines) {
      if ('event' in entry && [...SESSION_KINDS, Kind.receipt].includes(entry.event.kind)) this.add(entry);
      else yield entry;
    }
  }

  /** Takes each game whole up to its receipt or not at all, and enters every line that `sift` kept in `result`. */
  async importInto(
    target: MirrorTarget,
    place: string,
    result: ImportResult,
    reporter: Reporter<BadLine>,
  ): Promise<void> {
    const copied = new Set<string>();
    /** By session, and by the founding that it names. */
    const reasons = new Map<string, string>();
    const sessions = this.lines.filter(
      ({ event }) => event.kind === Kind.gameSession && eventId(event) === event.id,
    );
    for (const [id, session] of new Map(sessions.map(({ event }) => [event.id, event]))) {
      const origin = async (timingRelay: string): Promise<string[]> =>
        chainThrough(timingRelay, undefined, place);
      const offered = new OfferedReceipts(
        () => [...this.witnesses, timingKeyOf(session)],
        target.checkSignature,
      );
      await offered.add(this.index.get(id) ?? []);
      const offer = { session, receipts: offered.of(id), source: this.source, origin };
      const outcome = await takeSecondHand(offer, target, this.witnesses);
      if (outcome.state === 'taken') for (const event of outcome.copied) copied.add(event.id);
      else
        for (const name of [id, parentOf(session) ?? id])
          reasons.set(name, `the game ${id} was not taken: ${outcome.reason}`);
      reporter.progress(`imported ${counted(result.imported + copied.size, 'event')}`);
    }

    const said = new Set<string>();
    for (const { line, event } of this.lines) {
      const isTrue = eventId(event) === event.id;
      if (isTrue && copied.delete(event.id)) result.imported++;
      else if (isTrue && (await target.has(event.id))) result.held++;
      else {
        result.refused++;
        const ofGame = [event.id, ...tagValues(event, 'e')].map((id) => reasons.get(id)).find(Boolean);
        if (ofGame && said.has(ofGame)) continue;
        if (ofGame) said.add(ofGame);
        reporter.problem({
          line,
          reason: ofGame ?? (isTrue ? 'no receipt of a named key vouches for this event' : String(WRONG_ID)),
        });
      }
    }
  }

  private readonly source: EventSource = (filter, take) => {
    const named = (filter.ids ?? filter['#e'] ?? []).flatMap((id) => this.index.get(id) ?? []);
    return sourceOver(named)(filter, take);
  };

  private add(entry: { line: number; event: NostrEvent }): void {
    const { event } = entry;
    this.bytes += weightOf(event);
    if (this.bytes > MAX_GAME_BYTES) {
      const advice = 'split the file by game, or serve it and use "mirror --sessions --witness"';
      throw new Failure(
        'usage',
        `the games in the file take over ${formatBytes(MAX_GAME_BYTES)} of memory; ${advice}`,
      );
    }
    this.lines.push(entry);
    for (const id of new Set([event.id, parentOf(event) ?? readReceipt(event)?.session ?? event.id])) {
      const list = this.index.get(id) ?? [];
      list.push(event);
      this.index.set(id, list);
    }
  }
}

/** Gives the reason if the module is not kept. One of `rules` must name it, and be held. */
export async function keepBundledModule(
  target: MirrorTarget,
  rules: Iterable<string>,
  module: Uint8Array,
): Promise<string | undefined> {
  const digest = hash('sha256', module);
  for (const id of rules) {
    const ruleSystem = await findHeld(target, id);
    if (!ruleSystem || tagValue(ruleSystem, 'x') !== digest) continue;
    const answer = await target.keepModule(digest, Readable.from([module]), ruleSystem.pubkey);
    return answer === 'kept' ? undefined : `the bundle's module was not kept: ${answer}`;
  }
  return `the bundle's module, with SHA-256 ${digest}, is not that of its Rule System`;
}
