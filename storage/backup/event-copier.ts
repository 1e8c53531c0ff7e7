// Writes a backup's list of events.

import { Failure } from '../../shared/failure.js';
import type { SignatureCheck } from '../../shared/nostr/signature.js';
import { authenticate, idOfRecord, isPermanentRecord, linesOf } from '../log-walk.js';
import { inSteps } from '../recovery/account/comparison.js';
import type { Loss } from '../recovery/account/entry.js';
import { eventAt } from '../recovery/account/lookup.js';
import type { Reporter } from '../reporter.js';
import type { Stores } from '../stores.js';
import type { BackupRemains } from './remains.js';

export function notThisStore(path: string): Failure {
  const problem = `the backup in ${path} holds events or blobs that this store lacks`;
  return new Failure('usage', `${problem}, so it is left as it is; name another directory`);
}

/** Gives a backup the store's sound events, and then those of the earlier backup that the store has lost. */
export class EventCopier {
  /** From the store itself. */
  copied: number = 0;
  permanentEvents: number = 0;
  lastPermanentEvent: string | undefined;
  /** The ids of those that were carried over. */
  readonly kept: Set<string> = new Set();

  constructor(
    private readonly stores: Stores,
    private readonly earlier: BackupRemains,
    private readonly checkSignature: SignatureCheck,
    private readonly reporter: Reporter<string>,
  ) {}

  /** The store has lost events that were not permanent, and cannot tell them from deleted ones. */
  get keepsAll(): boolean {
    return this.stores.account.losses.counts().otherEvents > 0;
  }

  async *lines(): AsyncGenerator<string> {
    const { log, account } = this.stores;
    const head = await log.head();
    for await (const { page, permanent } of account.compareEvents({ checkSignature: this.checkSignature })) {
      yield linesOf(page);
      this.copied += page.length;
      this.permanentEvents += permanent.length;
      this.lastPermanentEvent = permanent.at(-1)?.id ?? this.lastPermanentEvent;
      this.reporter.progress('copying events', (page.at(-1)?.seq ?? 0) / head);
    }
    const { keepsAll } = this;
    this.reporter.progress('comparing with the earlier backup');
    for await (const lines of inSteps(this.earlier.eventLines())) {
      yield (await Promise.all(lines.map((line) => this.carryOver(line, keepsAll)))).join('');
    }
  }

  /** An event that only an index has lost was copied like any other. */
  async wasCopied(loss: Loss): Promise<boolean> {
    const event = loss.what === 'event' && (await eventAt(this.stores.log, loss.seq));
    return typeof event === 'object' && loss.what === 'event' && event.id === loss.id;
  }

  private async carryOver(line: string, keepsAll: boolean): Promise<string> {
    const { log, account } = this.stores;
    const isPermanent = isPermanentRecord(line, log.sessionKinds);
    const id = isPermanent || keepsAll ? idOfRecord(line) : undefined;
    if (id === undefined) return '';
    const loss = account.losses.ofEvent(id);
    if (loss ? await this.wasCopied(loss) : await log.has(id)) return '';
    if (typeof (await authenticate(line, this.checkSignature)) === 'string' || this.kept.has(id)) return '';
    // A restore would pass it off as this store's own.
    if (isPermanent && !loss) throw notThisStore(this.earlier.path);
    this.kept.add(id);
    if (isPermanent) this.permanentEvents++;
    return `${line}\n`;
  }
}
