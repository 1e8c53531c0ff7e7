// The released commands, with their arguments and flags. Entries are added here, and never changed or removed.
import { account, sha256 } from '../../support/events.js';

export interface Flag {
  /** Values that it takes, each with a meaning of its own. A switch has none. */
  values?: string[];
  default?: unknown;
  /** The flag may be repeated, or its values joined by commas. */
  repeatable?: true;
}

export interface ReleasedCommand {
  /** Lists of arguments that it takes, the shortest first. */
  operands: string[][];
  /** The flags that must be given, with a value. */
  required?: Record<string, string>;
  flags: Record<string, Flag>;
}

/** An empty configuration, which the test writes. */
export const EMPTY_CONFIG = 'empty.json';

const KIB = 1024;
const MIB = 1024 * KIB;
const GIB = 1024 * MIB;
const KEYS = [account('one').pubkey, account('two').pubkey];
const IDS = [sha256('one'), sha256('two')];
const URLS = ['wss://one.invalid', 'https://two.invalid'];

const on: Flag = {};
const one = (...values: string[]): Flag => ({ values });
const many = (...values: string[]): Flag => ({ values, repeatable: true });
const choice = (standard: string, ...others: string[]): Flag => ({
  values: [...others, standard],
  default: standard,
});
const count = (standard: number, ...others: string[]): Flag => ({
  values: ['17', ...others],
  default: standard,
});
const size = (standard: number): Flag => ({ values: ['3MiB'], default: standard });
const text = one('some words');
const path = one('/some/path');

/** Each is a flag of `serve`, and in camel case a member of the library's `limits`. */
const LIMITS = {
  '--rate-limit': count(120, '0'),
  '--daily-permanent-bytes': size(64 * MIB),
  '--daily-ordinary-bytes': size(256 * MIB),
  '--ordinary-quota-percent': count(75),
  '--event-quota-bytes': size(16 * GIB),
  '--event-reserve-bytes': { values: ['3MiB', '0'], default: 2 * GIB },
  '--min-pow': count(10, '0', '256'),
  '--min-rule-system-pow': count(0, '0', '256'),
  '--max-past-seconds': count(1, '0'),
  '--max-future-seconds': count(5, '0'),
  '--max-frame-bytes': { values: ['1KiB', '64MiB'], default: 512 * KIB },
  '--max-tags': count(5000),
  '--max-filters': count(32),
  '--max-subscriptions': count(256),
  '--max-limit': count(10_000),
  '--max-connections': count(20_000),
  '--max-connections-per-address': count(1024),
  '--max-backlog-bytes': size(8 * MIB),
  '--ping-seconds': count(60, '86400'),
  '--max-blob-bytes': size(64 * MIB),
  '--blob-quota-bytes': size(10 * GIB),
  '--max-blobs': count(1_000_000),
  '--max-uploads': count(32),
  '--blob-stall-seconds': count(30, '86400'),
  '--blob-cache-bytes': { values: ['3MiB', '0'], default: 64 * MIB },
};

const limits = (...names: (keyof typeof LIMITS)[]) =>
  Object.fromEntries(names.map((name) => [name, LIMITS[name]]));

const STORE = {
  '--config': one(EMPTY_CONFIG),
  '--data': { ...path, default: 'data' },
  '--database': one('postgres://one.invalid/name'),
  '--blobs': one('s3://bucket/prefix'),
};
const LISTEN = { '--port': count(7777, '0', '65535'), '--host': choice('127.0.0.1', '::1') };
const SELECTION = {
  '--from': many('any', ...KEYS),
  '--game': many('sanki', 'tictactoe'),
  '--id': many(...IDS),
  '--sessions': on,
  '--allow-private': on,
  '--witness': many(...KEYS),
};
const sessionKinds = many('4321', '4400-4402');
const role = one('archive', 'timing');
const timeout = one('1', '3600');
const AUDIT = {
  '--relay': many(...URLS),
  '--publisher': one('any', ...KEYS),
  '--cache': path,
  '--allow-private': on,
  '--timeout': timeout,
  '--json': on,
};

