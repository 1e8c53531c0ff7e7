// `club --check` beside `replay --all`, on one relay. CLUB_GAMES sets the number of games.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { readExampleModule } from '../../client/rules/example-game.js';
import { draftRating, eloAfter } from '../../shared/club/rating.js';
import { type NostrEvent, tagValue } from '../../shared/nostr/event.js';
import { readPlayers, readTerms, readVariants } from '../../shared/session/tags.js';
import { wholeNumber } from '../../shared/whole-number.js';
import { closing, openStores } from '../../storage/stores.js';
import { account, sha256, sign } from '../../test/support/events.js';
import type { signedGame } from '../../test/support/game.js';
import { launch, listening } from '../../test/support/program.js';
import type { Build } from '../speed/relays.js';
import type { Bench, Row, Series } from '../speed/rounds.js';
import { cached, progress } from '../speed/work.js';
import { type Cost, costOf, fillWithGames, replayAll, SMALL_HEAP } from './rows.js';

const CLUB = account('club');
/** A club rates only games that name its relay, so the port is a part of the stored games. */
const PORT = 17_426;
const RELAY = `ws://127.0.0.1:${PORT}`;
const ROUNDS = 2;

/** The same two players meet in every game, and the first wins. */
function rater(): (game: ReturnType<typeof signedGame>) => NostrEvent[] {
  let last: NostrEvent[] = [];
  let number = 0;
  return ({ session, conclusions }) => {
    const [players, { rules, game }] = [readPlayers(session), readTerms(session)];
    const [one, other] = [0, 1].map((seat) =>
      Number((last[seat] && tagValue(last[seat], 'elo_post')) ?? 1500),
    ) as [number, number];
    const terms = {
      session: session.id,
      conclusion: conclusions[0]?.id ?? '',
      rules,
      game,
      number: ++number,
      kFactor: 32,
    };
    const variants = Object.values(readVariants(session, players));
    last = [
      {
        player: players.first,
        opponent: players.second,
        score: 1,
        before: one,
        after: eloAfter(one, other, 1, 32),
      },
      {
        player: players.second,
        opponent: players.first,
        score: 0,
        before: other,
        after: eloAfter(other, one, 0, 32),
      },
    ].map((side, seat) =>
      sign(
        CLUB,
        draftRating({ ...terms, ...side, variants, previous: last[seat]?.id }, session.created_at + 50),
      ),
    );
    return last;
  };
}

function check(build: Build, games: number): Promise<Cost> {
  const args = ['club', '--check', '--json', `--relay=${RELAY}`, `--club=${CLUB.pubkey}`];
  return costOf(build, games, args, (line) => JSON.parse(line).verified ?? 0);
}

/** On the module that SANKI_WASM names, or else on the example game. */
export async function clubRows({ work, build }: Bench): Promise<Row[]> {
  const { SANKI_WASM, CLUB_GAMES } = process.env;
  const module = SANKI_WASM ? readFileSync(SANKI_WASM) : await readExampleModule();
  const games = CLUB_GAMES ? wholeNumber(4)(CLUB_GAMES) : 10 * work.scale.games;
  const serving = async <T>(count: number, measure: () => Promise<T>): Promise<T> => {
    const data = await cached(
      join(work.directory, `rated-games-${sha256(module).slice(0, 8)}-${count}`),
      async (data) =>
        closing(await openStores({ data }), (stores) =>
          fillWithGames(stores, module, count, { timingRelay: RELAY, eventsFor: rater() }),
        ),
    );
    const server = launch(process.execPath, [...build.start, 'serve', `--port=${PORT}`, `--data=${data}`]);
    try {
      await listening(server);
      // The relay signs a receipt for each game when it is first asked, which neither side should pay for.
      await replayAll(build, count, [`--relay=${RELAY}`]);
      return await measure();
    } finally {
      await server.stop();
    }
  };
  const series = (name: string, ...values: number[]): Series => ({ name, values });
  const [ours, reference] = [series(build.name), series('replay --all')];
  const cramped = { ...build, start: [...SMALL_HEAP, ...build.start] };
  const whole = await serving(games, async () => {
    for (let round = 1; round <= ROUNDS; round++) {
      progress(`club: round ${round} of ${ROUNDS}`);
      reference.values.push((await replayAll(build, games, [`--relay=${RELAY}`])).rate);
      ours.values.push((await check(build, games)).rate);
    }
    return check(cramped, games);
  });
  const fewer = Math.floor(games / 4);
  const quarter = await serving(fewer, () => check(cramped, fewer));
  const title = `${games.toLocaleString('en')} rated games of ${SANKI_WASM ? 'Sanki' : 'tic-tac-toe'} checked`;
  return [
    { work: title, unit: '/s', ours, reference, target: { atLeast: 0.7 } },
    {
      work: `${title}, peak memory with a small heap`,
      unit: 'MiB',
      ours: series(build.name, whole.peakMib),
      reference: series('a quarter of them', quarter.peakMib),
      target: { atMost: 1.25 },
    },
  ];
}
