// What an extension of the server, such as `dev`, is given and may add.

import type { IncomingMessage } from 'node:http';
import type { HttpBindings } from '@hono/node-server';
import type { Hono } from 'hono';
import type { BlossomSettings } from '../blossom/http/settings.js';
import type { SourceStatus } from '../mirror/follow/follower.js';
import type { Relay } from '../relay/relay.js';
import type { SignaturePool } from '../relay/signatures/pool.js';
import type { TapFactory } from '../relay/socket/frame-tap.js';
import type { Clock } from '../shared/clock.js';
import type { Logger } from '../shared/logger.js';
import type { Stores } from '../storage/stores.js';
import type { OwnUrls } from './http/own-urls.js';
import type { Limits } from './limits.js';
import type { MirrorLinks } from './mirror-links.js';
import type { Figures } from './operator/figures.js';
import type { OperatorRules } from './operator/operator-rules.js';
import type { Readiness } from './operator/readiness.js';
import type { ServerOptions } from './options.js';
import type { WorkerLink } from './workers/link.js';

export type App = Hono<{ Bindings: HttpBindings }>;

/** The parts of a running server. */
export interface BackendParts {
  options: BackendOptions;
  urls: OwnUrls;
  mirrorLinks: MirrorLinks;
  limits: Limits;
  clock: Clock;
  logger: Logger;
  stores: Stores;
  signatures: SignaturePool;
  moderation: OperatorRules;
  relay: Relay;
  readiness: Readiness;
  /** What a client's limits are counted by. */
  addressOf(request: IncomingMessage): string;
  /** Of the whole server, with all its workers. */
  figures(): Promise<Figures>;
  /** How many responses of this process have had each status. */
  httpResponses: Map<number, number>;
}

type Closer = () => Promise<void>;

/** Adds routes, ahead of the blob store's, or starts work. What it returns is called before the stores close. */
export type Extension = (parts: BackendParts, app: App) => Promise<Closer | undefined>;

export interface NavigationLink {
  path: string;
  label: string;
}

/** One of the processes of `serve --workers`. */
export interface WorkerSeat {
  count: number;
  /** Worker 1 does the work that a server does once: sweeps, scrubs and mirrors. */
  leads: boolean;
  link: WorkerLink;
}

/** `ServerOptions`, and what only our own commands set. */
export interface BackendOptions extends ServerOptions {
  /** Moving it ahead while the server runs is no gap, unless `countsClockJumps`. */
  clock?: Clock;
  countsClockJumps?: boolean;
  mayGoBackInTime?: boolean;
  /** The operator's word that the clock is right, even if it has gone back. */
  acceptClock?: boolean;
  keepsNoAccount?: boolean;
  worker?: WorkerSeat;
  tap?: TapFactory;
  onBlobRefusal?: BlossomSettings['onRefusal'];
  extensions?: readonly Extension[];
  /** Further links for the header of every page. */
  navigation?: readonly NavigationLink[];
  /** The digests of modules that a game's page runs unasked, beside those of the named publishers. */
  ownModules?: readonly string[];
  /** The keys whose Rule Systems are mirrored, which the catalogue counts among the operator's own. */
  mirroredPublishers?: readonly string[];
  /** How to run the command and publish the example on this machine, for pages that nobody else can reach. */
  localUse?: { program: string; module: string; keyFile?: string };
  /** The relays that this server follows. */
  mirrorOf?: readonly string[];
  mirrorStatus?: () => SourceStatus[];
}
