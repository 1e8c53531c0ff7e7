import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { neventEncode } from 'nostr-tools/nip19';
import { describe, expect, it, vi } from 'vitest';
import { connectRelay } from '../../../client/network/connect.js';
import { writeCachedEvent, writeCachedModule } from '../../../client/rules/cache.js';
import { EXAMPLE_GAME, EXAMPLE_VERDICT, readExampleModule } from '../../../client/rules/example-game.js';
import { replay } from '../../../games/replay/replay.js';
import { publish } from '../../../publisher/publish/publish.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { hidingUnnamedKinds, untilLogin } from '../../client/network/habits.js';
import { rulekeep } from '../../support/command.js';
import { account, ruleSystem, ruleSystemTags, sha256, sign } from '../../support/events.js';
import { addTags, type GameOptions, signedGame, verdictOf } from '../../support/game.js';
import { type MockRelayBehaviour, mockRelay } from '../../support/mock-relay.js';
import { description, kernelModule, LOOP, RESPONSE_ADDRESS, readSankiModule } from '../../support/modules.js';
import { scratchDirectory } from '../../support/scratch.js';
import { testClock, testServer } from '../../support/server.js';

const exampleModule = await readExampleModule();
const publisher = account('publisher');
const rulesFor = (module: Uint8Array, game = EXAMPLE_GAME) =>
  ruleSystem(publisher, { tags: ruleSystemTags(sha256(module), game), created_at: 1 });
const rules = rulesFor(exampleModule);
const lines = (events: NostrEvent[]) => events.map((event) => `${JSON.stringify(event)}\n`).join('');
const unavailable = (text: string) => ({ kind: 'unavailable', message: expect.stringContaining(text) });

const START = 1_700_000_000;

/** A relay like Sashité's, with a window and no receipts. It holds a game that it has timed, and its module. */
async function relayWithGame(options: GameOptions = {}, behaviour: MockRelayBehaviour = {}) {
  const relay = await mockRelay({ limitation: { created_at_lower_limit: 1 }, ...behaviour });
  const game = signedGame({
    rules: rules.id,
    timingRelay: `${relay.url}/`,
    bits: 0,
    start: START,
    ...options,
  });
  relay.events.push(rules, ...game.events);
  relay.blobs.set(sha256(exampleModule), exampleModule);
  return { relay, game, session: game.session.id };
}

async function exported(options: GameOptions = {}, module = exampleModule) {
  const [directory, cache] = [scratchDirectory(), scratchDirectory()];
  const event = rulesFor(module, options.game);
  const game = signedGame({ rules: event.id, bits: 0, ...options });
  const file = join(directory, 'events.jsonl');
  writeFileSync(file, lines(game.events));
  await writeCachedEvent(cache, event);
  await writeCachedModule(cache, module);
  return {
    game,
    file,
    cache,
    args: ['replay', game.session.id, '--file', file, '--cache', cache, '--on-trust'],
  };
}

