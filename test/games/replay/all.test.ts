import { Readable } from 'node:stream';
import { describe, expect, it, onTestFinished } from 'vitest';
import { Runners } from '../../../client/rules/run/runners.js';
import { processSandbox } from '../../../client/rules/run/sandbox.js';
import { type GameReport, replayAll } from '../../../games/replay/all.js';
import { withGamesOn } from '../../../games/replay/games.js';
import { replay } from '../../../games/replay/replay.js';
import { loadSignatureCheck } from '../../../games/replay/sources.js';
import { NO_QUOTA } from '../../../relay/store/event-log.js';
import { closing, openStores } from '../../../storage/stores.js';
import {
  exampleGame,
  exampleModule,
  exampleRules,
  receiptFor,
  rulesFor,
  TIMER,
} from '../../server/pages/bundle/support.js';
import { rulekeep } from '../../support/command.js';
import { account, sha256, sign } from '../../support/events.js';
import { GAME_START, PLAYERS, verdictOf } from '../../support/game.js';
import { mockRelay } from '../../support/mock-relay.js';
import { kernelModule, LOOP, REQUEST_ADDRESS, RESPONSE_ADDRESS } from '../../support/modules.js';
import { scratchDirectory } from '../../support/scratch.js';

/** It passes verification, whose requests are short, and fails at the first question about a game. */
const failingModule = (how: string) =>
  kernelModule({
    callBody: `(if (i32.gt_u (local.get 1) (i32.const 100)) (then ${how})) i32.const ${RESPONSE_ADDRESS}`,
  });
const [trapping, looping] = [failingModule('unreachable'), failingModule(LOOP)];
const modules = [exampleModule, trapping, looping];
const otherRules = [trapping, looping, kernelModule()].map((module) => rulesFor(module, 'tiny'));

const confirmed = [0, 1, 2, 3, 4].map((index) => exampleGame({ start: GAME_START + 10 * index }));
const disputed = exampleGame({ start: GAME_START + 1, verdict: verdictOf('line', 0) });
const unfinished = exampleGame({ start: GAME_START + 2, moves: ['b2'], verdict: null });
const uncheckable = otherRules.map(({ id }, index) =>
  exampleGame({
    rules: id,
    game: 'tiny',
    variant: 'plain',
    position: 'start',
    start: GAME_START + 15 * index,
  }),
);
const junk = sign(account('stranger'), { kind: 3422, tags: [] });
const events = [
  exampleRules,
  ...otherRules,
  junk,
  ...[...confirmed, disputed, unfinished, ...uncheckable].flatMap((game) => game.events),
];

async function relayWith(held, behaviour = {}) {
  const relay = await mockRelay({ events: held, hints: true, ...behaviour });
  for (const module of modules) relay.blobs.set(sha256(module), module);
  return relay;
}

async function reportsOn(url: string) {
  const reports = new Map<string, GameReport>();
  const onGame = async (report) => void reports.set(report.id, report);
  const options = { relays: [url], checkSignature: await loadSignatureCheck(), onGame, onTrust: true };
  const failure = await withGamesOn(url, {}, (games) => replayAll(games, options)).catch((error) => error);
  return { reports, failure };
}

