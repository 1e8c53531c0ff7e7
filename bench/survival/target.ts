// A running server, and the good things in it from which bad ones are made.

import type { Agent } from 'node:http';
import type { NostrEvent } from '../../shared/nostr/event.js';

export interface Target {
  port: number;
  agent: Agent;
  blob: Buffer;
  /** A Rule System, then the events of a game. */
  events: NostrEvent[];
}
