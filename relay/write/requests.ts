import { Refusal } from '../../shared/nostr/refusal.js';
import type { ConnectionServices } from '../services.js';
import type { SocketInput } from '../socket/input.js';
import type { SocketOutput } from '../socket/output.js';
import type { Answer, Arrival, Submission } from './pipeline.js';

/** With more than this unanswered, the relay stops reading the socket until it has caught up. */
const MAX_UNANSWERED_EVENTS = 2048;
const MAX_UNANSWERED_BYTES = 2 * 1024 * 1024;

/** The EVENTs of one connection: committed and answered in the order they came. */
export class WriteRequests {
  /** Resolves when every event so far is answered. Absent when they already are. */
  answered: Promise<void> | undefined;
  private last: Submission | undefined;
  private unansweredEvents: number = 0;
  private unansweredBytes: number = 0;

  constructor(
    private readonly services: ConnectionServices,
    private readonly input: SocketInput,
    private readonly output: SocketOutput,
  ) {}

  submit(arrival: Arrival): void {
    this.last = this.services.pipeline.submit(arrival, this.last);
    this.answerInTurn(arrival.event.id, this.last.answer, arrival.frameBytes);
  }

  refuse(id: string, refusal: Refusal): void {
    this.answerInTurn(id, Promise.resolve(refusal), 0);
  }

  private get isFull(): boolean {
    return this.unansweredEvents >= MAX_UNANSWERED_EVENTS || this.unansweredBytes >= MAX_UNANSWERED_BYTES;
  }

  private answerInTurn(id: string, answer: Promise<Answer>, frameBytes: number): void {
    this.unansweredEvents++;
    this.unansweredBytes += frameBytes;
    this.input.setPaused(this.isFull);
    this.answered = (this.answered?.then(() => answer) ?? answer).then((result) => {
      this.sendOk(id, result);
      this.unansweredEvents--;
      this.unansweredBytes -= frameBytes;
      if (this.unansweredEvents === 0) this.answered = this.last = undefined;
      this.input.setPaused(this.isFull);
    });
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