describe('rulekeep replay', () => {
  it('agrees with no win on time of a player who had resigned', async () => {
    const verdict = verdictOf('resignation', 100);
    const { game, file, args } = await exported({ moves: ['b2', 'b1'], verdict, start: START });
    const later = [
      game.conclude('first', verdict, START + 10),
      game.conclude('second', verdictOf('timeout', 0), START + 500),
    ];
    writeFileSync(file, lines([...game.events, ...later]));
    const { code, stdout } = await rulekeep(args);
    expect([code, stdout.match(/(?<=^Conclusion +)\w[^:]*/gm)]).toEqual([
      0,
      ['agrees (canonical)', 'agrees', 'too late'],
    ]);
  });

  it('confirms a game that was played on a server, then again without the server', async () => {
    const time = testClock(Math.floor(Date.now() / 1000));
    const server = await testServer({ clock: time.clock });
    const published = await publish({
      module: exampleModule,
      relays: [server.relayUrl],
      key: publisher.secretKey,
      bits: 10,
    });
    const game = signedGame({ rules: published.id, timingRelay: server.relayUrl, start: time.seconds });
    const client = await connectRelay(server.relayUrl);
    for (const event of game.events) {
      time.seconds = event.created_at;
      expect(await client.publish(event)).toMatchObject({ accepted: true });
    }
    client.close();
    time.seconds += 3;

    const cache = scratchDirectory();
    const online = await rulekeep(['replay', game.session.id, '--relay', server.httpUrl, '--cache', cache]);
    expect(online).toMatchObject({ code: 0, stderr: '' });
    expect(online.stdout).toContain(`${server.relayUrl} (the timing relay)`);
    expect(online.stdout).toMatch(
      / 3\. first +\+5 s {2}c3\n\nOutcome +Confirmed: .*\nVerdict +line, first 100, second 0\nConclusion +agrees/,
    );
    expect(online.stdout).not.toMatch(/on trust|bits of work/);

    await server.close();
    const args = ['replay', game.session.id, '--file', '-', '--cache', cache, '--json'];
    const bare = await rulekeep(args.slice(0, -1), { input: lines(game.events) });
    expect(bare).toMatchObject({
      code: 3,
      stdout: expect.stringMatching(/Outcome +Unverified: .*Verdict +\(unverified\) line/s),
    });
    const offline = await rulekeep([...args, '--on-trust'], { input: lines(game.events.toReversed()) });
    expect(offline.code).toBe(0);
    expect(JSON.parse(offline.stdout)).toMatchObject({
      outcome: 'confirmed',
      verdict: EXAMPLE_VERDICT,
      ruleSystem: { id: published.id, digest: sha256(exampleModule), publisher: publisher.pubkey },
      source: { isTimingRelay: false },
      reason: expect.stringContaining('taken on trust'),
    });
  });

  it.each([[['nonce', '0', '0']], [['nonce', '0', '64']], [['nonce']]])(
    'gives the verdict, with a note, under a Rule System that verify fails for its work: %j',
    async (nonce) => {
      const unmined = sign(publisher, { ...rules, tags: [...rules.tags.slice(0, -1), nonce] });
      const { relay, session } = await relayWithGame({ rules: unmined.id });
      relay.events.push(unmined);
      const { code, stdout } = await rulekeep(['replay', session, '--relay', relay.url]);
      expect(code).toBe(0);
      expect(stdout).toMatch(/Verdict +line, first 100.*Note +the Rule System lacks the 10 bits of work/s);
      expect((await rulekeep(['verify', unmined.id, '--relay', relay.url])).code).toBe(1);
    },
  );

  it('exits 1 for a false conclusion', async () => {
    const { code, stdout } = await rulekeep((await exported({ verdict: verdictOf('line', 0) })).args);
    expect(code).toBe(1);
    expect(stdout).toMatch(/FALSE: .* claims line, first 0, .* gives line, first 100/);
  });

  it('shows a game under way, with what did not count', async () => {
    const { game, file, args } = await exported({ moves: ['b2', '\u2066b2'], verdict: null, start: 1000 });
    const forged = { ...(game.plies[0] as NostrEvent), sig: 'f'.repeat(128) };
    writeFileSync(file, lines([forged, ...game.events]));
    const { code, stdout } = await rulekeep(args);
    expect(code).toBe(0);
    for (const text of [
      'under way',
      '.../.x./...',
      'if first concludes now: timeout, first 100',
      '\\u2066b2',
    ]) {
      expect(stdout).toContain(text);
    }
    expect(stdout).toContain(`${forged.id} (kind 3423): the signature does not verify`);
  });

  it('exits 3 for a missing module', async () => {
    const { game, file } = await exported();
    writeFileSync(file, lines([rules, ...game.events]));
    const { code, stdout, stderr } = await rulekeep(['replay', game.session.id, '--file', file]);
    expect([code, stdout]).toEqual([3, '']);
    expect(stderr).toMatch(/^rulekeep: the module of the Rule System \w+ was not found.*\n$/);
  });

  it.each([
    ['it was stopped after 2000 ms', LOOP, '2'],
    ['it trapped in call', 'unreachable', '60'],
  ])('exits 3 for a module that passes verification, when %s', async (reason, fault, seconds) => {
    const module = kernelModule({
      response: description(),
      callBody: `(if (i32.gt_u (local.get 1) (i32.const 20)) (then ${fault})) i32.const ${RESPONSE_ADDRESS}`,
    });
    const { args } = await exported({ game: 'tiny', variant: 'plain', position: 'start' }, module);
    const finished = await rulekeep([...args, '--timeout', seconds]);
    expect(finished).toMatchObject({ code: 3, stdout: '', stderr: expect.stringContaining(reason) });
  });

  it('logs in to a relay that hides the kinds of a game from a filter of ids alone', async () => {
    const { session, relay } = await relayWithGame({}, untilLogin(hidingUnnamedKinds));
    expect(await replay({ session, relays: [relay.url] })).toMatchObject({ verdict: EXAMPLE_VERDICT });
  });

  it('exits 1 for a Rule System by another publisher', async () => {
    const finished = await rulekeep([...(await exported()).args, '--publisher', account().pubkey]);
    expect(finished).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('is unrecognised: signed by'),
    });
  });

  it.skipIf(!process.env.SANKI_WASM)('replays the real Sanki module to checkmate', async () => {
    const chess = {
      game: 'sanki',
      variant: 'chess',
      position: '-rnbqk^bn-r/+p+p+p+p+p+p+p+p/8/8/8/8/+P+P+P+P+P+P+P+P/-RNBQK^BN-R / W/w',
      moves: ['["f2","f3",null]', '["e7","e5",null]', '["g2","g4",null]', '["d8","h4",null]'],
      verdict: verdictOf('checkmate', 0),
    };
    const finished = await rulekeep((await exported(chess, readSankiModule())).args);
    expect(finished).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/Verdict +checkmate, first 0, second 100/),
    });
  });
});

