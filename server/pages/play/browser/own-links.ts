// The links that this player has made, and the accepting of the friends who come by them.

import type { Game } from '../../../../client/game/api.js';
import { Failure } from '../../../../shared/failure.js';
import type { NostrEvent } from '../../../../shared/nostr/event.js';
import { Kind } from '../../../../shared/nostr/kinds.js';
import { recall, remember } from '../../browser/storage.js';
import {
  fragmentOf,
  type Invitation,
  readAcceptance,
  readInvitation,
  stateOfInvitation,
} from '../invitation.js';
import { isUnhurried, LONG_STAND_SECONDS } from '../proposal.js';
import type { Visitor } from './visitor.js';

/** Each takes one of the connection's subscriptions. */
const MAX_LINKS = 50;
const TICK_MS = 500;
const RETRY_MS = 5000;

interface Following {
  /** The last second of the latest answer. */
  standsUntil: number;
  isNews: boolean;
  stop(): void;
}

interface LinkHandlers {
  /** Whether a short clock may start now. */
  isReady(): boolean;
  onGame(game: Game): void;
  onChange(): void;
}

export class OwnLinks {
  /** Whether a friend waits for this player to be ready. */
  isAwaited: boolean = false;
  /** Why the last friend could not be accepted. */
  problem?: unknown;
  /** By the link's secret. */
  private readonly followed: Map<string, Following> = new Map();
  private unsaved: string = '';
  private told: string = '';
  /** A hidden tab's timers may come only once a minute, but its socket's messages come at once. */
  private wake?: () => void;

  constructor(
    private readonly visitor: Visitor,
    private readonly handlers: LinkHandlers,
  ) {
    void this.attendForEver();
  }

  /** Read anew each time, since the browser's tabs share them. */
  get all(): Invitation[] {
    const now = this.visitor.client.connection.now();
    return (recall(this.shelf) ?? this.unsaved)
      .split(' ')
      .flatMap((fragment) => readInvitation(fragment) ?? [])
      .filter(({ until }) => until > now);
  }

  has(invitation: Invitation): boolean {
    return this.all.map(fragmentOf).includes(fragmentOf(invitation));
  }

  keep(invitation: Invitation): void {
    if (this.all.length >= MAX_LINKS)
      throw new Failure('usage', `you have ${MAX_LINKS} open links; withdraw one first`);
    if (!this.has(invitation)) this.store([...this.all, invitation]);
  }

  forget({ secret }: Invitation): void {
    this.store(this.all.filter((one) => one.secret !== secret));
  }

  private get shelf(): string {
    return `links ${this.visitor.data.base} ${this.visitor.pubkey}`;
  }

  private store(invitations: readonly Invitation[]): void {
    this.unsaved = invitations.map(fragmentOf).join(' ');
    remember(this.shelf, this.unsaved);
    this.handlers.onChange();
  }

  private async attendForEver(): Promise<void> {
    for (let pauseMs = 0; ; ) {
      await new Promise<void>((resolve) => {
        this.wake = resolve;
        setTimeout(resolve, pauseMs);
      });
      pauseMs = TICK_MS;
      const { all } = this;
      let isAwaited = false;
      let problem: unknown;
      for (const [secret, { stop }] of this.followed) {
        if (all.some((one) => one.secret === secret)) continue;
        stop();
        this.followed.delete(secret);
      }
      for (const invitation of all) {
        try {
          if (await this.attend(invitation)) isAwaited = true;
        } catch (error) {
          [problem, pauseMs] = [error, RETRY_MS];
        }
      }
      [this.isAwaited, this.problem] = [isAwaited, problem];
      const state = `${isAwaited} ${this.problem} ${this.followed.size}`;
      if (state !== this.told) this.handlers.onChange();
      this.told = state;
    }
  }

  private follow(invitation: Invitation): Following {
    const { connection } = this.visitor.client;
    const since = invitation.until - LONG_STAND_SECONDS;
    const onEvent = (event: NostrEvent): void => {
      const deadline = readAcceptance(invitation, event, connection.url)?.deadline ?? 0;
      if (deadline <= following.standsUntil) return;
      Object.assign(following, { standsUntil: deadline, isNews: true });
      this.wake?.();
    };
    const filter = { kinds: [Kind.directChallenge], '#p': [invitation.inviter], since };
    const following = { standsUntil: 0, isNews: false, stop: connection.subscribe(filter, { onEvent }) };
    this.followed.set(invitation.secret, following);
    return following;
  }

  /** Says whether a friend is left waiting. */
  private async attend(invitation: Invitation): Promise<boolean> {
    const { client } = this.visitor;
    const following = this.followed.get(invitation.secret) ?? this.follow(invitation);
    const isStanding = (): boolean => following.standsUntil > client.connection.now();
    const mayStart = (): boolean => isUnhurried(invitation) || this.handlers.isReady();
    // Even an answer that has lapsed may have been accepted, on another device.
    if (!following.isNews && !(isStanding() && mayStart())) return isStanding();
    const { session, due } = await stateOfInvitation(client.connection, invitation);
    following.isNews = false;
    if (session) this.forget(invitation);
    if (!due) return false;
    await client.loadRules(invitation.rules);
    if (!mayStart() || !this.has(invitation)) return true;
    const game = await client.accept({ event: due });
    this.forget(invitation);
    this.handlers.onGame(game);
    return false;
  }
}
