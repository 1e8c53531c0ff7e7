import { KIB } from '../../shared/limit.js';
import { Note } from './notes.js';
import type { Held, WriteView } from './write-view.js';

/** What a note counts against the quota and against its sender. */
export const NOTE_COST = 250;

/** How much a short transaction may look up and remove, in the bytes of `storageCost`. */
export const MAX_WORK_BYTES: number = 128 * KIB;

/**
 * One transaction's view, with a tally of its work. What an event deletes or replaces can be far larger than the event,
 * so the rules ask `isSpent` before they look at another stored one.
 */
export class WriteWork {
  private workBytes: number = 0;
  private noteBytes: number;

  constructor(
    readonly view: WriteView,
    private readonly maxBytes: number = Number.POSITIVE_INFINITY,
  ) {
    this.noteBytes = Number(view.note(Note.noteBytes) ?? 0);
  }

  get isSpent(): boolean {
    return this.workBytes >= this.maxBytes;
  }

  /** All that counts against the quota. */
  get usedBytes(): number {
    return this.view.usedBytes() + this.noteBytes;
  }

  find(id: string): Held | undefined {
    return this.count(this.view.find(id));
  }

  holderOf(address: string): Held | undefined {
    return this.count(this.view.holderOf(address));
  }

  /** Notes outlast the events that cause them, so they are counted apart. */
  setNote(key: string, value: string): void {
    const before = this.view.note(key);
    if (before === value) return;
    this.view.setNote(key, value);
    if (before === undefined) this.noteBytes += NOTE_COST;
  }

  /** Ends the transaction's work. */
  saveNoteBytes(): void {
    const total = String(this.noteBytes);
    if (total !== (this.view.note(Note.noteBytes) ?? '0')) this.view.setNote(Note.noteBytes, total);
  }

  private count(held: Held | undefined): Held | undefined {
    this.workBytes += held?.cost ?? NOTE_COST;
    return held;
  }
}
