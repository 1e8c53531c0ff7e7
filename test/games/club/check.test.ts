import { npubEncode } from 'nostr-tools/nip19';
import { expect, it } from 'vitest';
import { type ClubRating, draftRating } from '../../../shared/club/rating.js';
import { expectMembers } from '../../released/surface/members.js';
import { exampleRules } from '../../server/pages/bundle/support.js';
import { rulekeep } from '../../support/command.js';
import { now, sha256, sign } from '../../support/events.js';
import { PLAYERS, verdictOf } from '../../support/game.js';
import { CLUB, checkClub, foreignRelay } from './support.js';

const [WINNER, LOSER] = [PLAYERS.first.pubkey, PLAYERS.second.pubkey];
/** Worked out by hand, for two wins of the same player. */
const SIDES = [
  { number: 1, player: WINNER, opponent: LOSER, score: 1, before: 1500, after: 1516 },
  { number: 1, player: LOSER, opponent: WINNER, score: 0, before: 1500, after: 1484 },
  { number: 2, player: WINNER, opponent: LOSER, score: 1, before: 1516, after: 1530.53 },
  { number: 2, player: LOSER, opponent: WINNER, score: 0, before: 1484, after: 1469.47 },
];

type Change = Partial<ClubRating> & { at?: number };

/** `change` gets the place of a rating among the four, and the games. */
async function authority(change: (place: number, games) => Change | false = () => false) {
  const venue = await foreignRelay(2);
  for (const [place, side] of SIDES.entries()) {
    const { session, conclusions } = venue.games[side.number - 1];
    const rating = {
      ...side,
      session: session.id,
      conclusion: conclusions[0].id,
      rules: exampleRules.id,
      game: 'tictactoe',
      variants: ['classic', 'classic'],
      kFactor: 32,
      previous: venue.ratings()[place - 2]?.id,
      at: 1000 + side.number,
      ...change(place, venue.games),
    };
    venue.relay.events.push(sign(CLUB, draftRating(rating, rating.at)));
  }
  return venue;
}

it('verifies a sound authority by its npub, past forgeries and a small cap', async () => {
  const { relay, ratings, play } = await authority();
  relay.events.push({ ...sign(CLUB, { ...ratings()[3], created_at: 2000 }), sig: ratings()[0].sig });
  relay.cap = 7;
  play({ verdict: null });
  play({ start: now() - 15 });
  const { code, stdout } = await rulekeep([
    'club',
    '--check',
    '--relay',
    relay.url,
    '--key',
    npubEncode(CLUB.pubkey),
  ]);
  expect(stdout).toMatch(/2 players[\s\S]*verified +2 [\s\S]*unconfirmed +1 [\s\S]*recent +1 /);
  expect(code).toBe(0);
});

it.each<[string, Parameters<typeof authority>[0]]>([
  ['the arithmetic gives 1530.53', (place) => place === 2 && { after: 1531 }],
  ['does not name', (place) => place === 2 && { previous: sha256('another') }],
  [
    'does not start from its previous one',
    (place) => place > 1 && { before: 1500, after: place === 2 ? 1516 : 1484 },
  ],
  ['is not stamped later', () => ({ at: 1000 })],
  ['which the relay lacks', (place) => place === 0 && { previous: sha256('another') }],
  ['--k-factor is 32', (place) => place === 3 && { kFactor: 16 }],
  ['misstates its score', (place) => place > 1 && { score: 0.5, after: place === 2 ? 1514.53 : 1485.47 }],
  ['misstates its conclusion', (place) => place > 1 && { conclusion: sha256('another') }],
  ['rated twice', (place, [{ session }]) => place > 1 && { session: session.id }],
  ['a second Rule System named tictactoe', (place) => place < 2 && { rules: sha256('another') }],
])('fails an authority with "%s"', async (text, change) => {
  const { relay } = await authority(change);
  expect(await checkClub(relay.url)).toMatchObject({ code: 1, text: expect.stringContaining(text) });
});

it('fails a game that is not rated, or is rated on a false claim, and cannot check one of which the relay has lost a part', async () => {
  const { relay, games, play } = await authority();
  const whole = [...relay.events];
  play();
  const answer = await checkClub(relay.url);
  expectMembers('club --check', answer);
  expect(answer).toMatchObject({ code: 1, verified: 2, missing: 1 });
  relay.events = whole.filter((event) => event !== games[0].conclusions[0]);
  relay.events.push(games[0].conclude('second', verdictOf('line', 0), games[0].conclusions[0].created_at));
  expect(await checkClub(relay.url)).toMatchObject({ code: 1, verified: 1, wrong: 1 });
  for (const lost of [games[0].challenge, games[0].session, games[0].conclusions[0]]) {
    relay.events = whole.filter((event) => event !== lost);
    expect(await checkClub(relay.url)).toMatchObject({ code: 3, verified: 1, unchecked: 1 });
  }
});

it('takes hex in --key for a secret, and passes no key that has rated nothing', async () => {
  const { relay } = await foreignRelay(0);
  const [secret, frames] = [Buffer.from(CLUB.secretKey).toString('hex'), [] as unknown[]];
  relay.intercept = (frame) => void frames.push(frame);
  const { code, stderr } = await rulekeep(['club', '--check', '--relay', relay.url, '--key', secret]);
  expect([code, stderr]).toEqual([3, expect.stringContaining(`no rating by ${npubEncode(CLUB.pubkey)}`)]);
  expect(JSON.stringify(frames)).not.toContain(secret);
});
