// Tries each released control route of `dev`, and reads its `--json` output.
import { expect } from 'vitest';
import { startCommand } from '../../support/command.js';
import { account, sign } from '../../support/events.js';
import { scratchDirectory } from '../../support/scratch.js';
import { connect } from '../../support/socket.js';
import { jsonLines } from '../command-output.js';
import { EXAMPLE_MODULE } from './example-module.js';
import { expectMembers } from './members.js';
import { expectRoute } from './serve-routes.js';

const FAULTS = [
  { type: 'refuse', reason: 'blocked: a fault', on: 'publish', filter: { kinds: [7] }, times: 2 },
  { type: 'refuse', reason: 'a fault', on: 'download', status: 429 },
  { type: 'delay', ms: 1, on: 'query' },
  { type: 'drop', on: 'upload' },
  { type: 'withhold-ok', filter: { kinds: [9] } },
  ...['blob-missing', 'blob-cut-short', 'blob-corrupt'].map((type) => ({ type, sha256: '0'.repeat(64) })),
];

export async function expectDevRoutes() {
  const env = { RULEKEEP_CA_DIR: scratchDirectory(), TMPDIR: scratchDirectory() };
  const dev = startCommand(
    ['dev', '--port', '0', '--json', '--tls', '--module', EXAMPLE_MODULE, '--opponent', '--matchmaker'],
    { env },
  );
  const facts = JSON.parse((await dev.waitFor(/^\{.*\n/m))[0]);
  expectMembers('dev', facts);
  expectMembers('dev --opponent --matchmaker', facts);
  expect.soft(facts.caFile).toContain(env.RULEKEEP_CA_DIR);
  const httpUrl = `http://127.0.0.1:${facts.port}`;
  const json = async (request: string, body?: object, status = 200) =>
    JSON.parse(
      await expectRoute(httpUrl, request, status, 'application/json', { body: JSON.stringify(body) }),
    );
  const post = (action: string, body?: object) => json(`POST /dev/${action}`, body);

  for (const path of ['/dev', '/dev/play']) await expectRoute(httpUrl, `GET ${path}`, 200, 'text/html');
  expectMembers('GET /dev/games', await json(`GET /dev/games/${facts.example.session}`));
  expect.soft((await post(`rules/${facts.example.id}`, { op: 'describe' })).game).toBe('tictactoe');
  expect.soft((await post('clock/freeze')).clock.isFrozen).toBe(true);
  expect.soft((await post('clock/set', { time: 1_900_000_000 })).clock.now).toBe(1_900_000_000);
  expect.soft((await post('clock/advance', { seconds: 5 })).clock.now).toBe(1_900_000_005);
  expect.soft((await post('clock/resume')).clock.isFrozen).toBe(false);
  const snapshot = await post('snapshot');
  expectMembers('POST /dev/snapshot', snapshot);
  const ids: number[] = [];
  for (const fault of FAULTS) ids.push((await post('faults/add', fault)).id);
  const state = await json('GET /dev/state');
  expectMembers('dev', state);
  expectMembers('GET /dev/state', state);
  expect.soft(state.faults).toMatchObject(FAULTS);

  // A fault, and a refusal that brings advice, fill every member of the log's entries.
  const client = await connect(httpUrl.replace('http', 'ws'));
  for (const kind of [7, 3423]) await client.publish(sign(account(), { kind }));
  const log = await json('GET /dev/log');
  expectMembers('GET /dev/log', log);
  expectMembers('log entries', log.entries);
  expect.soft((await json('GET /dev/log?after=1')).entries[0].seq).toBe(2);

  expect.soft((await post('faults/remove', { id: ids[0] })).faults).toMatchObject(FAULTS.slice(1));
  expect.soft((await post('faults/clear')).faults).toEqual([]);
  await post('disconnect');
  await post('revert', { id: snapshot.id });
  await post('reset');
  expectMembers('a failed control', await json('POST /dev/revert', {}, 400));
  expectMembers('log entries', jsonLines((await dev.stop()).stdout).slice(1));
}