export const COMMANDS: Record<string, ReleasedCommand> = {
  serve: {
    operands: [[]],
    flags: {
      ...STORE,
      ...LISTEN,
      ...SELECTION,
      ...LIMITS,
      '--public-url': one(...URLS),
      '--retire-key': many(...KEYS),
      '--former-url': many('wss://old.example', 'wss://older.example'),
      '--publisher': many('any', ...KEYS),
      '--local-key': on,
      '--mirrored-at': many(...URLS),
      '--writer': many(...KEYS),
      '--admin': many(...KEYS),
      '--kinds': many('0', '3417-3427'),
      '--club': one(...KEYS),
      '--no-play': { ...on, default: true },
      '--only': one('relay', 'blossom'),
      '--trust-proxy': many('192.0.2.1', '2001:db8::/32'),
      '--workers': count(1, '2'),
      '--signatures': choice('auto', 'wasm'),
      '--log-format': choice('text', 'json'),
      '--session-kinds': sessionKinds,
      '--role': role,
      '--mirror': many(...URLS),
      '--name': text,
      '--description': text,
      '--contact': one('mailto:operator@one.invalid'),
      '--icon': one('https://one.invalid/icon.png', 'data:image/png;base64,AA=='),
      '--pubkey': one(...KEYS),
      '--accept-clock': on,
      '--server-key': one(...IDS),
    },
  },
  dev: {
    operands: [[]],
    flags: {
      ...LISTEN,
      ...SELECTION,
      ...limits('--min-pow', '--max-past-seconds', '--max-future-seconds'),
      '--rate-limit': count(0),
      '--tls': on,
      '--opponent': on,
      '--opponent-seed': one('1', '2'),
      '--matchmaker': on,
      '--club': on,
      '--print-ca': on,
      '--ca-dir': path,
      '--module': many('one.wasm', 'two.wasm'),
      '--seed': many('one.jsonl', 'two.jsonl'),
      '--cache': path,
      '--data': path,
      '--log': choice('all', 'problems', 'none'),
      '--json': on,
      '--session-kinds': sessionKinds,
      '--mirror': many(...URLS),
    },
  },
  club: {
    operands: [[]],
    required: { '--relay': 'wss://required.invalid' },
    flags: {
      '--relay': one(...URLS),
      '--key': one(...IDS),
      '--rules': many(...IDS),
      '--state': { ...path, default: 'club-state' },
      '--initial-rating': count(1500),
      '--k-factor': count(32),
      '--check': on,
      '--club': one(...KEYS),
      '--witness': many(...KEYS),
      '--allow-private': on,
      '--timeout': timeout,
      '--json': on,
    },
  },
  move: { operands: [['moving']], flags: { ...STORE, '--json': on } },
  init: { operands: [['connectfour']], flags: {} },
  build: { operands: [['rules.ts', 'game.wasm']], flags: {} },
  keygen: { operands: [[]], flags: { '--out': path, '--encrypt': on, '--json': on } },
  publish: {
    operands: [['game.wasm'], ['-']],
    required: { '--relay': 'wss://required.invalid' },
    flags: {
      '--relay': many(...URLS),
      '--server': many(...URLS),
      '--key': one(...IDS),
      '--bits': one('10', '20'),
      '--again': on,
      '--dry-run': on,
      '--report': path,
      '--upload-spec': on,
      '--with-mirrors': on,
      '--allow-private': on,
      '--timeout': timeout,
      '--json': on,
      '--label': text,
      '--notes': text,
      '--notes-file': path,
      '--spec': one('spec.md', IDS[0]),
      '--spec-url': one(URLS[1]),
      '--source': one(URLS[1]),
      '--commit': one('v1'),
      '--game': one('sanki'),
      '--abi': one('example.other-abi/7'),
      '--unsigned-for': one(...KEYS),
      '--signed': one('event.json', '-'),
    },
  },
  inspect: {
    operands: [['game.wasm'], [IDS[0]]],
    flags: {
      ...AUDIT,
      '--against': path,
      '--built-from': path,
      '--report': path,
      '--vectors': path,
      '--games': count(2),
      '--games-seed': { ...text, default: '1' },
    },
  },
  verify: { operands: [[IDS[0]], []], flags: { ...AUDIT, '--min-copies': one('1', '3') } },
  replay: {
    operands: [[IDS[0]], []],
    flags: {
      ...AUDIT,
      '--file': one('events.jsonl', '-'),
      '--witness': many(...KEYS),
      '--on-trust': on,
      '--at': one('1800000000'),
      '--all': on,
      '--data': path,
      '--database': STORE['--database'],
      '--blobs': STORE['--blobs'],
    },
  },
  bundle: {
    operands: [[IDS[0]]],
    required: { '--out': 'required.html' },
    flags: { ...AUDIT, '--file': path, '--out': path, '--witness': many(...KEYS), '--on-trust': on },
  },
  mirror: {
    operands: [[URLS[0]], URLS],
    flags: {
      ...STORE,
      ...SELECTION,
      ...limits('--event-quota-bytes', '--blob-quota-bytes', '--max-blobs', '--max-blob-bytes'),
      '--follow': on,
      '--accept-alarm': many(...IDS),
      '--to': one(...URLS),
      '--server': one(...URLS),
      '--key': one(...IDS),
      '--session-kinds': sessionKinds,
      '--cache': path,
      '--allow-missing': on,
      '--json': on,
    },
  },
  export: { operands: [[]], flags: STORE },
  import: {
    operands: [[], ['events.jsonl'], ['-']],
    flags: {
      ...STORE,
      ...limits('--min-pow', '--event-quota-bytes'),
      '--adopt': on,
      '--club': one(...KEYS),
      '--witness': many(...KEYS),
      '--json': on,
      '--session-kinds': sessionKinds,
      '--role': role,
    },
  },
  backup: {
    operands: [['directory']],
    flags: { ...STORE, '--verify': on, '--with-key': on, '--then': one('true'), '--json': on },
  },
  restore: { operands: [['directory']], flags: { ...STORE, '--sole-timer': on, '--json': on } },
  check: {
    operands: [[]],
    flags: {
      ...STORE,
      ...limits('--max-blob-bytes', '--blob-quota-bytes', '--max-blobs'),
      '--repair': on,
      '--accept-loss': on,
      '--source': many(...URLS),
      '--allow-private': on,
      '--allow-missing': on,
      '--json': on,
    },
  },
  salvage: {
    operands: [['directory']],
    required: { '--data': '/required' },
    flags: { '--data': path, '--json': on, '--role': role, '--session-kinds': sessionKinds },
  },
  admin: {
    operands: [['listchanges'], ['banpubkey', KEYS[0], 'sends', 'spam']],
    required: { '--relay': 'wss://required.invalid', '--key': sha256('required') },
    flags: { '--relay': one(...URLS), '--key': one(...IDS), '--json': on },
  },
};
