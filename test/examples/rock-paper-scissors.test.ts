import { keySigner } from 'rulekeep/client';
import { createRound, seal } from 'rulekeep/play';
import { beforeAll, describe, expect, it } from 'vitest';
import {
  follow,
  HANDS,
  type Hand,
  honestPlayer,
  invite,
  type Phase,
  stepTags,
} from '../../examples/rock-paper-scissors/game.js';
import { type Content, draft, STEP } from '../../examples/support/events.js';
import { PROJECT_ROOT, startProgram } from '../support/command.js';
import { type Account, account } from '../support/events.js';
import { devCommand, startExample, useDev } from './support.js';

// Set before the relay starts, so that it and the clients share a clock that a test can move.
const realNow = Date.now;
let skippedMs = 0;
// No spy, which would record each of the relay's calls.
beforeAll(() => {
  Date.now = () => realNow() + skippedMs;
  return () => {
    Date.now = realNow;
  };
});

const dev = useDev();
const alice = account('alice');
const mallory = account('mallory');
const anHourLater = () => Date.now() + 3_600_000;

/** A game whose first round the test publishes itself. Alice has sealed rock. */
async function newGame() {
  const id = await invite(dev.relay, keySigner(alice.secretKey), mallory.pubkey);
  const round = createRound({ game: id, seats: [alice.pubkey, mallory.pubkey], choices: HANDS });
  const send = (author: Account, phase: Phase, content: object) =>
    dev.relay.publish(draft(STEP, stepTags(phase, round), content as Content), keySigner(author.secretKey));
  const sealed = (author: Account, hand: Hand) => seal(round, author.pubkey, hand);
  const rock = sealed(alice, 'rock');
  await send(alice, 'seal', { commitment: rock.commitment });
  const judge = () => follow(dev.relay, id, { clock: anHourLater });
  return { id, round, send, sealed, rock, judge };
}

const lostBy = (reason: string) => ({
  rounds: [],
  forfeits: [{ seat: mallory.pubkey, reason }],
  winner: alice.pubkey,
});

describe('the rock-paper-scissors command', () => {
  const story = (stdout: string) => stdout.replace(/^Relay: .*\n\n/, '').replace(/, game \w{64}/g, '');
  const STORY = `Alice against Bob
  round 1: Alice rock, Bob paper
  round 2: Alice rock, Bob rock
  round 3: Alice paper, Bob scissors
  Bob wins

Alice against Mallory
  round 1: Alice scissors, Mallory rock
  round 2: Mallory forfeits (wrong-reveal)
  Alice wins
`;

  it('plays a fair game and catches a cheater, against rulekeep dev', async () => {
    const { relayUrl } = await devCommand('--session-kinds', '4100,4101');
    const { code, stdout } = await startExample('rock-paper-scissors/main.ts', '--relay', relayUrl).finished;
    expect([code, story(stdout)]).toEqual([0, STORY]);
  });

  it('starts its own relay when given none', async () => {
    // From its source, as a reader runs it.
    const args = ['--import', 'tsx', 'examples/rock-paper-scissors/main.ts'];
    const { code, stdout } = await startProgram(process.execPath, args, { cwd: PROJECT_ROOT }).finished;
    expect([code, story(stdout)]).toEqual([0, STORY]);
  });

  it('refuses a relay that does not time and keep its kinds', async () => {
    const { relayUrl } = await devCommand();
    expect(await startExample('rock-paper-scissors/main.ts', '--relay', relayUrl).finished).toMatchObject({
      code: 3,
      stderr: expect.stringContaining('start it with --session-kinds 4100,4101'),
    });
  });
});

