// Loads the commentator with the first ply, so that starting costs nothing.

import type { NostrEvent } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import type { Stores } from '../../storage/stores.js';
import type { TapContext } from '../faults/socket-tap.js';
import type { Commentator } from './commentator.js';

export class Commentary {
  private loading: Promise<Commentator> | undefined;
  private isClosed: boolean = false;

  constructor(
    private readonly stores: () => Stores,
    private readonly context: TapContext,
  ) {}

  readonly follow = (event: NostrEvent, connection?: number): void => {
    if (this.isClosed || (event.kind !== Kind.ply && event.kind !== Kind.conclusion)) return;
    this.loading ??= import('./commentator.js').then(
      ({ Commentator }) => new Commentator(this.stores(), this.context),
    );
    void this.loading.then((commentator) => commentator.follow(event, connection));
  };

  async close(): Promise<void> {
    this.isClosed = true;
    await (await this.loading)?.close();
  }
}
