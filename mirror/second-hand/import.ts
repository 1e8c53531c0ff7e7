// Takes the games of a file into an archive second hand, or back into their timer, and a bundle's module into any store.

import { hash } from 'node:crypto';
import { Readable } from 'node:stream';
import { findStoredEvent } from '../../relay/store/queries.js';
import { Failure } from '../../shared/failure.js';
import { type EventLine, eventId, type NostrEvent, tagValue, tagValues } from '../../shared/nostr/event.js';
import { Kind, SESSION_KINDS } from '../../shared/nostr/kinds.js';
import { WRONG_ID } from '../../shared/nostr/signature.js';
import { counted, formatBytes } from '../../shared/printable.js';
import { readReceipt } from '../../shared/receipt/format.js';
import { parentOf } from '../../shared/receipt/selection.js';
import { timingKeyOf } from '../../shared/session/tags.js';
import type { BadLine, ImportResult } from '../../storage/import-events.js';
import type { Reporter } from '../../storage/reporter.js';
import type { Outcomes, TakeBack } from '../mend/take-back.js';
import { OfferedReceipts } from '../source/offered-receipts.js';
import { keepRetirements } from '../store/retirements.js';
import { holdsAny, keepBlob, type MirrorStore } from '../store/store.js';
import { GamePile, MAX_PILE_BYTES } from './game-pile.js';
import { chainThrough } from './origin.js';
import { takeSecondHand } from './take.js';

/** `reason` is why it is refused, unless its game is taken. */
type KeptLine = BadLine & { event: NostrEvent };

/** The lines of a file that are parts of games. Each game is taken whole up to its receipt, or not at all. */
export class ImportedGames {
  private readonly lines: KeptLine[] = [];
  private readonly pile: GamePile = new GamePile();

  constructor(
    private readonly store: MirrorStore,
    private readonly reporter: Reporter<BadLine>,
  ) {}

  /** False if there is no more room. */
  keep(entry: KeptLine): boolean {
    return this.pile.add(entry.event) && this.lines.push(entry) > 0;
  }

  /** Keeps the games' events and receipts, and hands on the other lines. */
  async *sift(lines: AsyncIterable<EventLine>): AsyncGenerator<EventLine> {
    const reason = 'no receipt of a named key vouches for this event';
    for await (const entry of lines) {
      if (!('event' in entry && [...SESSION_KINDS, Kind.receipt].includes(entry.event.kind))) yield entry;
      else if (!this.keep({ ...entry, reason })) {
        const advice = 'split the file by game, or serve it and use "mirror --sessions --witness"';
        const size = formatBytes(MAX_PILE_BYTES);
        throw new Failure('usage', `the games in the file take over ${size} of memory; ${advice}`);
      }
    }
  }

  /** For an archive. Enters every kept line in `result`. */
  async takeSecondHand(witnesses: readonly string[], place: string, result: ImportResult): Promise<void> {
    const { store } = this;
    const outcomes: Outcomes = new Map();
    await keepRetirements(store, this.pile.events, witnesses);
    const sessions = this.pile.events.filter(
      (event) => event.kind === Kind.gameSession && eventId(event) === event.id,
    );
    for (const [id, session] of new Map(sessions.map((event) => [event.id, event]))) {
      const offered = new OfferedReceipts(() => [...witnesses, timingKeyOf(session)], store.checkSignature);
      await offered.add(this.pile.about(id));
      const offer = { session, receipts: offered.of(id), keysFor: () => witnesses, source: this.pile.source };
      outcomes.set(id, await takeSecondHand(offer, store, (relay) => chainThrough(relay, undefined, place)));
      this.reporter.progress(`read ${counted(outcomes.size, 'game')}`);
    }
    await keepRetirements(store, this.pile.events);
    await this.tally(outcomes, result, () => false);
  }

  /** The same for a timing store. It has no use for a game's other receipts, so leaving them out is no fault. */
  async takeBack(takeBack: TakeBack, result: ImportResult): Promise<void> {
    const outcomes = await takeBack.fromPile(this.pile);
    await this.tally(
      outcomes,
      result,
      (event) => outcomes.get(readReceipt(event)?.session ?? '')?.state === 'taken',
    );
  }

  private async tally(
    outcomes: Outcomes,
    result: ImportResult,
    isSpare: (event: NostrEvent) => boolean,
  ): Promise<void> {
    const copied = new Set<string>();
    /** By session, and by the founding that it names. */
    const reasons = new Map<string, string>();
    for (const [id, outcome] of outcomes) {
      if (outcome.state === 'taken') for (const event of outcome.copied) copied.add(event.id);
      else {
        const foundings = this.pile.about(id).flatMap((event) => parentOf(event) ?? []);
        for (const name of [id, ...foundings])
          reasons.set(name, `the game ${id} was not taken: ${outcome.reason}`);
      }
    }
    const said = new Set<string>();
    for (const { line, event, reason } of this.lines) {
      const isTrue = eventId(event) === event.id;
      if (isTrue && copied.delete(event.id)) result.imported++;
      else if (isTrue && (await holdsAny(this.store, event.id))) result.held++;
      else if (isSpare(event)) result.outdated++;
      else {
        result.refused++;
        const ofGame = [event.id, ...tagValues(event, 'e')].map((id) => reasons.get(id)).find(Boolean);
        if (ofGame && said.has(ofGame)) continue;
        if (ofGame) said.add(ofGame);
        this.reporter.problem({ line, reason: ofGame ?? (isTrue ? reason : String(WRONG_ID)) });
      }
    }
  }
}

/** Gives the reason if the module is not kept. One of `rules` must name it, and be held. */
export async function keepBundledModule(
  store: MirrorStore,
  rules: Iterable<string>,
  module: Uint8Array,
): Promise<string | undefined> {
  const digest = hash('sha256', module);
  for (const id of rules) {
    const ruleSystem = await findStoredEvent(store.log, id);
    if (!ruleSystem || tagValue(ruleSystem, 'x') !== digest) continue;
    const answer = await keepBlob(store, digest, Readable.from([module]), ruleSystem.pubkey);
    return answer === 'kept' ? undefined : `the bundle's module was not kept: ${answer}`;
  }
  return `the bundle's module, with SHA-256 ${digest}, is not that of its Rule System`;
}
