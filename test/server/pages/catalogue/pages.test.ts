import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { get } from 'node:http';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { text as readText } from 'node:stream/consumers';
import { npubEncode } from 'nostr-tools/nip19';
import { describe, expect, it, vi } from 'vitest';
import { readExampleModule } from '../../../../client/rules/example-game.js';
import { replay } from '../../../../games/replay/replay.js';
import type { NostrEvent } from '../../../../shared/nostr/event.js';
import { rulekeep } from '../../../support/command.js';
import { account, ruleSystem, ruleSystemTags, sha256, sign } from '../../../support/events.js';
import { GAME_START, PLAYERS, signedGame, variations, verdictOf } from '../../../support/game.js';
import { kernelModule } from '../../../support/modules.js';
import { scratchDirectory } from '../../../support/scratch.js';
import { catalogueServer, commandsIn, listedIds, PUBLISHER } from '../support.js';

describe('the page of a Rule System', () => {
  it('gives its facts, its download and the other events that name its module', async () => {
    const server = await catalogueServer();
    const bytes = kernelModule();
    const event = await server.publish(bytes, 'tiny', { content: 'Tiny 1\n\nOne move.', created_at: 86_400 });
    const twin = ruleSystem(account(), { tags: ruleSystemTags(sha256(bytes), 'tiny') });
    const unrelated = ruleSystem(PUBLISHER);
    await server.keep([twin, unrelated]);

    const { body, text } = await server.get(`/rules/${event.id}`);
    const facts = [
      'Tiny 1',
      'One move.',
      npubEncode(PUBLISHER.pubkey),
      'committed to 10',
      '1970-01-02 00:00:00',
    ];
    for (const fact of [...facts, 'sashite.sanki.kernel-abi/1', `${bytes.length} bytes`, 'Module held']) {
      expect(text).toContain(fact);
    }
    expect(listedIds(body)).toEqual([twin.id]);
    const download = await fetch(server.httpUrl + /href="([^"]+)" download/.exec(body)?.[1]);
    expect(new Uint8Array(await download.arrayBuffer())).toEqual(bytes);
    expect(JSON.parse((await server.get(`/rules/${event.id}/event.json`)).body)).toEqual(event);

    const lacking = await server.get(`/rules/${unrelated.id}`);
    expect(lacking.text).toContain('This server does not hold the module');
    expect(lacking.body).not.toContain(' download=');
  });

  it('leads to its test report as a page, and says what is wrong with one that it cannot show', async () => {
    const server = await catalogueServer();
    const module = await readExampleModule();
    const cwd = scratchDirectory();
    writeFileSync(join(cwd, 'game.wasm'), module);
    await rulekeep(['inspect', 'game.wasm', '--games', '1', '--report', 'report.json'], { cwd });
    const written = readFileSync(join(cwd, 'report.json'), 'utf8');
    const report = JSON.parse(written);
    const pathOf = async (text: string) => {
      await server.backend.stores.blobs.put(Readable.from([Buffer.from(text)]));
      const tags = [['report', sha256(text), `${server.httpUrl}/${sha256(text)}.json`]];
      const { id } = await server.publish(module, 'tictactoe', { tags });
      return /href="([^"]+)">Read the report/.exec((await server.get(`/rules/${id}`)).body)?.[1] ?? '';
    };
    const path = await pathOf(written);
    const { text } = await server.get(path);
    expect(report.checks.length).toBeGreaterThan(5);
    for (const { name, detail } of report.checks) expect(text).toContain(`${name}: ${detail}Passed`);
    const edited = (change: object) => JSON.stringify({ ...report, ...change });
    const others = [
      [edited({ checks: [{ name: 'x', outcome: 'failed', detail: '<b>no</b>' }] }), 'x: <b>no</b>Failed'],
      [edited({ digest: sha256('other') }), 'about another module'],
      [edited({ checks: Array(101).fill(report.checks[0]) }), 'not in the form'],
      ['{', 'not in the form'],
      [' '.repeat(300_000), 'too long for a page'],
    ];
    for (const [bytes, words] of others)
      expect((await server.get(await pathOf(bytes))).text).toContain(words);
    await server.withhold('blob', sha256(written));
    expect(await server.get(path)).toMatchObject({
      status: 451,
      text: expect.stringContaining('withholds this report'),
    });
  });

  it('shows commands that work as they stand', async () => {
    const server = await catalogueServer();
    const rules = await server.publishExample();
    const game = signedGame({ rules: rules.id, timingRelay: server.relayUrl, start: 1_700_000_000 });
    await server.keep(game.events);
    const pages = [await server.get(`/rules/${rules.id}`), await server.get(`/games/${game.session.id}`)];
    const commands = pages.flatMap(({ body }) => commandsIn(body)).map((line) => line.split(' ').slice(1));
    expect(commands.map(([name]) => name)).toEqual(['verify', 'mirror', 'replay']);
    const cwd = scratchDirectory();
    for (const args of commands) expect(await rulekeep(args, { cwd }), args[0]).toMatchObject({ code: 0 });
    expect((await rulekeep(['export', '--data', join(cwd, 'mirror')])).stdout).toContain(rules.id);
  });

  it('keeps a hostile Host header to one word of a command', async () => {
    const server = await catalogueServer();
    const event = ruleSystem(PUBLISHER);
    await server.keep([event]);
    const host = "a$(id);b'c";
    const body = await new Promise<string>((resolve) =>
      get(`${server.httpUrl}/rules/${event.id}`, { headers: { host } }, (answer) =>
        resolve(readText(answer)),
      ),
    );
    const words = execFileSync('sh', ['-c', `printf '%s\\n' ${commandsIn(body)[0]}`], { encoding: 'utf8' });
    expect(words).toBe(`rulekeep\nverify\n${event.id}\n--relay\nws://${host}\n`);
  });
});

