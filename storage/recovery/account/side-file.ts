// Writes `set-aside.jsonl`.

import { open } from 'node:fs/promises';
import { join } from 'node:path';
import type { NostrEvent } from '../../../shared/nostr/event.js';

/** Game events that a store cannot show it once held. They are kept for the operator, and are never served. */
export class SideFile {
  readonly path: string;
  /** How many this run has added. */
  count: number = 0;

  constructor(data: string) {
    this.path = join(data, 'set-aside.jsonl');
  }

  /** Resolves once they are on disk. */
  async add(...events: NostrEvent[]): Promise<void> {
    if (events.length === 0) return;
    const file = await open(this.path, 'a', 0o600);
    try {
      await file.appendFile(events.map((event) => `${JSON.stringify(event)}\n`).join(''));
      await file.datasync();
    } finally {
      await file.close();
    }
    this.count += events.length;
  }
}
