// Large batches are written on another thread, so that the main one stays free. The thread starts with the first.

import { Failure, type FailureKind } from '../../../shared/failure.js';
import { Thread } from '../../thread.js';
import type { NewEvent, Quota, Sender } from '../event-log.js';

/** A batch to write, or events to remove. Parsing an event again is cheaper than cloning it. */
export type WriteCall = { batch: Omit<NewEvent, 'event'>[]; quota: Quota } | { ids: readonly string[] };

export function callFor(entries: readonly NewEvent[], quota: Quota): WriteCall {
  // A sender may be more than can be cloned. Its events must still share one object, and a clone keeps that.
  const senders = new Map<Sender | undefined, Sender>();
  const batch = entries.map((entry) => {
    const { sender } = entry;
    if (sender && !senders.has(sender)) senders.set(sender, { address: sender.address });
    return { ...entry, event: undefined, sender: senders.get(sender) };
  });
  return { batch, quota };
}

/** An error keeps only its message when it is cloned. */
export type WriteReply = { results: unknown } | { message: string; code?: unknown; kind?: FailureKind };

export interface WriteThreadData {
  directory: string;
  /** The number of the data file, so that the thread never writes to another that has taken its name. */
  file: number | undefined;
}

export class WriteThread {
  isReady: boolean = false;
  private starting: Promise<void> | undefined;
  private readonly thread: Thread<WriteCall | 'close', WriteReply>;

  constructor(data: WriteThreadData) {
    this.thread = new Thread('#dist/relay/store/lmdb/write-worker.js', 'writes events', data);
  }

  /** A thread takes longer to start than a move should wait. If it cannot start, the next write says why. */
  warmUp(): Promise<void> {
    const settle = (): void => {
      this.isReady = true;
    };
    this.starting ??= this.write({ ids: [] }).then(settle, settle);
    return this.starting;
  }

  /** Resolves once the batch is synced. Calls take effect in their order. */
  async write(call: WriteCall): Promise<unknown> {
    const reply = await this.thread.ask(call);
    if ('results' in reply) return reply.results;
    const { kind, message, code } = reply;
    throw kind ? new Failure(kind, message) : Object.assign(new Error(message), { code });
  }

  /** After the writes that are under way. */
  close(): Promise<void> {
    return this.thread.close('close');
  }
}
