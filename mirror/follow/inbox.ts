// A follower's subscriptions, and what they have brought that it has not taken yet.

import type { RelayClient } from '../../client/network/relay/client.js';
import type { Failure } from '../../shared/failure.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { Kind, SESSION_KINDS } from '../../shared/nostr/kinds.js';
import { furtherKindsOf, RATING_KINDS } from '../games/related.js';
import { inPortions } from '../selection.js';
import type { MirrorSettings } from '../settings.js';

/** Live events beyond this are dropped, and a pass finds them again. */
const MAX_WAITING_BYTES = 16 * 1024 * 1024;
const MAX_BATCH = 500;

export class Inbox {
  /** The follower clears this when it begins a pass. */
  hasOverflowed: boolean = false;
  private events: NostrEvent[] = [];
  private bytes = 0;
  private failure: Failure | undefined;
  private wake = (): void => {};

  /** Subscribes with no `since`, so that back-dated events come too. */
  constructor(
    relay: RelayClient,
    private readonly settings: MirrorSettings,
    onNews: () => void,
  ) {
    const onEvent = (event: NostrEvent): void => {
      if (this.bytes > MAX_WAITING_BYTES) [this.events, this.bytes, this.hasOverflowed] = [[], 0, true];
      this.events.push(event);
      this.bytes += JSON.stringify(event).length;
      onNews();
      this.wake();
    };
    const onError = (failure: Failure): void => {
      this.failure = failure;
      this.wake();
    };
    const { publishers = [], sessions } = settings.selection;
    const [authors, more] = inPortions(publishers);
    const rules = {
      kinds: [Kind.ruleSystem, Kind.serverList],
      authors: more ? undefined : authors,
      limit: 0,
    };
    relay.subscribe(sessions ? [rules, { kinds: [...SESSION_KINDS], limit: 0 }] : [rules], {
      onEvent,
      onError,
    });
    // Apart, since a relay for games alone may refuse these kinds. The next pass finds what is missed.
    const kinds = [
      Kind.receipt,
      Kind.profile,
      ...RATING_KINDS,
      ...furtherKindsOf(settings.store.log.sessionKinds),
    ];
    if (sessions) relay.subscribe([{ kinds, limit: 0 }], { onEvent, onError: () => {} });
  }

  /** The next batch, which may be empty. Throws once the subscription has failed. */
  take(): NostrEvent[] {
    if (this.failure) throw this.failure;
    const events = this.events.splice(0, MAX_BATCH);
    for (const event of events) this.bytes -= JSON.stringify(event).length;
    return events;
  }

  /** Call it straight after an empty batch. It ends early on news, a failure or the signal. */
  async wait(ms: number): Promise<void> {
    const { signal } = this.settings;
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => {
      this.wake = () => resolve();
      timer = setTimeout(resolve, Math.max(ms, 1));
      signal?.addEventListener('abort', this.wake);
    });
    clearTimeout(timer);
    signal?.removeEventListener('abort', this.wake);
  }
}
