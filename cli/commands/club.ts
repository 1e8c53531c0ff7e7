// `rulekeep club` pairs players, rates games and validates puzzles. With `--check` it verifies a club's ratings.

import { once } from 'node:events';
import { createServer } from 'node:net';
import type { Command } from 'commander';
import { npubEncode } from 'nostr-tools/nip19';
import { withSigner } from '../../client/signing/credentials.js';
import { readPools } from '../../games/club/chains.js';
import { checkGames, type RatingFinding } from '../../games/club/check.js';
import {
  type CourtOptions,
  ELO_DEFAULTS,
  loadModules,
  openCourtroom,
  startClub,
} from '../../games/club/club.js';
import { askTimingRelay } from '../../games/replay/trust.js';
import { Closers } from '../../shared/closers.js';
import { CLUB_OFFER_KIND } from '../../shared/club/offer.js';
import { RATING_KIND } from '../../shared/club/rating.js';
import { codeOf, EXIT_CODES, Failure } from '../../shared/failure.js';
import { sha256Hex } from '../../shared/hex.js';
import { type EventReference, parseEventReference } from '../../shared/nostr/identifiers.js';
import { Kind } from '../../shared/nostr/kinds.js';
import type { Signatory } from '../../shared/nostr/signer.js';
import { counted, printable } from '../../shared/printable.js';
import { parseServerUrl } from '../../shared/server-url.js';
import { announcedWithheld } from '../../shared/session/withheld.js';
import { wholeNumber } from '../../shared/whole-number.js';
import { timeoutOption } from '../flags/audit.js';
import { credentialsOf, publicKeyFlag, SECRET_KEY_HELP, secretKeyFlag } from '../flags/keys.js';
import { addExample, listOf, parseSetting, serverUrlFlag } from '../flags/parsers.js';
import { type Io, print } from '../io.js';
import { stderrLogger } from '../output/log-writer.js';
import { rows } from '../output/rows.js';

interface ClubFlags {
  relay: string;
  key?: string;
  rules?: EventReference[];
  state: string;
  initialRating: number;
  kFactor: number;
  check?: boolean;
  club?: string;
  witness?: string[];
  allowPrivate?: boolean;
  timeout?: number;
  json?: boolean;
}

const SIGNED_KINDS: readonly number[] = [
  Kind.pairing,
  RATING_KIND,
  Kind.validation,
  CLUB_OFFER_KIND,
  Kind.relayAuth,
];

const MEANINGS: Readonly<Record<RatingFinding, string>> = {
  verified: 'rated as the rules say',
  unconfirmed: 'without a confirmed result, and not rated',
  recent: 'just ended, and left for a later check',
  wrong: 'rated against the evidence',
  missing: 'confirmed, and not rated',
  unchecked: 'could not be checked',
};

const ADVICE =
  'If the relay has retired its key or changed its address, name its present key with --witness.';

function courtOf({ relay, witness, allowPrivate, timeout }: ClubFlags): CourtOptions {
  return { relay, witnesses: witness, allowPrivate, timeoutMs: timeout && timeout * 1000 };
}

async function withKey<T>(io: Io, key: string, work: (signer: Signatory) => Promise<T>): Promise<T> {
  const credentials = await credentialsOf(
    io,
    parseSetting('--key', () => secretKeyFlag(key)),
  );
  return withSigner(credentials, (signer) => work(signer as Signatory), SIGNED_KINDS);
}

/** Hex in `--key` is taken for a secret, which must not be sent to the relay as an author. */
async function authorityOf(io: Io, { club, key }: ClubFlags): Promise<string> {
  if (club) return club;
  if (key === undefined) throw new Failure('usage', "--check needs the club's public key, in --club");
  if (/^\s*npub1/i.test(key)) return parseSetting('--key', () => publicKeyFlag(key));
  return withKey(io, key, async ({ pubkey }) => pubkey);
}

