import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { schnorr } from '@noble/curves/secp256k1.js';
import { describe, expect, it } from 'vitest';
import { EXAMPLE_VERDICT } from '../../../../client/rules/example-game.js';
import { replay } from '../../../../games/replay/replay.js';
import { headerLine, readBundle } from '../../../../shared/session/bundle.js';
import { rulekeep } from '../../../support/command.js';
import { sha256, sign } from '../../../support/events.js';
import { GAME_START, PLAYERS, signedGame, variations, verdictOf } from '../../../support/game.js';
import { lyingModule } from '../../../support/modules.js';
import { scratchDirectory } from '../../../support/scratch.js';
import { testClock } from '../../../support/server.js';
import { catalogueServer, textOf } from '../support.js';
import {
  bundleOf,
  exampleGame,
  exampleModule,
  exampleRules,
  receiptFor,
  rulesFor,
  TIMER,
  timedGame,
} from './support.js';

const game = timedGame();
const lines = (events: object[]) => events.map((event) => `${JSON.stringify(event)}\n`).join('');

function saved(content: string | Uint8Array) {
  const path = join(scratchDirectory(), 'game.html');
  writeFileSync(path, content);
  return path;
}

describe('rulekeep bundle', () => {
  it('writes a small file that replays once its server has gone, with no id and no cache', async () => {
    const server = await catalogueServer();
    const played = exampleGame({ rules: (await server.publishExample()).id });
    await server.keep([...played.events, receiptFor(played)]);
    const out = join(scratchDirectory(), 'game.html');
    const made = await rulekeep([
      'bundle',
      played.session.id,
      '--relay',
      server.relayUrl,
      '--out',
      out,
      '--witness',
      TIMER.pubkey,
    ]);
    expect(made).toMatchObject({ code: 0, stderr: '' });
    expect(made.stdout).toMatch(/Verdict +line, first 100.*Wrote .*game\.html: [\d.]+ KiB, with 10 events/s);
    expect(readdirSync(dirname(out))).toEqual(['game.html']);
    expect(statSync(out).size).toBeLessThan(300_000);

    await server.close();
    const { code, stdout } = await rulekeep(['replay', '--file', '-', '--json', '--witness', TIMER.pubkey], {
      input: readFileSync(out, 'utf8'),
    });
    expect(code).toBe(0);
    expect(JSON.parse(stdout)).toMatchObject({ outcome: 'confirmed', verdict: EXAMPLE_VERDICT });
    expect(await replay({ file: out })).toMatchObject({
      outcome: 'unverified',
      vouching: { status: 'unknown-key' },
    });
  });

  it('writes a disputed game, but none that it cannot replay, and says why it cannot write', async () => {
    const out = join(scratchDirectory(), 'out.html');
    const bundle = (file: string, to = out) => rulekeep(['bundle', '--file', file, '--out', to]);
    expect((await bundle(saved(lines([exampleRules, ...game.events])))).code).toBe(3);
    expect(existsSync(out)).toBe(false);

    const bare = await bundleOf(game, [exampleRules, ...game.events]);
    expect(await bundle(bare)).toMatchObject({ code: 3, stderr: expect.stringContaining('unverified') });
    expect(existsSync(out)).toBe(false);
    expect((await rulekeep(['bundle', '--file', bare, '--out', out, '--on-trust'])).code).toBe(0);
    const unplayed = await bundleOf(timedGame({ moves: [], verdict: verdictOf('resignation', 100) }));
    expect(await bundle(unplayed)).toMatchObject({ code: 3, stdout: expect.stringContaining('Not started') });

    const disputed = await bundleOf(timedGame({ verdict: verdictOf('line', 0) }));
    expect(await bundle(disputed)).toMatchObject({ code: 0, stdout: expect.stringContaining('FALSE') });
    expect((await replay({ file: out })).outcome).toBe('disputed');
    expect(await bundle(disputed, dirname(out))).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('not a plain file'),
    });
  });
});