describe('replay from relays', () => {
  it('reads the game from the timing relay alone, wherever that is listed', async () => {
    const { relay, game, session } = await relayWithGame();
    const backdated = game.ply({ seat: 'first', step: 1, move: 'a1', createdAt: START });
    const copy = await mockRelay({ events: [...relay.events, backdated] });
    copy.blobs.set(sha256(exampleModule), exampleModule);
    expect(await replay({ session, relays: [copy.url, relay.url] })).toMatchObject({
      outcome: 'confirmed',
      source: { location: relay.url, isTimingRelay: true },
    });
    const fromCopy = await replay({ session, relays: [copy.url] });
    expect(fromCopy).toMatchObject({
      outcome: 'unverified',
      falseClaims: [],
      source: { isTimingRelay: false },
    });
  });

  it('takes nothing on the word of a timing relay without a window, and says when it could not ask', async () => {
    const { relay, session } = await relayWithGame();
    const read = () => replay({ session, relays: [relay.url] });
    expect(await read()).toMatchObject({
      outcome: 'confirmed',
      reason: expect.stringContaining('outages are unknown'),
    });
    relay.limitation = {};
    expect(await read()).toMatchObject({
      outcome: 'unverified',
      reason: expect.stringContaining('announces no window'),
    });
    relay.limitation = { padding: 'x'.repeat(300_000) };
    expect(await read()).toMatchObject({
      outcome: 'unverified',
      reason: expect.stringContaining('could not be asked'),
    });
  });

  it('follows the hint of an nevent to a private address only when allowed', async () => {
    const { relay, session: id } = await relayWithGame();
    const session = neventEncode({ id, relays: [relay.url] });
    await expect(replay({ session })).rejects.toThrow(/not a public address.*--relay/);
    expect((await replay({ session, allowPrivate: true })).outcome).toBe('confirmed');
  });

  it('pages past a cap that the relay does not announce', async () => {
    const { relay, session } = await relayWithGame({}, { cap: 2 });
    expect((await replay({ session, relays: [relay.url] })).outcome).toBe('confirmed');
  });

  it('reads 2,000 plies of one second', async () => {
    const { relay, game, session } = await relayWithGame({}, { hints: true });
    const draft = { seat: 'first', step: 5, move: 'z9', createdAt: START } as const;
    for (let index = 0; index < 2000; index++) relay.events.push(game.ply(draft, addTags(['t', `${index}`])));
    const { outcome, unplayed } = await replay({ session, relays: [relay.url] });
    expect([outcome, unplayed.length]).toEqual(['confirmed', 2000]);
  });

  it('gives no verdict when the cap hides plies', async () => {
    const { relay, session } = await relayWithGame({ instant: true }, { cap: 2 });
    await expect(replay({ session, relays: [relay.url] })).rejects.toMatchObject(
      unavailable('the whole game'),
    );
  });

  it.each<[string, NonNullable<MockRelayBehaviour['intercept']>]>([
    ['refused the query', ([, id], reply) => reply('CLOSED', id, 'error: later')],
    ['refused the query', ([, id], reply) => reply('CLOSED', id, '')],
    [
      'unusable event',
      ([, id], reply) => reply('EVENT', id, { kind: 3423 }) && reply('EOSE', id, ['finish']),
    ],
    ['ws://127.0.0.1', (_frame, _reply, socket) => socket.terminate() ?? true],
  ])('gives no verdict when the answer for the plies fails: %s', async (text, fault) => {
    const { relay, session } = await relayWithGame();
    relay.intercept = (frame, ...rest) => frame[2]?.kinds?.includes(3423) && fault(frame, ...rest);
    await expect(replay({ session, relays: [relay.url] })).rejects.toMatchObject(unavailable(text));
  });

  it('says what is wrong with the id or the call', async () => {
    const { relay, session } = await relayWithGame();
    const relays = [relay.url];
    await expect(replay({ session: sha256('none'), relays })).rejects.toMatchObject(
      unavailable('does not hold'),
    );
    await expect(replay({ session: rules.id, relays })).rejects.toThrow('is of kind 3417');
    await expect(replay({ session })).rejects.toMatchObject({ kind: 'usage' });
    await expect(replay({ session, relays, signal: AbortSignal.abort('enough') })).rejects.toBe('enough');
  });
});