describe('rulekeep replay --all', () => {
  it("gives a line for each of a relay's games, as one replay would, past bad modules and junk", async () => {
    const relay = await relayWith(events);
    const { code, stdout } = await rulekeep(
      ['replay', '--all', '--relay', relay.url, '--json', '--timeout', '2', '--on-trust'],
      { env: { RULEKEEP_DATA: '/nowhere' } },
    );
    expect(code).toBe(1);
    const lines = stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    const reportOf = ({ session }) => lines.find(({ id }) => id === session.id);
    expect(lines).toHaveLength(11);
    expect(
      [...confirmed, disputed, unfinished, { session: junk }].map((game) => reportOf(game).status),
    ).toEqual([...confirmed.map(() => 'confirmed'), 'disputed', 'unfinished', 'non-conforming']);
    expect(uncheckable.map(reportOf)).toMatchObject(
      ['trapped', 'stopped after', 'not found'].map((text) => ({
        status: 'uncheckable',
        reason: expect.stringContaining(text),
      })),
    );
    expect(reportOf(disputed).replay).toEqual(
      await replay({ session: disputed.session.id, relays: [relay.url], onTrust: true }),
    );
  });

  it('ends with a table for a store, and exits 3 only while a game cannot be checked', async () => {
    const data = scratchDirectory();
    const keep = async (more) =>
      closing(await openStores({ data }), async ({ log, blobs }) => {
        await blobs.put(Readable.from([exampleModule]));
        await log.append(
          more.map((event) => ({ event, json: JSON.stringify(event) })),
          NO_QUOTA,
        );
      });
    await keep([junk, ...confirmed[0].events, ...unfinished.events]);
    const lacking = await rulekeep(['replay', '--all', '--data', data]);
    expect(lacking.code).toBe(3);
    expect(lacking.stdout).toContain(`uncheckable     ${unfinished.session.id}  the Rule System`);

    await keep([exampleRules]);
    const unsigned = await rulekeep(['replay', '--all', '--data', data]);
    expect(unsigned.code).toBe(3);
    expect(unsigned.stdout).toContain(`unverified      ${confirmed[0].session.id}  nobody vouches`);
    const { code, stdout } = await rulekeep(['replay', '--all', '--on-trust'], {
      env: { RULEKEEP_DATA: data },
    });
    expect(code).toBe(0);
    expect(stdout).toMatch(
      /Replayed 3 sessions.*Confirmed +1 .*Disputed +0 .*Unfinished +1 .*Uncheckable +0 .*Non-conforming +1 /s,
    );
    expect(stdout).toContain('are taken on trust');
  });

  it('heeds --witness in each game', async () => {
    const [vouched, bare] = confirmed;
    const relay = await relayWith([exampleRules, ...vouched.events, receiptFor(vouched), ...bare.events]);
    const { code, stdout } = await rulekeep([
      'replay',
      '--all',
      '--relay',
      relay.url,
      '--witness',
      TIMER.pubkey,
    ]);
    expect(code).toBe(3);
    expect(stdout).toContain(`unverified      ${bare.session.id}  nobody vouches`);
    expect(stdout).toMatch(/Confirmed +1 /);
    expect(stdout).not.toContain('on trust');
  });

  it.each([
    [['--all'], 'takes one --relay, or a store'],
    [['--all', '--file', 'game.html'], 'neither a session nor --file'],
    [[junk.id, '--data', 'data'], '--data goes with --all'],
  ])('refuses %j', async (args, text) => {
    expect(await rulekeep(['replay', ...args])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(text),
    });
  });

  it('refuses a time in milliseconds, and prints no table then', async () => {
    const { url } = await relayWith([]);
    expect(await rulekeep(['replay', '--all', '--relay', url, '--at', '1800000000000'])).toMatchObject({
      code: 2,
      stdout: '',
      stderr: expect.stringContaining('not milliseconds'),
    });
  });

  it('calls a damaged game uncheckable, and says when the relay may hold more games', async () => {
    const [damaged, sound] = confirmed;
    const relay = await relayWith([exampleRules, ...damaged.events, ...sound.events], {
      serve: (event) => [event === damaged.plies[4] ? { ...event, sig: damaged.plies[0].sig } : event],
      intercept: ([type, id, filter], reply) =>
        type === 'REQ' &&
        filter.kinds?.[0] === 3422 &&
        !filter.authors &&
        (filter.until === undefined
          ? reply('EVENT', id, sound.session) &&
            reply('EVENT', id, damaged.session) &&
            reply('EOSE', id, ['more'])
          : reply('CLOSED', id, 'error: enough')),
    });
    const { reports, failure } = await reportsOn(relay.url);
    expect(reports.get(damaged.session.id)).toMatchObject({ reason: expect.stringContaining('damaged') });
    expect(reports.get(sound.session.id)?.status).toBe('confirmed');
    expect(failure).toMatchObject({ kind: 'unavailable' });
  });

  it('asks once for the rivals and receipts of many games, and still gives each game its own', async () => {
    const [cut, superseded, vouched] = confirmed;
    const rival = sign(PLAYERS.second, {
      ...superseded.session,
      created_at: superseded.session.created_at + 1,
    });
    const held = confirmed.flatMap((game) => game.events).filter((event) => event !== cut.plies[4]);
    const asked = [];
    const relay = await relayWith([exampleRules, ...held, rival, receiptFor(cut), receiptFor(vouched)], {
      intercept: ([type, , filter]) => void (type === 'REQ' && filter['#e'] && asked.push(filter.kinds[0])),
    });
    const { reports } = await reportsOn(relay.url);
    expect(asked.filter((kind) => kind !== 3423).sort()).toEqual([3422, 7425]);
    expect(reports.get(rival.id)).toMatchObject({ reason: expect.stringContaining(superseded.session.id) });
    const matches = ({ session }) =>
      reports.get(session.id).replay.vouching.receipts.map((one) => one.matches);
    expect([cut, superseded, vouched].map(matches)).toEqual([[false], [], [true]]);
  });

  it('goes on with the other games when one always ends the connection', async () => {
    const [fatal, ...others] = confirmed;
    const relay = await relayWith([exampleRules, ...confirmed.flatMap((game) => game.events)], {
      intercept: ([, , filter], _, socket) =>
        filter?.ids?.includes(fatal.challenge.id) === true && (socket.terminate() ?? true),
    });
    const { reports } = await reportsOn(relay.url);
    expect([fatal, ...others].map(({ session }) => reports.get(session.id)?.status)).toEqual([
      'uncheckable',
      ...others.map(() => 'confirmed'),
    ]);
  });
});

describe('a kept sandbox', () => {
  /** It answers once. Then it traps, if either its global or its memory remembers that. */
  const bytes = kernelModule({
    fields: '(global $asked (mut i32) (i32.const 0))',
    callBody: `(if (i32.or (global.get $asked) (i32.load (i32.const ${100 * REQUEST_ADDRESS}))) (then unreachable))
      (global.set $asked (i32.const 1)) (i32.store (i32.const ${100 * REQUEST_ADDRESS}) (i32.const 1))
      i32.const ${RESPONSE_ADDRESS}`,
  });
  const module = { digest: sha256(bytes), bytes };

  function oneRunner() {
    const children = [];
    const spawn = (onReply) => children[children.push(processSandbox({}).spawn(onReply)) - 1];
    const runners = new Runners({ spawn }, 1);
    onTestFinished(() => runners.close());
    return { runners, children };
  }

  it('gives each job a module that has been asked nothing, in one process', async () => {
    const { runners, children } = oneRunner();
    await Promise.all(Array.from({ length: 30 }, () => runners.run(module, (host) => host.describe())));
    expect(children).toHaveLength(1);
    const askTwice = (host) => host.describe().then(() => host.describe());
    await expect(runners.run(module, askTwice)).rejects.toThrow('trapped');
  });

  it('does not blame a job for the end of a process that others have used', async () => {
    const { runners, children } = oneRunner();
    await runners.run(module, (host) => host.describe());
    const job = (host) => {
      void children[0].terminate();
      return host.describe();
    };
    expect(await runners.run(module, job)).toMatchObject({ game: 'tiny' });
    expect(children).toHaveLength(2);
  });
});
