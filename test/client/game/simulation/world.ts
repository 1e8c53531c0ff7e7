// Plays one seeded game between two real clients under a clock that the test turns, and says what went wrong.

import { vi } from 'vitest';
import { Random } from '../../../../bench/survival/random.js';
import type { Game, GameView, TimeControl } from '../../../../client/game/api.js';
import { createClientOn } from '../../../../client/game/client.js';
import { readExampleModule } from '../../../../client/rules/example-game.js';
import { wasmCurve } from '../../../../relay/signatures/verifier.js';
import { RequestKind } from '../../../../shared/module/messages.js';
import { kernelResponder } from '../../../../shared/module/responder.js';
import { openHostIn, type Sandbox } from '../../../../shared/module/worker.js';
import { turnAfter } from '../../../../shared/session/drafts.js';
import { gatherSession } from '../../../../shared/session/events.js';
import { isSameVerdict } from '../../../../shared/session/referee.js';
import { replaySession } from '../../../../shared/session/replay.js';
import { sourceOver } from '../../../../shared/session/source.js';
import { account, ruleSystem, ruleSystemTags, sha256, sign } from '../../../support/events.js';
import { FAULTS, TrainNetwork } from './network.js';
import { ModelRelay } from './relay.js';

const CLOCKS: TimeControl[] = [[[25]], [[60, 2]], [[0, 15, 1]], [[10], [0, 20, 1]], [[180]]];
const CALM_MS = 10_000;
const MAX_GAME_MS = 1_500_000;

const module = await readExampleModule();
const rules = ruleSystem(account('publisher'), {
  created_at: 1,
  tags: ruleSystemTags(sha256(module), 'tictactoe'),
});
const cache = { readEvent: async () => rules, readModule: async () => module, write: async () => {} };

// One instance for all, in this thread, so that no answer takes any of the game's time.
const respond = kernelResponder();
await respond({ kind: RequestKind.load, bytes: module });
const sandbox: Sandbox = {
  spawn: (onReply) => ({
    postMessage: async (request) =>
      onReply(await (request.kind === RequestKind.load ? { text: '' } : respond(request))),
    terminate: () => {},
  }),
};

const sleep = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

function playerIn(relay: ModelRelay, random: Random, name: string) {
  const keys = account(name);
  const network = new TrainNetwork(relay, random.fork(), random.pick([10, 50, 150]), !random.oneIn(3));
  const signingMs = random.oneIn(6) ? random.pick([2000, 4000, 8000]) : 0;
  const player = {
    pubkey: keys.pubkey,
    network,
    signingMs,
    offMs: random.pick([0, 0, 700, -2500, 40_000, -3_600_000]),
    /** By the count of moves before it. */
    thoughtMs: new Map<number, number>(),
    views: [] as GameView[],
    errors: [] as unknown[],
    signer: {
      getPublicKey: () => keys.pubkey,
      signEvent: async (template) => {
        if (signingMs > 0) await sleep(signingMs);
        return sign(keys, template);
      },
    },
    join: () =>
      createClientOn(
        { ...network, sandbox, cache, curve: wasmCurve(), download: async () => module },
        {
          relay: 'wss://relay.example',
          signer: player.signer,
          clock: () => Date.now() + player.offMs,
          onError: (error) => player.errors.push(error),
        },
      ),
  };
  return player;
}

type Player = ReturnType<typeof playerIn>;

function winningMove({ moves, turn, legalMoves }: GameView) {
  const own = moves.filter(({ seat }) => seat === turn).map(({ move }) => move);
  const lines = [/a/, /b/, /c/, /1/, /2/, /3/, /a1|b2|c3/, /a3|b2|c1/];
  return legalMoves.find((move) =>
    lines.some((line) => [...own, move].filter((square) => line.test(square)).length === 3),
  );
}

/** Thinks, and now and then offers a draw, takes one, resigns at any moment, or lets the flag fall. */
function play(game: Game, player: Player, random: Random) {
  const quietly = (action: Promise<unknown>) =>
    action.catch((error) => error.kind === 'failed' && player.errors.push(error));
  game.watch((view) => player.views.push(view));
  // Whoever resigns just before the winning move may be overtaken by it.
  const givesUp = random.oneIn(3);
  const stop = game.watch((view) => {
    if (!givesUp || view.isMyTurn || !winningMove(view)) return;
    stop();
    void quietly(game.resign());
  });
  if (random.oneIn(6)) setTimeout(() => quietly(game.resign()), random.below(25_000));
  return game.play(async (view) => {
    const { legalMoves, moves, drawOfferedBy } = view;
    const ms = random.oneIn(40) ? 200_000 : random.pick([0, 0, 500, 2000, 4000]);
    player.thoughtMs.set(moves.length, ms);
    await sleep(ms);
    const move = winningMove(view) ?? random.pick(legalMoves);
    // So that it is still on its way when a claim is made.
    if (winningMove(view) && ms === 0) player.network.suffer('tunnel', 1200);
    if (drawOfferedBy && random.oneIn(2)) await quietly(game.conclude());
    else if (random.oneIn(6) && game.view.moves.length === moves.length)
      await quietly(game.move(move, { offerDraw: true }));
    return move;
  });
}

