import { readdirSync } from 'node:fs';
import { expect, it } from 'vitest';
import { startDev } from '../../dev/dev.js';
import { replay } from '../../games/replay/replay.js';
import { rulekeep, startCommand } from '../support/command.js';
import { account, ruleSystem, ruleSystemTags, sha256 } from '../support/events.js';
import { scratchDirectory } from '../support/scratch.js';
import { connect } from '../support/socket.js';
import { download, join, PATIENT, testDev, upload } from './support.js';

/** A network with the game `go`, whose module it holds, and `shogi`, whose module is lost. */
async function network() {
  const source = await testDev();
  const [go, shogi] = ['go', 'shogi'].map((game) =>
    ruleSystem(account(), { tags: ruleSystemTags(sha256(game), game, 'other/1') }),
  );
  await (await join(source)).publishAll([go, shogi]);
  await upload(source, 'go');
  return { source, go, shogi };
}

it('forks a network once, writes nothing to it, and resets to the fork without it', async () => {
  const { source, go } = await network();
  const dev = await testDev({
    mirror: { sources: [source.httpUrl], games: ['go', 'tictactoe'], sessions: true },
  });
  await (await join(dev)).publishAll([ruleSystem(account())]);
  // The source signs a receipt for its own game, in its own time.
  const onSource = await (await join(source)).query({});
  expect(onSource.filter(({ kind }) => kind !== 7425)).toHaveLength(11);
  await source.close();
  await dev.reset();
  const rules = await (await join(dev)).query({ kinds: [3417] });
  expect(rules.map(({ id }) => id)).toEqual([go.id, dev.example.id]);
  expect(await (await download(dev, sha256('go'))).text()).toBe('go');
  // A fork takes no receipts.
  const asked = { session: source.example.session, relays: [dev.relayUrl] };
  expect((await replay(asked)).outcome).toBe('unverified');
  const result = await replay({ ...asked, onTrust: true });
  expect(result).toMatchObject({ outcome: 'confirmed', source: { isTimingRelay: false } });
  await expect(startDev({ mirror: { sources: [source.relayUrl] } })).rejects.toThrow('cannot mirror');
});

it('says from the command line what the fork lacks', async () => {
  const { source, shogi } = await network();
  const running = startCommand(['dev', '--port', '0', '--mirror', source.relayUrl, '--id', shogi.id]);
  const [, relayUrl] = await running.waitFor(/relay +(ws:\S+).*the fork has gaps/s);
  expect(await (await connect(relayUrl)).query({ '#game': ['go', 'shogi'] })).toEqual([shogi]);
  expect((await running.stop()).stdout).toContain(`module ${sha256('shogi')}`);
  expect(await rulekeep(['dev', '--game', 'go'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('--mirror'),
  });
});

it('can be interrupted while a source is slow, and leaves nothing', async () => {
  const source = await testDev();
  source.faults.add({ type: 'delay', ms: 600_000, times: 1 });
  const TMPDIR = scratchDirectory();
  const running = startCommand(['dev', '--port', '0', '--mirror', source.relayUrl], { env: { TMPDIR } });
  await expect.poll(() => source.faults.list(), PATIENT).toEqual([]);
  expect([(await running.stop('SIGINT')).code, readdirSync(TMPDIR)]).toEqual([130, []]);
});
