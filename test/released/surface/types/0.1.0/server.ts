// The released types of `startServer`.

export declare function startServer(options: ServerOptions): Promise<Server>;

export interface Server {
  readonly relayUrl: string;
  readonly httpUrl: string;
  readonly port: number;
  close: () => Promise<void>;
}

export interface ServerOptions extends StoreLocation, LogOptions {
  port?: number;
  host?: string;
  publicUrl?: string;
  publishers?: readonly string[];
  admins?: readonly string[];
  writers?: readonly string[];
  kinds?: readonly number[];
  only?: 'relay' | 'blossom';
  trustProxy?: readonly string[];
  allowPrivate?: boolean;
  identity?: RelayIdentity;
  limits?: Partial<Limits>;
  signatures?: 'auto' | 'wasm';
  logger?: Logger;
}

export interface StoreLocation {
  data: string;
  database?: string;
  blobs?: string;
}

export interface LogOptions {
  role?: Role;
  sessionKinds?: readonly number[];
}

export type Role = 'timing' | 'archive';

export interface RelayIdentity {
  name?: string;
  description?: string;
  contact?: string;
  icon?: string;
  pubkey?: string;
}

export interface Limits {
  rateLimit: number;
  dailyPermanentBytes: number;
  eventQuotaBytes: number;
  eventReserveBytes: number;
  minPow: number;
  minRuleSystemPow: number;
  maxPastSeconds: number;
  maxFutureSeconds: number;
  maxFrameBytes: number;
  maxTags: number;
  maxFilters: number;
  maxSubscriptions: number;
  maxLimit: number;
  maxConnections: number;
  maxConnectionsPerAddress: number;
  maxBacklogBytes: number;
  pingSeconds: number;
  maxBlobBytes: number;
  blobQuotaBytes: number;
  maxBlobs: number;
  maxUploads: number;
  blobStallSeconds: number;
  blobCacheBytes: number;
}

export type Logger = (level: LogLevel, message: string, fields?: LogFields) => void;

export type LogLevel = 'info' | 'warn' | 'error';

export type LogFields = Readonly<Record<string, string | number | boolean | undefined>>;
