// Runs the checks of a game, and keeps what it need not do again when another move arrives.

import { checkRuleSystem, notesOnWork } from '../../../../shared/module/checks.js';
import type { Host } from '../../../../shared/module/host.js';
import type { RuleSystem } from '../../../../shared/module/rule-system.js';
import { openHostIn } from '../../../../shared/module/worker.js';
import type { NostrEvent } from '../../../../shared/nostr/event.js';
import { hasValidSignature, type SignatureCheck } from '../../../../shared/nostr/signature.js';
import { counted } from '../../../../shared/printable.js';
import { countingKeys, type Trust } from '../../../../shared/receipt/trust.js';
import { turnAfter } from '../../../../shared/session/drafts.js';
import { gatherSession, type SessionEvents } from '../../../../shared/session/events.js';
import { type Replay, replaySession } from '../../../../shared/session/replay.js';
import { type EventSource, sourceOver, sourceOverList } from '../../../../shared/session/source.js';
import type { BoardView } from '../../board/browser/game-board.js';
import { type Scene, Timeline } from '../../board/timeline.js';
import {
  authenticEvent,
  type ModuleRun,
  runModuleSteps,
  signerText,
} from '../../browser/rule-system-steps.js';
import type { Step } from '../../browser/steps.js';
import { labelAndNotes } from '../../wording.js';

const MS_BETWEEN_PAINTS = 100;
/** Beyond this many, a signature is checked again each time. */
const MAX_REMEMBERED_SIGNATURES = 50_000;

export interface Replayed {
  replay: Replay;
  frames: readonly Scene[];
  view: BoardView;
}

/** As `rulekeep/client` would show the game. Its own views cannot serve, since a file has no relay to ask. */
function viewOf({ verdict, ongoing, moves, conclusions }: Replay, frames: readonly Scene[]): BoardView {
  if (!ongoing) {
    const status = conclusions.some(({ canonical }) => canonical) ? 'concluded' : 'over';
    return { status, verdict, turn: null, deadline: null, allowances: null };
  }
  const { seat: turn } = turnAfter(moves.length);
  const allowances = frames[moves.length]?.allowances ?? null;
  return {
    status: 'playing',
    verdict,
    turn,
    allowances,
    deadline: allowances && ongoing.anchor + allowances[turn],
  };
}

export class GameChecks {
  /** Events that came after the list was read. */
  readonly added: NostrEvent[] = [];
  private readonly verified: Set<string> = new Set();
  private listed?: EventSource;
  private module?: { bytes: Uint8Array; timeline: Timeline };
  private host?: Host;
  private last?: Replayed & { events: number };

  constructor(
    private readonly id: string,
    private readonly events: () => AsyncGenerator<NostrEvent>,
    private readonly step: Step,
  ) {}

  readonly source: EventSource = async (filter, take) => {
    this.listed ??= await sourceOverList(this.id, this.events, true);
    await this.listed(filter, take);
    await sourceOver(this.added)(filter, take);
  };

  hasVerified({ id, sig }: NostrEvent): boolean {
    return this.verified.has(id + sig);
  }

  /** A long game takes seconds, so the page gets turns to draw and to take input. */
  signatureCheck(onProgress?: (detail: string) => void): SignatureCheck {
    let paintedAtMs = performance.now();
    return async (event: NostrEvent) => {
      if (this.hasVerified(event)) return true;
      if (performance.now() - paintedAtMs > MS_BETWEEN_PAINTS) {
        onProgress?.(`${counted(this.verified.size, 'signature')} checked`);
        await new Promise((resolve) => setTimeout(resolve));
        paintedAtMs = performance.now();
      }
      if (!hasValidSignature(event)) return false;
      if (this.verified.size < MAX_REMEMBERED_SIGNATURES) this.verified.add(event.id + event.sig);
      return true;
    };
  }

  readGame(trust: Trust): Promise<SessionEvents> {
    return this.step('Events and signatures', async (say) => {
      const game = await gatherSession(this.id, this.source, this.signatureCheck(say), async (terms) =>
        countingKeys(terms, trust),
      );
      const { listed, unlisted } = game.dropped;
      const left = listed[0]
        ? `; ${counted(listed.length + unlisted, 'event')} dropped (${listed[0].reason})`
        : '';
      say(
        `${counted(game.plies.count(), 'move')} and ${counted(game.conclusions.count(), 'conclusion')}${left}`,
      );
      return game;
    });
  }

  readRules({ session }: SessionEvents): Promise<RuleSystem> {
    return this.step('Rule System', async (say) => {
      const event = await authenticEvent(session.rules, this.source);
      const read = checkRuleSystem(event, { minBits: 0 });
      say([`“${labelAndNotes(read)[0]}”, ${signerText(event)}`, ...notesOnWork(event)].join('\n'));
      return read;
    });
  }

  /** The first use of the module. It stays loaded until `rest`. */
  async replay(
    game: SessionEvents,
    rules: RuleSystem,
    run: Omit<ModuleRun, 'step'>,
    now: number,
  ): Promise<Replayed> {
    if (!this.module) {
      const { bytes, description } = await runModuleSteps({ ...run, step: this.step }, rules);
      this.module = { bytes, timeline: new Timeline(game.session, description) };
    }
    const { bytes, timeline } = this.module;
    // A new receipt or key needs no module, whose worker could not start again while the server is away.
    const events = game.evidence.selected.count();
    if (!this.host && this.last?.events === events) return this.last;
    return this.step('Replay', async (say) => {
      this.host ??= await openHostIn(run.sandbox, bytes);
      const replay = await replaySession(this.host, game, now);
      const { moves, unplayed, notes } = replay;
      const frames = await timeline.framesOf(this.host, moves);
      const passedOver = unplayed.length > 0 ? `, ${counted(unplayed.length)} passed over` : '';
      say([`${counted(moves.length, 'move')} played${passedOver}`, ...notes].join('\n'));
      this.last = { replay, frames, view: viewOf(replay, frames), events };
      return this.last;
    });
  }

  /** Ends the module's worker, which holds 128 MiB. */
  async rest(): Promise<void> {
    const { host } = this;
    this.host = undefined;
    await host?.close();
  }

  /** Says whether the list could be read. If not, the one at hand stays. */
  async readAgain(): Promise<boolean> {
    const listed = await sourceOverList(this.id, this.events, true).catch(() => undefined);
    this.listed = listed ?? this.listed;
    return listed !== undefined;
  }

  /** The next run starts from nothing. */
  forget(): void {
    this.listed = undefined;
    this.module = undefined;
    this.last = undefined;
  }
}
