// Runs each command with `--json`, on inputs that fill its lists, and holds it to its members and exit codes.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { testDev } from '../../dev/support.js';
import { rulekeep, serveCommand, startCommand } from '../../support/command.js';
import { account, now, ruleSystem, sha256, sign } from '../../support/events.js';
import { PLAYERS, signedGame, verdictOf } from '../../support/game.js';
import { scratchDirectory } from '../../support/scratch.js';
import { connect } from '../../support/socket.js';
import { jsonLines } from '../command-output.js';
import { manage } from '../signed-requests.js';
import { EXAMPLE_MODULE } from './example-module.js';
import { expectMembers } from './members.js';

const operator = account('operator');
const key = Buffer.from(operator.secretKey).toString('hex');

async function expectJson(name: string, code: number, args: string[], input?: string) {
  const finished = await rulekeep([...args, '--json'], { input });
  expect(finished.code, `${name}: ${finished.stderr}`).toBe(code);
  const answer = JSON.parse(finished.stdout);
  expectMembers(name, answer);
  return answer;
}

const asLines = (events: object[]) => events.map((event) => `${JSON.stringify(event)}\n`).join('');

export async function expectStoreCommands() {
  const directory = scratchDirectory();
  const [data, backup, restored, keyFile] = ['data', 'backup', 'restored', 'key'].map((name) =>
    join(directory, name),
  );
  await Promise.all([
    expectJson('import', 1, ['import', '--data', data], `${asLines([ruleSystem(operator)])}{}\n`),
    expectJson('keygen', 0, ['keygen']),
    expectJson('keygen --out', 0, ['keygen', '--out', keyFile]),
  ]);
  await Promise.all([
    // The Rule System has no module.
    expectJson('check', 1, ['check', '--data', data]),
    expectJson('backup', 0, ['backup', backup, '--data', data]),
  ]);
  await Promise.all([
    expectJson('backup --verify', 0, ['backup', backup, '--verify']),
    expectJson('restore', 0, ['restore', backup, '--data', restored]),
  ]);
}

async function expectReplays(rules: string, relayUrl: string) {
  const start = now() - 60;
  // An address without TLS earns a note.
  const terms = { rules, start, timingRelay: 'ws://relay.example' };
  const finished = signedGame(terms);
  const [ply] = finished.plies;
  // With a false conclusion, a move after the end, and a move without work.
  const disputed = [
    ...finished.events,
    finished.conclude('first', verdictOf('line', 0), start + 7),
    finished.ply({ seat: 'second', step: 3, move: 'c1', createdAt: start + 6 }),
    sign(PLAYERS.first, { ...ply, tags: ply.tags.filter(([name]) => name !== 'nonce') }),
  ];
  const ongoing = signedGame({ ...terms, moves: ['b2'], verdict: null });
  const file = join(scratchDirectory(), 'events.jsonl');
  writeFileSync(file, asLines(ongoing.events));
  const replay = ['replay', finished.session.id, '--relay', relayUrl, '--on-trust', '--file'];
  await Promise.all([
    expectJson('replay, disputed', 1, [...replay, '-'], asLines(disputed)),
    expectJson('replay, ongoing', 0, [...replay, file]),
  ]);
}

async function expectFollowerLog(relayUrl: string) {
  const follow = ['--follow', '--from', 'any', '--json'];
  const follower = startCommand(['mirror', relayUrl, '--data', scratchDirectory(), ...follow]);
  await follower.waitFor(/\n/);
  expectMembers('mirror --follow', jsonLines((await follower.stop()).stderr).at(-1));
}

export async function expectClientCommands() {
  const keys = ['--publisher', operator.pubkey, '--admin', operator.pubkey];
  const server = await serveCommand(['--data', scratchDirectory(), '--log-format', 'json', ...keys]);
  const relay = ['--relay', server.relayUrl];
  const publish = ['publish', EXAMPLE_MODULE, ...relay, '--bits', '10'];
  const withoutModule = ruleSystem(account('stranger'));
  const client = await connect(server.relayUrl);
  await client.publishAll([withoutModule]);
  const [{ id }] = await Promise.all([
    expectJson('publish', 0, [...publish, '--key', key]),
    expectJson('verify, unverified', 3, ['verify', withoutModule.id, ...relay]),
    manage(server.httpUrl, operator, 'withholdblob', sha256('a blob'), 'a reason'),
  ]);
  await Promise.all([
    expectJson('publish --unsigned-for', 0, [...publish, '--unsigned-for', account('signer').pubkey]),
    expectJson('verify', 0, ['verify', id, ...relay]),
    expectJson('verify --min-copies', 0, ['verify', id, ...relay, '--min-copies', '1']),
    expectJson('inspect', 0, ['inspect', EXAMPLE_MODULE, '--against', id, ...relay]),
    expectJson('publish --dry-run', 0, [...publish, '--key', key, '--again', '--dry-run']),
    expectJson('mirror', 1, ['mirror', server.relayUrl, '--data', scratchDirectory()]),
    expectJson('admin listwithheldblobs', 0, ['admin', 'listwithheldblobs', ...relay, '--key', key]),
    expectReplays(id, server.relayUrl),
    expectFollowerLog(server.relayUrl),
  ]);
  const { code, stderr } = await server.stop();
  expect(code).toBe(0);
  expectMembers(
    'serve --log-format json',
    jsonLines(stderr).find(({ message }) => message === 'listening'),
  );
}

/** The seeded game of `dev` has a receipt. */
export async function expectProofCommands() {
  const dev = await testDev();
  const from = ['--relay', dev.relayUrl, '--cache', dev.cacheDirectory];
  const { session } = dev.example;
  await Promise.all([
    expectJson('bundle', 0, ['bundle', session, ...from, '--out', join(scratchDirectory(), 'game.html')]),
    expectJson('replay, with a receipt', 0, ['replay', session, ...from]),
    expectJson('replay --all', 0, ['replay', '--all', ...from]),
  ]);
}