describe('the download of a game', () => {
  it('is a bundle to be saved, or says what the server lacks or withholds', async () => {
    const server = await catalogueServer();
    const played = timedGame({ rules: (await server.publishExample()).id });
    await server.keep([...played.events, receiptFor(played), ...game.events]);
    const path = `/games/${played.session.id}/game.html`;
    const { body, headers } = await server.get(path);
    expect(headers.get('content-disposition')).toMatch(/^attachment; filename="tictactoe-\w{12}\.html"$/);
    expect((await replay({ file: saved(body) })).outcome).toBe('confirmed');

    expect(await server.get(`/games/${game.session.id}/game.html`)).toMatchObject({
      status: 404,
      text: expect.stringContaining('Rule System'),
    });
    await server.withhold('blob', sha256(exampleModule));
    await server.withhold('event', played.plies[0].id);
    expect((await server.get(path)).status).toBe(451);
    await server.release('event', played.plies[0].id);
    expect(await server.get(path)).toMatchObject({ status: 451, text: expect.stringContaining('module') });
  });
});

describe('the download of a game that is timed here', () => {
  async function timedHere(time = testClock(GAME_START + 100)) {
    const server = await catalogueServer(time);
    const [rules, timingKey] = [(await server.publishExample()).id, server.backend.relay.receipts.key];
    const played = exampleGame({ rules, timingRelay: server.relayUrl, timingKey });
    await server.keep(played.events);
    return { server, played, path: `/games/${played.session.id}` };
  }

  it('waits for the last receipt', async () => {
    const time = testClock(GAME_START + 8);
    const { server, path } = await timedHere(time);
    const { receipts } = server.backend.relay;
    const msUntilDue = receipts.msUntilDue.bind(receipts);
    // The test's clock stands still, so it is moved on by as much as the download means to wait.
    receipts.msUntilDue = (stamp) => {
      const waitMs = msUntilDue(stamp);
      setTimeout(() => (time.seconds += waitMs / 1000), waitMs / 2);
      return waitMs;
    };
    const { body } = await server.get(`${path}/game.html`);
    expect((await replay({ file: saved(body) })).outcome).toBe('confirmed');
    expect(body).not.toContain('no receipt covered');
  });

  it('says so where the receipt is too far off to wait for', async () => {
    const { server, path } = await timedHere(testClock(GAME_START - 100));
    expect((await server.get(`${path}/game.html`)).text).toContain('no receipt covered the last claim');
  });

  it("ends after the receipt for the conclusion, where a loser's later flood is too large", async () => {
    const { server, played, path } = await timedHere();
    await server.get(`${path}/events.jsonl`);
    // Each empty tag weighs on a reader's memory, though it takes little room in the store.
    const heavy = { ...played.plies[1], tags: [...played.plies[1].tags, Array(200_000).fill('')] };
    await server.keep(variations(heavy, 22, () => ({ created_at: GAME_START + 50 })));
    const { body } = await server.get(`${path}/game.html`);
    expect(await replay({ file: saved(body) })).toMatchObject({ outcome: 'confirmed', unplayed: [] });
  });
});

