import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { PATIENT, plainUrl, testDev } from '../dev/support.js';
import { PROJECT_ROOT, rulekeep, startProgram } from '../support/command.js';
import { describeWith } from '../support/requirements.js';

const PYTHON = join(PROJECT_ROOT, '.cache/python/bin/python');
const CLIENT = join(PROJECT_ROOT, 'examples/python/client.py');

describeWith('nostr-sdk in .cache/python', existsSync(PYTHON), 'the Python client', () => {
  it.each([
    ['both seats', false],
    ["against dev's opponent", true],
  ])('plays %s, and replay confirms the game', async (_, opponent) => {
    const dev = await testDev({ opponent });
    const { code, stdout, stderr } = await startProgram(PYTHON, [CLIENT, plainUrl(dev)]).finished;
    expect([code, stderr]).toEqual([0, '']);
    const [, session, moves, status] =
      /^session (\w+)\nmoves +(.+)\nverdict (line|fullboard) /.exec(stdout) ?? [];
    dev.clock.advance(5);
    const replayed = async () =>
      JSON.parse((await rulekeep(['replay', session, '--relay', dev.relayUrl, '--json'])).stdout);
    await expect.poll(replayed, PATIENT).toMatchObject({
      outcome: 'confirmed',
      verdict: { status },
      moves: moves.split(' ').map((move) => ({ move })),
      falseClaims: [],
      dropped: [],
    });
  });
});
