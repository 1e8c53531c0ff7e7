// The EVENTs of one connection: bounded, committed and answered in the order they came.

import { KIB, MIB } from '../../shared/limit.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import type { Peer } from '../context.js';
import { EVENT_OVERHEAD_BYTES } from '../fairness/memory-budget.js';
import type { ConnectionServices } from '../services.js';
import type { SocketInput } from '../socket/input.js';
import type { SocketOutput } from '../socket/output.js';
import type { Answer } from './answers.js';

/** For one address, as the memory budget counts it. More would make no write faster, and the heap's collections longer. */
const MAX_UNANSWERED_BYTES: number = 10 * MIB;
/** Beside that, each of its connections may have some thirty moves under way. */
const ASSURED_BYTES: number = 128 * KIB;

export class WriteRequests {
  /** Resolves when every event so far is answered. Absent when they already are. */
  answered: Promise<void> | undefined;
  private queued: Promise<unknown> | undefined;
  private unansweredBytes: number = 0;

  constructor(
    private readonly services: ConnectionServices,
    private readonly sender: Peer,
    private readonly input: SocketInput,
    private readonly output: SocketOutput,
  ) {}

  submit(event: NostrEvent, atMs: number, frameBytes: number): void {
    const submission = this.services.pipeline.submit(event, this.sender, atMs, this.queued);
    if (submission instanceof Refusal) {
      this.refuse(event.id, submission);
    } else {
      this.queued = submission.queued;
      this.answerInTurn(event.id, submission.answer, frameBytes + EVENT_OVERHEAD_BYTES);
    }
  }

  refuse(id: string, refusal: Refusal): void {
    this.answerInTurn(id, Promise.resolve(refusal), EVENT_OVERHEAD_BYTES);
  }

  private answerInTurn(id: string, answer: Promise<Answer>, bytes: number): void {
    this.hold(bytes);
    this.answered = (this.answered?.then(() => answer) ?? answer).then((result) => {
      this.sendOk(id, result);
      if (this.unansweredBytes === bytes) this.answered = this.queued = undefined;
      this.hold(-bytes);
    });
  }

  private hold(bytes: number): void {
    this.unansweredBytes += bytes;
    const { events } = this.services.memory;
    const { address } = this.sender;
    events.add(address, bytes);
    const isModest = this.unansweredBytes <= ASSURED_BYTES || events.heldBy(address) < MAX_UNANSWERED_BYTES;
    const hasRoom = isModest && events.hasRoom(address, 0);
    // A connection with nothing waiting is always read, so that floods cannot shut a player out.
    this.input.setPaused(this.unansweredBytes > 0 && !hasRoom);
  }

  private sendOk(id: string, answer: Answer): void {
    const { stats } = this.services;
    if (answer instanceof Refusal) {
      this.output.sendRefusal(['OK', id, false], answer);
    } else if (answer === 'duplicate') {
      stats.duplicates++;
      this.output.send(['OK', id, true, 'duplicate: already have this event']);
    } else {
      stats.eventsAccepted++;
      this.output.send(['OK', id, true, '']);
    }
  }
}