async function bringBadLuck(players: Player[], random: Random) {
  for (const gapMs = random.pick([12_000, 30_000, 60_000]); ; ) {
    await sleep(random.below(gapMs));
    const [player, ms] = [random.pick(players), random.pick([0, 0, 1500, 4000, 9000, 25_000])];
    if (random.oneIn(6)) player.offMs += random.pick([-86_400_000, -30_000, -3000, 3000, 30_000, 86_400_000]);
    // The relay restarts.
    else if (random.oneIn(5)) for (const { network } of players) network.suffer('reset', ms);
    else player.network.suffer(random.pick(FAULTS), ms);
  }
}

async function playGame(relay: ModelRelay, players: Player[], random: Random) {
  const clients = await Promise.all(players.map(({ join }) => join()));
  const [alice, bob] = clients;
  try {
    for (const [index, { signer }] of players.entries()) {
      // It would use up the rate if it could.
      const chatter = async () => {
        for (let count = 0; ; count++)
          await clients[index].connection
            .publish({ kind: 7, content: `${count}` }, signer)
            .catch(() => sleep(1000));
      };
      if (random.oneIn(5)) void chatter();
    }
    await sleep(random.below(70_000));
    const accepted = new Promise<Game>((resolve) =>
      bob.watchChallenges((challenge) => resolve(bob.accept(challenge))),
    );
    const terms = { rules: rules.id, opponent: bob.pubkey, timeControl: random.pick(CLOCKS) };
    const games = [alice.challenge({ ...terms, seat: random.pick(['first', 'second']) }), accepted];
    const played = Promise.all(
      games.map(async (game, index) => play(await game, players[index], random.fork())),
    );
    const founded = async () => {
      while (!relay.events.some(({ kind }) => kind === 3422)) await sleep(100);
      return bringBadLuck(players, random.fork());
    };
    await Promise.race([played, founded()]);
  } finally {
    await Promise.all(clients.map((client) => client.close()));
  }
}

export async function simulate(seed: string) {
  const random = new Random(seed);
  const isRulekeep = random.oneIn(2);
  const relay = new ModelRelay({
    isRulekeep,
    rate: isRulekeep ? random.pick([30, 120]) : 30,
    countsEverySend: random.oneIn(2),
  });
  const players = ['alice', 'bob'].map((name) => playerIn(relay, random, name));
  const faults: string[] = [];
  const chance = random.fork();
  vi.spyOn(Math, 'random').mockImplementation(() => chance.below(1000) / 1000);
  vi.useFakeTimers({
    now: 1_800_000_000_000 + random.below(1000),
    toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'Date', 'performance'],
  });
  try {
    let isOver = false;
    playGame(relay, players, random)
      .catch((error) => faults.push(`a call failed: ${error.message}`))
      .finally(() => (isOver = true));
    for (let ms = 0; !isOver && ms < MAX_GAME_MS; ms += 1000) await vi.advanceTimersByTimeAsync(1000);
    if (!isOver) faults.push('the game never ended');
  } finally {
    vi.useRealTimers();
    vi.mocked(Math.random).mockRestore();
  }

  const session = relay.events.find(({ kind }) => kind === 3422);
  if (!session) return { faults: [...faults, 'no game was founded'], ending: 'none', seen: [] };
  const events = await gatherSession(session.id, sourceOver(relay.events), () => true);
  const {
    verdict,
    decided,
    moves,
    conclusions,
    session: terms,
  } = await replaySession(await openHostIn(sandbox, module), events, 0);
  const views = players.flatMap((player) => player.views);
  faults.push(...players.flatMap(({ errors }) => errors.map((error) => `an error was reported: ${error}`)));
  const others = views.flatMap((view) =>
    view.verdict && !isSameVerdict(view.verdict, verdict) ? view.verdict : [],
  );
  // A win on the board shows at once, so the loser's resignation can still give it another name.
  const isRenamed = (shown) =>
    shown.status === 'line' && isSameVerdict({ ...shown, status: 'resignation' }, verdict);
  if (!others.every(isRenamed)) faults.push('a view showed another verdict');
  if (conclusions.some(({ agrees, overtaken }) => !agrees && !overtaken))
    faults.push('an honest claim is false');
  if (relay.rateRefusals > 0) faults.push('the rate was tripped');
  if (decided?.by === 'clock') {
    const loser = players.find(({ pubkey }) => pubkey === terms.players[turnAfter(moves.length).seat]);
    const calmMs = loser.network.longestCalmMs(1000 * (moves.at(-1)?.at ?? terms.start), 1000 * decided.at);
    // The player's own time is not the network's. A signer's first try may be lost to the fault.
    const ownMs = (loser.thoughtMs.get(moves.length) ?? 0) + 2 * loser.signingMs;
    if (calmMs >= CALM_MS + ownMs)
      faults.push(`a loss on time, with ${calmMs} ms of working network and ${ownMs} of its own`);
  }
  const seen = [
    ...views.map(({ connection }) => connection),
    ...others.map(() => 'renamed'),
    ...conclusions.filter((one) => one.overtaken).map(() => 'overtaken'),
  ];
  return { faults, ending: verdict?.status ?? 'none', seen };
}
