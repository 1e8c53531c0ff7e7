// A limit on the size of files makes LMDB's commits fail as a full disk does, and needs no privileges.

import { describe, expect, it } from 'vitest';
import { MAIN, startProgram } from '../support/command.js';
import { account, sign } from '../support/events.js';
import { scratchDirectory } from '../support/scratch.js';
import { connect } from '../support/socket.js';

const notes = Array.from({ length: 12 }, (_, n) => sign(account(), { content: `${n}`.repeat(200_000) }));

function startCramped(args: string[], input?: string) {
  const command = [process.execPath, MAIN, ...args, '--data', scratchDirectory()];
  return startProgram('sh', ['-c', 'ulimit -f 1024; exec "$@"', 'sh', ...command], { input });
}

describe.skipIf(process.platform === 'win32')('on a full disk', () => {
  it('a command names the cause, and shows no stack trace', async () => {
    const input = notes.map((note) => `${JSON.stringify(note)}\n`).join('');
    const { code, stderr } = await startCramped(['import'], input).finished;
    expect([code, stderr.split('\n').at(-2)]).toEqual([3, 'rulekeep: the disk is full or failing']);
    expect(stderr).not.toMatch(/\n\s+at /);
  });

  it("the server's log keeps its lines whole, and does not grow by an entry for each refusal", async () => {
    const server = startCramped(['serve', '--port', '0', '--log-format', 'json']);
    const [relayUrl] = await server.waitFor(/ws:\/\/[\d.]+:\d+/);
    const client = await connect(relayUrl);
    const answers: string[] = [];
    for (const note of notes) answers.push((await client.publish(note)).message);
    const refusals = answers.filter((answer) => answer.includes('disk is full'));
    expect(refusals.length).toBeGreaterThan(8);
    // LMDB's native part writes these itself.
    const lines = (await server.stop()).stderr
      .split('\n')
      .filter((line) => !/^((Write error: |mdb_page_spill )[^{]*)?$/.test(line));
    const messages = lines.map((line) => JSON.parse(line).message);
    // Whether a sign of life falls due meanwhile, and finds no room, is a matter of timing.
    const ofEvents = messages.filter(
      (message) => !/^the (time could not be kept|relay was away)/.test(message),
    );
    expect(new Set(ofEvents)).toEqual(new Set(['listening', 'the event store failed', 'stopped']));
    expect(messages.length).toBeLessThan(refusals.length);
  });
});
