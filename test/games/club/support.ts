import { onTestFinished } from 'vitest';
import { type ClubOptions, ELO_DEFAULTS, startClub } from '../../../games/club/club.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { draftOpenChallenge } from '../../../shared/session/drafts.js';
import { exampleGame, exampleModule, exampleRules } from '../../server/pages/bundle/support.js';
import { rulekeep } from '../../support/command.js';
import { account, mine, now, sha256, sign } from '../../support/events.js';
import type { GameOptions } from '../../support/game.js';
import { mockRelay } from '../../support/mock-relay.js';

export const CLUB = account('club');

/** A club in this process, closed when the test ends. */
export async function testClub(
  relay: string,
  { rules = [exampleRules], ...options }: Partial<Omit<ClubOptions, 'rules'>> & { rules?: NostrEvent[] } = {},
) {
  const lines: string[] = [];
  const club = await startClub({
    ...ELO_DEFAULTS,
    relay,
    pubkey: CLUB.pubkey,
    signer: { getPublicKey: () => CLUB.pubkey, signEvent: (template) => sign(CLUB, template) },
    rules: rules.map(({ id }) => ({ id, relays: [] })),
    logger: (_level, message, fields) => lines.push(`${message}: ${fields?.cause ?? ''}`),
    ...options,
  });
  onTestFinished(club.close);
  return { ...club, said: () => lines.join('\n') };
}

export async function checkClub(relay: string, ...args: string[]) {
  const { code, stdout, stderr } = await rulekeep([
    'club',
    '--check',
    '--json',
    '--relay',
    relay,
    '--club',
    CLUB.pubkey,
    ...args,
  ]);
  return { ...JSON.parse(stdout.trim().split('\n').at(-1) || '{}'), code, text: stdout + stderr };
}

export function entryOf(
  name: string,
  timingRelay: string,
  { seconds = 60, createdAt = now(), tags = [] as string[][] } = {},
) {
  const terms = {
    game: 'tictactoe',
    rules: exampleRules.id,
    timingRelay,
    matchmaker: CLUB.pubkey,
    createdAt,
  };
  const draft = draftOpenChallenge({
    ...terms,
    timeControl: [[seconds, null, null]],
    acceptUntil: createdAt + 600,
  });
  return mine(account(name), { ...draft, tags: [...draft.tags, ...tags] }, 0);
}

/** A timing relay that signs no receipts, with finished games of two players from an hour ago. */
export async function foreignRelay(games: number) {
  const limitation = { created_at_lower_limit: 1, created_at_upper_limit: 5, max_events_per_minute: 6000 };
  const relay = await mockRelay({ events: [exampleRules], hints: true, limitation });
  relay.blobs.set(sha256(exampleModule), exampleModule);
  let start = now() - 3600;
  const play = (options: GameOptions = {}) => {
    start += 20;
    const game = exampleGame({ timingRelay: relay.url, timingKey: undefined, start, bits: 0, ...options });
    relay.events.push(...game.events);
    return game;
  };
  const hangUp = () => {
    for (const socket of relay.sockets.clients) socket.terminate();
  };
  return {
    relay,
    play,
    hangUp,
    games: Array.from({ length: games }, () => play()),
    ratings: () => relay.ofKind(3426),
  };
}
