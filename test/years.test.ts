// One relay lives through its rare days, by the commands of the hosting guide, while the real client plays on it.

import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, connect, createServer } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { expect, it, onTestFinished } from 'vitest';
import type { Game } from '../client/game/node.js';
import { clientOn, type newSigner, viewWhere } from './client/game/support.js';
import { PROJECT_ROOT, rulekeep, serveCommand, startProgram } from './support/command.js';
import { now } from './support/events.js';
import { describeSlow, findProgram } from './support/requirements.js';
import { scratchDirectory } from './support/scratch.js';

const PATIENT = { timeout: 60_000, interval: 1000 };
/** A restore's break reaches this far beyond the server's start, since a stamp may lie ahead. */
const BREAK_SECONDS = 3;

/** An address that outlasts the servers behind it, as a domain with its proxy does. */
async function newDomain() {
  const proxy = createServer((socket) => {
    if (domain.port) pipeline(socket, connect(domain.port, '127.0.0.1'), socket, () => {});
    else socket.destroy();
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void proxy.close());
  const domain = { relayUrl: `ws://127.0.0.1:${(proxy.address() as AddressInfo).port}`, port: 0 };
  return domain;
}
type Domain = Awaited<ReturnType<typeof newDomain>>;

/** What the operator has: a directory with settings and keys, and a shell in it. */
function operator() {
  const cwd = scratchDirectory();
  const env = {
    RESTIC_REPOSITORY: join(cwd, 'far away'),
    RESTIC_PASSWORD: 'a password',
    RESTIC_CACHE_DIR: join(cwd, 'cache'),
  };
  const run = async (line: string, ...more: string[]) => {
    const [program, ...args] = [...line.split(' '), ...more];
    const { code, stdout, stderr } = await (program === 'rulekeep'
      ? rulekeep(args, { cwd, env })
      : startProgram(program, args, { cwd, env }).finished);
    expect(code, `${line}\n${stdout}${stderr}`).toBe(0);
    return stdout + stderr;
  };
  const settle = ({ relayUrl }: Domain, data: string) =>
    writeFileSync(
      join(cwd, 'rulekeep.yaml'),
      `data: ${data}\npublisher: admin.key\nadmin: admin.key\npublic-url: ${relayUrl}\n`,
    );
  const serve = async (domain: Domain, ...flags: string[]) => {
    const server = await serveCommand(['--config', 'rulekeep.yaml', ...flags], { cwd });
    domain.port = server.port;
    return async () => {
      domain.port = 0;
      expect((await server.stop()).code).toBe(0);
    };
  };
  return { cwd, run, settle, serve };
}

/** Each game has its own two players, who open a new client for each visit. */
function players(rules: string) {
  const seconds = new Map<string, ReturnType<typeof newSigner>>();
  return {
    async begin(domain: Domain) {
      const [a, b] = await Promise.all([clientOn(domain), clientOn(domain)]);
      b.watchChallenges((offer) => b.accept(offer));
      const game = await a.challenge({ rules, opponent: b.pubkey, seat: 'first', timeControl: [[3600, 0]] });
      seconds.set(game.id, b.signer);
      await game.move('a1');
      await Promise.all([a.close(), b.close()]);
      return game.id;
    },
    /** The second player finds the game among their own, moves, and gives up. */
    async finish(domain: Domain, id: string) {
      const client = await clientOn(domain, { signer: seconds.get(id) });
      const game = await new Promise<Game>((resolve) => client.watchGames(resolve));
      await viewWhere(game, ({ isMyTurn }) => isMyTurn);
      await game.move('b2');
      await game.resign();
      await client.close();
      return id;
    },
  };
}

/** A reader who has nothing but the game's id and an address. */
async function read(id: string, { relayUrl }: { relayUrl: string }) {
  const { code, stdout, stderr } = await rulekeep(['replay', id, '--relay', relayUrl]);
  return `${code}: ${stdout}${stderr}`;
}

const CONFIRMED = /^0: .*Outcome +Confirmed: .*resignation, first 100/s;
const expectConfirmed = (ids: string[], place: { relayUrl: string }) =>
  Promise.all(ids.map((id) => expect.poll(() => read(id, place), PATIENT).toMatch(CONFIRMED)));

describeSlow('restic', findProgram('restic'), 'a relay through the years', () => {
  it('keeps every finished game confirmed, or withheld', { timeout: 400_000 }, async () => {
    const { cwd, run, settle, serve } = operator();
    const [old, present] = [await newDomain(), await newDomain()];
    const archive = join(cwd, 'archive');
    const mirror = ({ relayUrl }: Domain, ...flags: string[]) =>
      rulekeep(['mirror', relayUrl, '--data', archive, '--sessions', ...flags]);
    const expectWhole = async (domain: Domain, ...flags: string[]) =>
      expect(await mirror(domain, ...flags)).toMatchObject({ code: 0 });

    // Play, and be mirrored.
    await Promise.all([run('rulekeep keygen --out admin.key'), run('restic init')]);
    settle(old, 'data');
    let stop = await serve(old);
    const module = join(PROJECT_ROOT, 'dist/examples/tictactoe.wasm');
    const published = await run(`rulekeep publish --relay ${old.relayUrl} --key admin.key`, module);
    const { begin, finish } = players(/published (\w{64})/.exec(published)?.[1] ?? '');
    const play = async (domain: Domain) => finish(domain, await begin(domain));
    const [early, withheld, moving] = await Promise.all([play(old), play(old), begin(old)]);
    await expectConfirmed([early, withheld], old);
    await expectWhole(old);

    // Another machine and another address, in the middle of a game.
    expect(await run('rulekeep move moving --data data')).toContain('only a pause');
    await stop();
    expect(await run('rulekeep restore moving --data new-data')).toContain('only a pause');
    for (const name of ['moving', 'data']) rmSync(join(cwd, name), { recursive: true });
    settle(present, 'new-data');
    stop = await serve(present);
    const [halved] = await Promise.all([begin(present), finish(present, moving)]);
    await expectConfirmed([moving], present);

    // A takedown, and the night's backup. It has half of one game, and nothing of the next.
    await run(`rulekeep admin withholdgame ${withheld} order --relay ${present.relayUrl} --key admin.key`);
    await run(
      'rulekeep backup backup --config rulekeep.yaml --with-key --then',
      'restic backup --host rulekeep .',
    );
    const [late] = await Promise.all([play(present), finish(present, halved)]);
    await expectConfirmed([halved, late], present);
    await expectWhole(present);

    // The disk is lost. The mirror gives back what came after the backup.
    await stop();
    for (const name of ['backup', 'new-data']) rmSync(join(cwd, name), { recursive: true });
    await run('restic restore latest --target fetched');
    await run('rulekeep restore fetched --config rulekeep.yaml');
    const copy = await serveCommand(['--data', archive]);
    const repaired = await run(`rulekeep check --config rulekeep.yaml --repair --source ${copy.relayUrl}`);
    for (const id of [halved, late]) expect(repaired).toContain(`of the game ${id}`);
    stop = await serve(present);
    const brokenUntil = now() + BREAK_SECONDS;
    await expectWhole(present);

    // A new key, in the middle of a game too.
    await expect.poll(now, PATIENT).toBeGreaterThan(brokenUntil);
    const rekeyed = await begin(present);
    await stop();
    const [newKey = ''] = /npub1\w+/.exec(await run('rulekeep keygen --out new.key')) ?? [];
    await serve(present, '--server-key', 'new.key');
    const [last] = await Promise.all([play(present), finish(present, rekeyed)]);

    const finished = [early, moving, halved, late, rekeyed, last];
    await expectConfirmed(finished, present);
    expect(await read(last, present)).toContain(newKey);
    expect(await read(withheld, present)).toMatch(/^3: .*withh[eo]ld/s);
    expect(await run('rulekeep check --config rulekeep.yaml')).toContain('the store is whole');

    expect(await mirror(present)).toMatchObject({
      code: 1,
      stdout: expect.stringContaining(`announces ${newKey}`),
    });
    await expectWhole(present, '--accept-alarm', 'all');
    await expectConfirmed(finished, copy);
  });
});