describe('the page of a game', () => {
  it("gives its players, moves, times and conclusion, and leaves out a stranger's moves", async () => {
    const server = await catalogueServer();
    const game = signedGame();
    const move = game.plies[3] as NostrEvent;
    const intruder = sign(account(), { ...move, content: 'intruder' });
    await server.keep([...game.events, ...variations(intruder, 2500)]);
    const { text } = await server.get(`/games/${game.session.id}`);
    expect(text).toContain(`First player, classic${npubEncode(PLAYERS.first.pubkey)}`);
    expect(text).toContain('1Firstb20:011Secondb10:022Firsta10:032Seconda20:043Firstc30:05');
    expect(text).toContain('Second player claims, at 0:06First player wins, 100–0 (line)');
    expect(text).toContain('5:00 + 3 s a move');
    expect(text).toContain('which this server does not hold');
    expect(text).not.toContain('intruder');
  });

  it("opens, and gives a download that replays, after a loser's 270 malformed plies of 16 KB", async () => {
    const server = await catalogueServer();
    const { events, session, plies } = signedGame({ rules: (await server.publishExample()).id });
    const padded = variations(plies[1] as NostrEvent, 270, () => ({ content: 'x'.repeat(15_500) }));
    await server.keep([...events, ...padded]);
    expect((await server.get(`/games/${session.id}`)).text).toContain('5 moves as published. Only a replay');
    const { body } = await server.get(`/games/${session.id}/events.jsonl`);
    const file = join(scratchDirectory(), 'game.jsonl');
    const options = { session: session.id, file, relays: [server.relayUrl], onTrust: true };
    writeFileSync(file, body);
    const { outcome, dropped } = await replay(options);
    expect([outcome, dropped.length]).toEqual(['confirmed', 270]);
    writeFileSync(file, body.split('\n').slice(0, -2).join('\n'));
    await expect(replay(options)).rejects.toMatchObject({ kind: 'unavailable' });
  });

  it('shows the earliest moves and conclusions of a flood, and says that there are more', async () => {
    const server = await catalogueServer();
    const game = signedGame({ bits: 0 });
    const later = (index: number) => ({ created_at: GAME_START + 7 + (index >> 3) });
    const junk = game.ply({ seat: 'second', step: 9, move: 'z9', createdAt: 0 });
    const lie = game.conclude('second', verdictOf('lie', 0), 0);
    await server.keep([...game.events, ...variations(junk, 2500, later), ...variations(lie, 20, later)]);
    const { text } = await server.get(`/games/${game.session.id}`);
    expect(text).toContain('1,000 moves as published. So many events');
    expect(text).toContain('1Firstb20:011Secondb10:022Firsta10:032Seconda20:043Firstc30:059Secondz90:07');
    expect(text).toMatch(/Claims Second player claims, at 0:06First player wins.* So many events/);
    const { body } = await server.get(`/games/${game.session.id}/events.jsonl`);
    expect(new Set(body.trim().split('\n')).size).toBe(2528);
  });

  it('cuts a download short when the store fails in the middle of it', async () => {
    const server = await catalogueServer();
    const { events, session, plies } = signedGame();
    await server.keep([
      ...events,
      ...variations(plies[1] as NostrEvent, 100, () => ({ content: 'x'.repeat(15_500) })),
    ]);
    const { log } = server.backend.stores;
    const read = log.read.bind(log);
    let portions = 0;
    vi.spyOn(log, 'read').mockImplementation((seqs) =>
      seqs.length > 9 && ++portions > 3 ? Promise.reject(new Error('away')) : read(seqs),
    );
    await expect(server.get(`/games/${session.id}/events.jsonl`)).rejects.toThrow();
  });

  it('tells nothing of a private message that a session names as its founding', async () => {
    const server = await catalogueServer();
    const message = sign(account(), { kind: 4, content: 'secret' });
    const session = sign(account(), { kind: 3422, tags: [['e', message.id, '', 'direct_challenge']] });
    await server.keep([message, session]);
    expect((await server.get(`/games/${session.id}/events.jsonl`)).text).toContain(
      `${message.id} was not found`,
    );
    expect((await server.get(`/rules/${message.id}/event.json`)).status).toBe(404);
  });
});