async function check(io: Io, flags: ClubFlags, closers: Closers): Promise<number> {
  const [pubkey, court] = [await authorityOf(io, flags), courtOf(flags)];
  const room = openCourtroom(court, closers);
  const { aheadMs, document } = await askTimingRelay(parseServerUrl(flags.relay), { named: [flags.relay] });
  const now = (Date.now() + aheadMs) / 1000;
  const pools = await readPools(await room.reader(), { ...flags, pubkey }, room.checkSignature);
  const rules = [...(flags.rules ?? []), ...[...pools.keys()].map((id) => ({ id, relays: [] }))];
  if (rules.length === 0)
    throw new Failure(
      'unavailable',
      `${printable(room.place.location)} holds no rating by ${npubEncode(pubkey)}`,
    );
  const counts = { verified: 0, unconfirmed: 0, recent: 0, wrong: 0, missing: 0, unchecked: 0 };
  const modules = await loadModules(rules, court);
  await checkGames({ ...room, modules }, { pubkey, pools, now }, (found) => {
    const { id, finding, games, reason } = found;
    counts[finding] += games;
    if (reason)
      print(io.stdout, flags.json ? JSON.stringify(found) : `${finding} ${id}: ${printable(reason, 1000)}`);
  });
  const served = [...modules].map(([id, { game }]) => ({
    id,
    game,
    players: pools.get(id)?.heads.size ?? 0,
  }));
  const table = [
    `The chains and the arithmetic of ${npubEncode(pubkey)} hold.`,
    ...rows(
      served.map(({ id, game, players }) => [`${game} `, `${id}, ${counted(players, 'player')}`]),
      14,
    ),
    'Games:',
    ...rows(
      Object.entries(counts).map(([name, count]) => [
        name,
        count > 0 && `${counted(count)} ${MEANINGS[name as RatingFinding]}`,
      ]),
      14,
    ),
  ];
  const withheld = announcedWithheld(document).length;
  if (withheld > 0) table.push(`The relay withholds ${counted(withheld, 'game')}, which no check can read.`);
  if (counts.unchecked > 0 && !flags.witness) table.push(ADVICE);
  print(
    io.stdout,
    flags.json ? JSON.stringify({ club: pubkey, ruleSystems: served, ...counts }) : table.join('\n'),
  );
  if (counts.wrong + counts.missing > 0) return EXIT_CODES.failed;
  return counts.unchecked > 0 ? EXIT_CODES.unavailable : 0;
}

/** Two processes would rate one game twice. Linux frees an abstract socket's name however its process ends. */
async function demandOnlyClub(io: Io, pubkey: string, relay: string): Promise<void> {
  if (process.platform !== 'linux') return;
  const name = `\0rulekeep-club-${sha256Hex(pubkey + parseServerUrl(relay).relay)}`;
  const lock = createServer((socket) => socket.destroy())
    .unref()
    .listen(name);
  io.onExit(() => lock.close());
  await once(lock, 'listening').catch((error: unknown) => {
    if (codeOf(error) === 'EADDRINUSE')
      throw new Failure('unavailable', 'a club with this key is running on this machine already');
  });
}

export async function run(io: Io, flags: ClubFlags): Promise<number> {
  const { key, rules, state, initialRating, kFactor } = flags;
  if (flags.check) {
    const closers = new Closers();
    return check(io, flags, closers).finally(closers.close);
  }
  if (key === undefined) throw new Failure('usage', 'a club needs a --key; "rulekeep keygen" makes one');
  if (!rules) throw new Failure('usage', 'name the Rule System to serve, with --rules');
  return withKey(io, key, async (signatory) => {
    const { pubkey } = signatory;
    await demandOnlyClub(io, pubkey, flags.relay);
    const logger = stderrLogger(io, flags.json ? 'json' : 'text');
    const club = await startClub({
      ...courtOf(flags),
      signer: { getPublicKey: () => pubkey, signEvent: (template) => signatory.sign(template) },
      directory: state,
      pubkey,
      rules,
      initialRating,
      kFactor,
      logger,
    });
    const stopped = io.stopSignal();
    logger('info', 'the club is open', { key: npubEncode(pubkey), relay: parseServerUrl(flags.relay).relay });
    await Promise.race([stopped, club.ended]).finally(club.close);
    return 0;
  });
}

export function define(command: Command): void {
  command
    .description(
      'Pair players, rate their games and validate puzzles, beside any relay. With --check, verify the ratings of a ' +
        'club: it exits 1 if one is wrong or missing, and 3 if some could not be checked.',
    )
    .requiredOption(
      '--relay <url>',
      'the relay that times the games, by the address that players use',
      serverUrlFlag,
    )
    .option('--key <key>', `the club's secret key: ${SECRET_KEY_HELP}`)
    .option('--rules <id>', 'a Rule System to serve; repeatable', listOf(parseEventReference))
    .option('--state <dir>', 'where the modules and the latest ratings are kept', 'club-state')
    .option(
      '--initial-rating <n>',
      "a new player's rating",
      wholeNumber(1, 10_000),
      ELO_DEFAULTS.initialRating,
    )
    .option(
      '--k-factor <n>',
      'the most that one game moves a rating',
      wholeNumber(1, 1000),
      ELO_DEFAULTS.kFactor,
    )
    .option('--check', 'verify every rating, and that no game is missing; then exit')
    .option('--club <key>', "with --check, the club's public key", publicKeyFlag)
    .option(
      '--witness <key>',
      "go by this key's receipts alone, as after the relay has retired a key; repeatable",
      listOf(publicKeyFlag),
    )
    .option('--allow-private', "follow a Rule System's URLs to private addresses too")
    .addOption(timeoutOption())
    .option('--json', 'print JSON lines');
  addExample(
    command,
    'rulekeep club --relay wss://relay.example.org --key club.key --rules nevent1…',
    'rulekeep club --relay wss://relay.example.org --check --club npub1…',
  );
}
