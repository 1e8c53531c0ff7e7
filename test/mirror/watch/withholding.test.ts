// A source's word that it withholds something cannot be checked. So it is no alarm, and is never passed over in silence.

import { expect, it } from 'vitest';
import { mirrorExitCode, reportText } from '../../../mirror/report-text.js';
import { mirrorExtension } from '../../../server/mirror.js';
import { callMethod } from '../../../server/operator/management-methods.js';
import { withheldReason } from '../../../shared/session/withheld.js';
import { rulekeep } from '../../support/command.js';
import { signedGame } from '../../support/game.js';
import { mockRelay } from '../../support/mock-relay.js';
import { scratchDirectory } from '../../support/scratch.js';
import { testServer } from '../../support/server.js';
import { alice, PATIENT, published, stock, store, testMirror } from '../support.js';

const rules = published('a');
const selection = { sessions: true };

it('names a Rule System, a module and a game that the source has shown and now withholds, without an alarm', async () => {
  const source = await testServer();
  const { relayUrl, backend } = source;
  const game = signedGame({ rules: rules.event.id, timingRelay: relayUrl, start: 1_700_000_000 });
  await stock(backend.stores, [rules]);
  await store(backend.stores, game.events);
  const data = scratchDirectory();
  const mirror = () => rulekeep(['mirror', relayUrl, '--data', data, '--sessions', '--json']);
  expect(JSON.parse((await mirror()).stdout).whole).toBe(true);

  const ids = [rules.event.id, rules.digest, game.session.id];
  const call = async (...methods: string[]) => {
    for (const [at, method] of methods.entries())
      await callMethod(backend, { admin: alice.pubkey, method, params: [ids[at]], nowMs: Date.now() });
  };
  await call('banevent', 'withholdblob', 'withholdgame');
  const { code, stdout } = await mirror();
  const { alarms, whole, withheld, notes } = JSON.parse(stdout);
  expect([code, alarms, whole, withheld]).toEqual([0, undefined, false, [game.session.id]]);
  for (const id of ids) expect(notes.join()).toContain(id);

  const logged: string[] = [];
  const { extension } = mirrorExtension({ sources: [relayUrl], selection });
  const logger = (_level: string, _message: string, fields?: object) => logged.push(JSON.stringify(fields));
  const archive = await testServer({ data, extensions: [extension], logger });
  const read = async (path: string) => (await fetch(archive.httpUrl + path)).text();
  expect(await read('/status')).toContain('says that it withholds 3 ');
  expect(await read('/metrics')).toContain(`rulekeep_mirror_withheld{source="${relayUrl}"} 3`);
  for (const id of ids) await expect.poll(() => logged.join(), PATIENT).toContain(id);
  await archive.close();

  await call('unbanevent', 'releaseblob', 'releasegame');
  expect((await mirror()).stdout).not.toMatch(/withh/);
});

async function sourceWithGame() {
  const source = await mockRelay({ hints: true });
  const game = signedGame({ rules: rules.event.id, timingRelay: source.url });
  source.events = [rules.event, ...game.events];
  source.blobs.set(rules.digest, rules.bytes);
  const { run } = await testMirror({ role: 'archive' });
  const claim = () => {
    source.intercept = ([type, id, filter], reply) =>
      type === 'REQ' &&
      filter['#e']?.includes(game.session.id) &&
      reply('CLOSED', id, `restricted: ${withheldReason(game.session.id)}`);
  };
  return { source, game, claim, pass: () => run([source.url], { selection }) };
}

it('does not call a copy whole that lacks a game whose moves alone are refused as withheld', async () => {
  const { game, claim, pass } = await sourceWithGame();
  claim();
  const report = await pass();
  expect(report.withheld).toEqual([game.session.id]);
  expect(reportText(report, {})).not.toContain('The copy is whole');
});

it('raises the alarm once the claim is dropped, and no later claim ends it', async () => {
  const { source, game, claim, pass } = await sourceWithGame();
  await pass();
  source.events = [rules.event];
  claim();
  expect((await pass()).withheld).toEqual([game.session.id]);
  source.intercept = undefined;
  expect(mirrorExitCode(await pass(), true)).toBe(1);
  claim();
  expect((await pass()).alarms).toMatchObject([{ id: game.session.id }]);
});