describe('a spectator', () => {
  it('sees the result that both players saw', async () => {
    const id = await invite(dev.relay, keySigner(alice.secretKey), mallory.pubkey);
    const results = await Promise.all([
      follow(dev.relay, id, { player: honestPlayer(dev.relay, keySigner(alice.secretKey), () => 'rock') }),
      follow(dev.relay, id, {
        player: honestPlayer(dev.relay, keySigner(mallory.secretKey), (round) => HANDS[round]),
      }),
    ]);
    const draw = { rounds: HANDS.map((hand) => ['rock', hand]), forfeits: [], winner: undefined };
    expect([...results, await follow(dev.relay, id, { clock: anHourLater })]).toEqual([draw, draw, draw]);
  });

  it('names who withholds a reveal, even after asking to delete the seal', async () => {
    const { send, sealed, rock, judge } = await newGame();
    const sealEvent = await send(mallory, 'seal', { commitment: sealed(mallory, 'scissors').commitment });
    await send(alice, 'reveal', rock.secret);
    await dev.relay.publish({ kind: 5, tags: [['e', sealEvent.id]] }, keySigner(mallory.secretKey));
    expect(await judge()).toEqual(lostBy('missing-reveal'));
  });

  it('does not count a right reveal that comes after the deadline', async () => {
    const { send, sealed, rock, judge } = await newGame();
    const paper = sealed(mallory, 'paper');
    await send(mallory, 'seal', { commitment: paper.commitment });
    await send(alice, 'reveal', rock.secret);
    skippedMs += 31_000;
    await send(mallory, 'reveal', paper.secret);
    expect(await judge()).toEqual(lostBy('missing-reveal'));
  });

  it("names who copies the opponent's seal and reveal", async () => {
    const { send, rock, judge } = await newGame();
    await send(mallory, 'seal', { commitment: rock.commitment });
    await send(alice, 'reveal', rock.secret);
    await send(mallory, 'reveal', rock.secret);
    expect(await judge()).toEqual(lostBy('wrong-reveal'));
  });

  it('names who seals again after seeing the other hand', async () => {
    const { send, sealed, rock, judge } = await newGame();
    await send(mallory, 'seal', { commitment: sealed(mallory, 'scissors').commitment });
    await send(alice, 'reveal', rock.secret);
    const paper = sealed(mallory, 'paper');
    await send(mallory, 'seal', { commitment: paper.commitment });
    await send(mallory, 'reveal', paper.secret);
    expect(await judge()).toEqual(lostBy('two-seals'));
  });

  it('names who reveals twice, or seals nonsense', async () => {
    const twice = await newGame();
    const paper = twice.sealed(mallory, 'paper');
    await twice.send(mallory, 'seal', { commitment: paper.commitment });
    await twice.send(alice, 'reveal', twice.rock.secret);
    await twice.send(mallory, 'reveal', { choice: 'rock' });
    await twice.send(mallory, 'reveal', paper.secret);
    expect(await twice.judge()).toEqual(lostBy('two-reveals'));

    const nonsense = await newGame();
    await nonsense.send(mallory, 'seal', { commitment: ['rock'] });
    expect(await nonsense.judge()).toEqual(lostBy('malformed-seal'));
  });

  it('ignores a stranger, and names who walks away after a lost round', async () => {
    const { round, send, sealed, rock, judge } = await newGame();
    const scissors = sealed(mallory, 'scissors');
    const stranger = account();
    await send(stranger, 'seal', { commitment: sealed(alice, 'paper').commitment });
    await send(mallory, 'seal', { commitment: scissors.commitment });
    await send(stranger, 'reveal', { ...rock.secret, choice: 'paper' });
    await send(alice, 'reveal', rock.secret);
    await send(mallory, 'reveal', scissors.secret);
    await honestPlayer(dev.relay, keySigner(alice.secretKey), () => 'rock')('seal', { ...round, number: 1 });
    expect(await judge()).toEqual({ ...lostBy('missing-seal'), rounds: [['rock', 'scissors']] });
  });

  it('holds nothing against a key that was invited and never joined', async () => {
    expect(await (await newGame()).judge()).toEqual({ rounds: [], forfeits: [], winner: undefined });
  });
});