describe('replay from a file', () => {
  it('takes the Rule System from the file, and its module from the cache', async () => {
    const { game, file } = await exported();
    const cacheDirectory = scratchDirectory();
    await writeCachedModule(cacheDirectory, exampleModule);
    const other = signedGame({ bits: 0, start: 5 }).events;
    writeFileSync(file, `\ufeff${lines([...other, rules, ...game.events]).replaceAll('\n', '\r\n\r\n')}`);
    expect(await replay({ session: game.session.id, file, cacheDirectory, onTrust: true })).toMatchObject({
      outcome: 'confirmed',
      dropped: [],
    });
  });

  it('needs no temporary directory when there is no cache', async () => {
    const { game, file } = await exported();
    writeFileSync(file, lines([rules, ...game.events]));
    const relay = await mockRelay();
    relay.blobs.set(sha256(exampleModule), exampleModule);
    vi.stubEnv('TMPDIR', join(file, 'absent'));
    const replayed = replay({ session: game.session.id, file, relays: [relay.url], onTrust: true });
    expect((await replayed.finally(() => vi.unstubAllEnvs())).outcome).toBe('confirmed');
  });

  it("does not cache the file's Rule System while its module is missing", async () => {
    const { game, file } = await exported();
    writeFileSync(file, lines([rules, ...game.events]));
    const cacheDirectory = scratchDirectory();
    await expect(replay({ session: game.session.id, file, cacheDirectory })).rejects.toThrow('the module of');
    expect(readdirSync(cacheDirectory)).toEqual([]);
  });

  it('says where to get a Rule System that the file lacks', async () => {
    const { game, file } = await exported();
    await expect(replay({ session: game.session.id, file })).rejects.toMatchObject(
      unavailable(`the Rule System ${rules.id} was not found; name a --relay or a --cache`),
    );
  });

  it('gives no verdict from a file that is cut short', async () => {
    const { game, file, cache } = await exported();
    writeFileSync(file, lines(game.events).slice(0, -40));
    await expect(replay({ session: game.session.id, file, cacheDirectory: cache })).rejects.toMatchObject(
      unavailable('events.jsonl, line 8'),
    );
  });
});
