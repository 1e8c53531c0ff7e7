// What this release has added to the types of `rulekeep/client`.
import type { CheckedConclusion } from '../0.1.0/client.js';
import type { Seat } from '../0.1.0/host.js';
import type * as Earlier from '../0.2.0/game-client.js';

export interface ConnectionOptions extends Earlier.ConnectionOptions {
  signer?: Earlier.Signer;
}

export interface Connection extends Earlier.Connection {
  timingKey: () => Promise<string | undefined>;
}

export interface GameView extends Earlier.GameView {
  readonly allowances: Readonly<Record<Seat, number>> | null;
  readonly conclusions: readonly (CheckedConclusion & { overtaken?: true })[];
  readonly connection: 'live' | 'stale' | 'offline' | 'stopped';
  readonly trouble: string | null;
  readonly warnings: readonly string[];
}
