import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { withRelay } from '../../../client/network/connect.js';
import { EXAMPLE_MODULE_PATH, readExampleModule } from '../../../client/rules/example-game.js';
import { publish } from '../../../publisher/publish/publish.js';
import { unixSeconds } from '../../../shared/clock.js';
import { rulekeep } from '../../support/command.js';
import { account, sha256 } from '../../support/events.js';
import { signedGame } from '../../support/game.js';
import { deadServer } from '../../support/mock-http.js';
import { trappingModule } from '../../support/modules.js';
import { scratchDirectory } from '../../support/scratch.js';
import { testClock, testServer } from '../../support/server.js';

const module = await readExampleModule();
const key = account('alice').secretKey;

function fileWith(content: Uint8Array) {
  const path = join(scratchDirectory(), 'module.wasm');
  writeFileSync(path, content);
  return path;
}

/** The example game, in which the diagonal from a1 to c3 is no line. */
function revised() {
  const diagonals = Buffer.from([0x11, 0x01, 0, 0, 0o124]);
  const bytes = Buffer.from(module);
  bytes[bytes.indexOf(diagonals) + 4] = 0o007;
  return bytes;
}

it('inspects a file, publishes its report, and finds the same for the Rule System', async () => {
  const { relayUrl } = await testServer();
  const path = join(scratchDirectory(), 'report.json');
  const run = await rulekeep(['inspect', EXAMPLE_MODULE_PATH, '--report', path]);
  expect(run).toMatchObject({ code: 0, stderr: '' });
  for (const text of [
    `passed ${sha256(module)}`,
    'tictactoe',
    'classic',
    'candidate_cap',
    'ok     engines',
  ]) {
    expect(run.stdout).toContain(text);
  }
  const report = readFileSync(path, 'utf8');
  const { id } = await publish({ module, relays: [relayUrl], key, bits: 10, report });
  expect((await rulekeep(['inspect', id, '--relay', relayUrl, '--json'])).stdout).toBe(report);
});

it('exits with 1 for a module that fails, and 2 for an id without a relay', async () => {
  expect(await rulekeep(['inspect', fileWith(trappingModule())])).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/FAILED describe .*trapped/),
  });
  expect(await rulekeep(['inspect', sha256('an id')])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('--relay'),
  });
});

it("says which of a relay's games would end differently, and where it cannot tell", async () => {
  const start = unixSeconds();
  const { relayUrl } = await testServer({ clock: testClock(start).clock });
  const { id: rules } = await publish({ module, relays: [relayUrl], key, bits: 10 });
  const terms = { rules, start, instant: true, timingRelay: relayUrl };
  const diagonal = signedGame(terms);
  const column = signedGame({
    ...terms,
    timeControl: [[60, 1, null]],
    moves: ['a1', 'b1', 'a2', 'b2', 'a3'],
  });
  const other = signedGame({ ...terms, rules: sha256('other rules') });
  await withRelay(relayUrl, {}, async (relay) => {
    for (const event of [diagonal, column, other].flatMap(({ events }) => events)) {
      expect((await relay.publish(event)).accepted).toBe(true);
    }
  });
  const against = (old: string, ...args: string[]) =>
    rulekeep(['inspect', fileWith(revised()), '--against', old, '--relay', relayUrl, ...args]);

  const byId = await against(rules);
  expect(byId.code).toBe(0);
  expect(byId.stdout).toContain('1 of 2 games would end differently');
  expect(byId.stdout).toContain(
    `${diagonal.session.id}: line 100-0 after 5 plies (confirmed) -> ongoing after 5 plies (disputed)`,
  );

  const byFile = await against(EXAMPLE_MODULE_PATH, '--relay', (await deadServer()).url, '--json');
  expect(byFile.code).toBe(3);
  expect(JSON.parse(byFile.stdout).against.relays).toMatchObject([
    { games: 2, differing: [{ id: diagonal.session.id }] },
    { games: 0, unknown: expect.any(String) },
  ]);
});

it('refuses a report that it could not write, or that is the module, before it inspects', async () => {
  const path = fileWith(module);
  const runs = await Promise.all(
    [join(scratchDirectory(), 'no', 'report.json'), path].map((report) =>
      rulekeep(['inspect', path, '--report', report]),
    ),
  );
  expect(runs).toMatchObject([
    { code: 2, stdout: '', stderr: expect.stringContaining('its directory does not exist') },
    { code: 2, stdout: '', stderr: expect.stringContaining('would overwrite') },
  ]);
});