describe('what the operator withholds', () => {
  it('is on no page, until it is released', async () => {
    const server = await catalogueServer();
    const hidden = await server.publish(kernelModule(), 'hidden', { content: 'Unlawful' });
    const twin = await server.publish(kernelModule(), 'tiny');
    await server.withhold('event', hidden.id);
    for (const path of ['/', '/?q=unlaw', `/rules/${twin.id}`, `/games?rules=${hidden.id}`]) {
      expect((await server.get(path)).body, path).not.toMatch(/Unlawful|game=hidden/);
    }
    expect((await server.get(`/rules/${hidden.id}`)).status).toBe(451);
    expect((await server.get(`/rules/${hidden.id}/event.json`)).status).toBe(451);
    await server.release('event', hidden.id);
    expect((await server.get(`/rules/${hidden.id}`)).text).toContain('Unlawful');

    await server.withhold('blob', sha256(kernelModule()));
    const { body, text } = await server.get(`/rules/${twin.id}`);
    expect(text).toContain('The operator withholds this module');
    expect(body).not.toContain(' download=');
  });

  it('takes the whole game with it, whichever event it is', async () => {
    const server = await catalogueServer();
    const rules = await server.publishExample();
    const { events, session } = signedGame({ rules: rules.id });
    await server.keep(events);
    const paths = [`/games/${session.id}`, `/games/${session.id}/events.jsonl`];
    for (const { id, kind } of [rules, ...events]) {
      await server.withhold('event', id);
      for (const path of paths) {
        const { status, text } = await server.get(path);
        expect([status, text.includes('wins')], `kind ${kind}`).toEqual([451, false]);
      }
      await server.release('event', id);
    }
    for (const path of paths) expect((await server.get(path)).status).toBe(200);
  });
});