describe("a bundle's own words", () => {
  it("state the players' names, the moves and the claim as unchecked text, whoever writes the file", async () => {
    const server = await catalogueServer();
    const played = timedGame({ rules: (await server.publishExample()).id });
    const profiles = Object.entries({
      first: 'Zoë </pre><b>',
      second: '\n-----BEGIN EVENTS-----\n' + 'x',
    }).map(([seat, name]) => sign(PLAYERS[seat], { kind: 0, content: JSON.stringify({ name }) }));
    await server.keep([...played.events, receiptFor(played), ...profiles]);
    const downloaded = saved((await server.get(`/games/${played.session.id}/game.html`)).body);
    const [fetched, again] = [saved(''), saved('')];
    await rulekeep(['bundle', played.session.id, '--relay', server.relayUrl, '--out', fetched]);
    await rulekeep(['bundle', '--file', downloaded, '--out', again]);
    for (const file of [downloaded, fetched, again]) {
      expect(textOf(readFileSync(file, 'utf8').split('<section')[0])).toMatch(
        /Unchecked\..*First player.* Zoë <\/pre><b>, npub1\w+ Second.*Claimed by the second player: First player wins with a line 1\. first \+1 s b2 .* c3/,
      );
      expect((await replay({ file })).outcome).toBe('confirmed');
    }
  });

  it('are enough to check the game with a shell, a signature library and a WebAssembly engine', async () => {
    const cwd = dirname(await bundleOf(game, [exampleRules, ...game.events, receiptFor(game)]));
    const page = readFileSync(join(cwd, 'game.html'), 'utf8');
    const [, takeOut, checkDigest, template] = [...page.matchAll(/<pre>(.*?)<\/pre>/gs)].map(
      ([, text]) => text,
    );
    const shell = (script: string) => execFileSync('sh', ['-ec', script], { cwd, encoding: 'utf8' });
    shell(takeOut);

    const events = readFileSync(join(cwd, 'events.jsonl'), 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    for (const { id, pubkey, created_at, kind, tags, content, sig } of events) {
      expect(sha256(JSON.stringify([0, pubkey, created_at, kind, tags, content]))).toBe(id);
      expect(schnorr.verify(...[sig, id, pubkey].map((hex) => Buffer.from(hex, 'hex')))).toBe(true);
    }
    const tags = (event, name) => event.tags.filter((tag) => tag[0] === name);
    const withId = (id) => events.find((event) => event.id === id);
    const session = withId(/^Game bundle.* (\w+)$/m.exec(page)[1]);
    const named = (role) => withId(tags(session, 'e').find((tag) => tag[3] === role)[1]);
    expect(shell(checkDigest).slice(0, 64)).toBe(tags(named('rules'), 'x')[0][1]);
    const founding = named('direct_challenge');
    const [first, second] = ['first', 'second'].map(
      (seat) => tags(session, 'seat').find((tag) => tag[2] === seat)[1],
    );
    const common = ({ id, pubkey, created_at }) => ({ id, signer: pubkey, session: session.id, created_at });
    const claim = events.find(({ kind }) => kind === 3425);
    const share = (key) => Number(tags(claim, 'result').find((tag) => tag[1] === key)[2]);
    const request = {
      op: 'check',
      attestations: [],
      session: {
        ...{
          id: session.id,
          first,
          second,
          timestamper: null,
          position: session.content,
          start: session.created_at,
        },
        time_control: tags(founding, 'time_control').map((tag) =>
          [1, 2, 3].map((at) => (tag[at] ? Number(tag[at]) : null)),
        ),
      },
      plies: events
        .filter(({ kind }) => kind === 3423)
        .map((ply) => ({
          ...common(ply),
          step: Number(tags(ply, 'step')[0][1]),
          draw: tags(ply, 'draw').length > 0,
          content: ply.content,
        })),
      conclusion: {
        ...common(claim),
        status: claim.content,
        result: { first: share(first), second: share(second) },
      },
    };
    const membersOf = (value) =>
      Array.isArray(value)
        ? membersOf(value[0])
        : Object.fromEntries(
            Object.entries(value instanceof Object ? value : {}).map(([name, inner]) => [
              name,
              membersOf(inner),
            ]),
          );
    expect(membersOf(request)).toEqual(membersOf(JSON.parse(template.replace(/[A-Z]+/g, '0'))));

    const { exports } = (await WebAssembly.instantiate(readFileSync(join(cwd, 'module.wasm')))).instance;
    const memory = Buffer.from(exports.memory.buffer);
    const bytes = Buffer.from(JSON.stringify(request));
    const address = exports.alloc(bytes.length);
    bytes.copy(memory, address);
    const answer = exports.call(address, bytes.length) + 4;
    const text = memory.toString('utf8', answer, answer + memory.readUInt32LE(answer - 4));
    expect(JSON.parse(text)).toEqual({ conforming: EXAMPLE_VERDICT });

    const receipt = Object.fromEntries(events.find(({ kind }) => kind === 7425).tags);
    const covered = events.filter(
      ({ kind, created_at }) => [3422, 3423, 3425].includes(kind) && created_at <= Number(receipt.until),
    );
    const digest = sha256(
      covered
        .map(({ id }) => `${id}\n`)
        .sort()
        .join(''),
    );
    expect(receipt).toMatchObject({ count: `${covered.length}`, digest });
  });
});

describe('replay --file', () => {
  const withEvents = (filler: string) => (text: string) =>
    text.replace(
      /(BEGIN EVENTS-----\n)[^-]*/,
      `$1${gzipSync(Buffer.alloc(20 << 20, filler)).toString('base64')}\n`,
    );

  it('reads a bundle that has been through mail, Windows and gzip', async () => {
    const text = readFileSync(await bundleOf(game), 'utf8').replaceAll('\n', ' \r\n');
    const file = saved(gzipSync(Buffer.from(`\ufeff${text}`, 'utf16le')));
    expect((await replay({ file, session: game.session.id })).outcome).toBe('confirmed');
  });

  it.each([
    [
      'cut short',
      (text) => text.slice(0, text.indexOf('-----END MODULE')),
      'unavailable',
      'may be cut short',
    ],
    [
      'with a changed letter',
      (text) =>
        text.replace(/(BEGIN EVENTS-----\n.*\n)(.)/, (_, start, was) => start + (was === 'A' ? 'B' : 'A')),
      'unavailable',
      'EVENTS block cannot be unpacked',
    ],
    [
      'with no base64',
      (text) => text.replace('BEGIN MODULE-----\n', '$&?'),
      'unavailable',
      'MODULE block cannot be unpacked',
    ],
    ['with a second set of events', (text) => `${text}-----BEGIN EVENTS-----\n`, 'unavailable', 'twice'],
    [
      'that names another session first',
      (text) => text.replace('<main', `${headerLine(game.challenge.id)}\n$&`),
      'unavailable',
      'twice',
    ],
    ['whose events are `x` on millions of lines', withEvents('x\n'), 'usage', 'line 1: it is not valid JSON'],
    ['of blank lines', withEvents('\n'), 'usage', '16 MiB have passed without an event'],
    ['saved as MHTML', () => 'From: <Saved by Blink>\r\n', 'usage', "not a game's bundle"],
    [
      'of a later format',
      (text) => text.replace(/format 1, session \w+/, 'format 2'),
      'unavailable',
      'upgrade rulekeep',
    ],
    ['that is some other page', () => '<!DOCTYPE html><p>Not found', 'usage', "not a game's bundle"],
  ])('gives no verdict for a bundle %s', async (_, edit, kind, message) => {
    const file = saved(edit(readFileSync(await bundleOf(game), 'utf8')));
    await expect(replay({ file })).rejects.toMatchObject({ kind, message: expect.stringContaining(message) });
  });

  it('says so when a receipt that it cannot trust does not match', async () => {
    const other = exampleGame();
    const file = await bundleOf(other, [exampleRules, ...other.events.slice(0, -2), receiptFor(other)]);
    expect((await replay({ file })).vouching.text).toContain('a move may be missing or added');
  });

  it('does not run a module that the Rule System does not name', async () => {
    const file = await bundleOf(game, undefined, lyingModule());
    await expect(replay({ file })).rejects.toThrow('another digest');
  });

  it('stops unpacking a module at its limit', async () => {
    const block = gzipSync(Buffer.alloc(65 * 2 ** 20), { level: 1 }).toString('base64');
    const text = readFileSync(await bundleOf(game), 'utf8').replace(
      /(BEGIN MODULE-----\n)[^-]*/,
      `$1${block}\n`,
    );
    await expect(readBundle(text)).rejects.toThrow('over 64 MiB');
  });

  it('caches a Rule System only once it has passed, and then needs no id for the one game in a file', async () => {
    const cacheDirectory = scratchDirectory();
    const misnamed = rulesFor(exampleModule, 'another');
    const other = signedGame({ rules: misnamed.id, game: 'another', bits: 0 });
    const bad = await bundleOf(other, [misnamed, ...other.events]);
    await expect(replay({ file: bad, cacheDirectory })).rejects.toThrow('non-conforming');
    expect(readdirSync(cacheDirectory)).toEqual([]);

    await replay({ file: await bundleOf(game), cacheDirectory });
    const replayOf = (events: object[]) => replay({ file: saved(lines(events)), cacheDirectory });
    const rival = sign(PLAYERS.second, { ...game.session, content: 'no position' });
    const decoy = sign(PLAYERS.first, { kind: 3422, tags: [] });
    expect((await replayOf([decoy, rival, ...game.events.toReversed()])).session.id).toBe(game.session.id);
    await expect(replayOf([...game.events, ...other.events])).rejects.toMatchObject({
      kind: 'usage',
      message: expect.stringContaining('several games'),
    });
    await expect(replayOf(game.plies)).rejects.toThrow('holds no game session');
  });
});
