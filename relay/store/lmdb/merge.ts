// Joins the lists of several terms into one, newest first.

import { bytesOf, ENTRY_BYTES, IndexEntry } from './entries.js';
import { readRun } from './postings.js';
import type { LmdbTables } from './tables.js';

const NO_ENTRIES: Buffer = bytesOf('');

/** Stands on one entry of a term's list. It reads in growing runs, so that no cursor stays open between turns. */
export class TermReader {
  entries: Buffer = NO_ENTRIES;
  at: number = 0;
  time: number = 0;
  idStart: number = 0;
  private isLastRun: boolean = false;

  constructor(
    private readonly tables: LmdbTables,
    private readonly term: string,
    private readonly first: string,
    private runEntries: number,
    private readonly maxRunEntries: number,
  ) {}

  /** Moves to the next entry, if there is one. */
  advance(): boolean {
    this.at += ENTRY_BYTES;
    if (this.at >= this.entries.length && (this.isLastRun || !this.refill())) return false;
    this.time = IndexEntry.time(this.entries, this.at);
    this.idStart = IndexEntry.idStart(this.entries, this.at);
    return true;
  }

  private refill(): boolean {
    const { entries } = this;
    const from =
      entries.length === 0 ? this.first : `${entries.toString('latin1', entries.length - ENTRY_BYTES)}\0`;
    const run = readRun(this.tables, this.term, from, Math.min(this.runEntries, this.maxRunEntries));
    this.runEntries *= 2;
    this.entries = bytesOf(run.entries);
    this.isLastRun = run.isLast;
    this.at = 0;
    return run.entries !== '';
  }
}

function isBefore(a: TermReader, b: TermReader): boolean {
  return a.time === b.time ? a.idStart < b.idStart : a.time > b.time;
}

/** A binary heap, with the reader of the newest entry on top. Readers that pass `since` leave it. */
export class Merge {
  private readonly heap: TermReader[] = [];

  constructor(private readonly since: number) {}

  get top(): TermReader | undefined {
    return this.heap[0];
  }

  add(reader: TermReader): void {
    if (!reader.advance() || reader.time < this.since) return;
    const { heap } = this;
    let at = heap.length;
    for (; at > 0 && isBefore(reader, heap[(at - 1) >> 1] as TermReader); at = (at - 1) >> 1) {
      heap[at] = heap[(at - 1) >> 1] as TermReader;
    }
    heap[at] = reader;
  }

  /** Gives the new top. */
  advance(): TermReader | undefined {
    const { heap } = this;
    const top = heap[0] as TermReader;
    const sinking = top.advance() && top.time >= this.since ? top : (heap.pop() as TermReader);
    if (heap.length === 0) return undefined;
    let at = 0;
    for (let child = 1; child < heap.length; child = 2 * at + 1) {
      if (child + 1 < heap.length && isBefore(heap[child + 1] as TermReader, heap[child] as TermReader))
        child++;
      if (!isBefore(heap[child] as TermReader, sinking)) break;
      heap[at] = heap[child] as TermReader;
      at = child;
    }
    heap[at] = sinking;
    return heap[0];
  }
}
