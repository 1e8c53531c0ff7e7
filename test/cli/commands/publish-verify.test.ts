import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { getPow } from 'nostr-tools/nip13';
import { nsecEncode } from 'nostr-tools/nip19';
import { finalizeEvent } from 'nostr-tools/pure';
import { describe, expect, it } from 'vitest';
import { EXAMPLE_MODULE_PATH } from '../../../client/rules/example-game.js';
import { rulekeep, serveCommand } from '../../support/command.js';
import { account, ruleSystem, sha256 } from '../../support/events.js';
import { deadServer } from '../../support/mock-http.js';
import { mockRelay } from '../../support/mock-relay.js';
import { scratchDirectory } from '../../support/scratch.js';
import { testServer } from '../../support/server.js';

const alice = account('alice');
const key = nsecEncode(alice.secretKey);
const ONE_LINE = /^rulekeep: [^\n]+\n$/;

function fileWith(content: string | Uint8Array) {
  const path = join(scratchDirectory(), 'input');
  writeFileSync(path, content);
  return path;
}

const publishTo = (relay: string, ...args: string[]) =>
  rulekeep(['publish', EXAMPLE_MODULE_PATH, '--relay', relay, '--key', key, '--bits', '10', ...args]);

async function survivesRestart(file: string, game: string) {
  const args = ['--data', scratchDirectory(), '--publisher', alice.pubkey];
  const first = await serveCommand(args);
  const published = await rulekeep(['publish', file, '--relay', first.relayUrl, '--key', key]);
  expect(published).toMatchObject({ code: 0, stderr: '' });
  const id = /^published (\w{64})\n/.exec(published.stdout)?.[1] ?? '';
  expect(getPow(id)).toBeGreaterThanOrEqual(20);
  await first.stop('SIGKILL');

  const second = await serveCommand(args);
  const verified = await rulekeep(['verify', id, '--relay', second.relayUrl, '--publisher', alice.pubkey]);
  expect(verified).toMatchObject({ code: 0, stderr: '', stdout: expect.stringContaining(`verified ${id}`) });
  expect(verified.stdout).toContain(`game ${game}`);
}

describe('publish and verify', () => {
  it('keep the example game across a restart', () => survivesRestart(EXAMPLE_MODULE_PATH, 'tictactoe'));

  it.skipIf(!process.env.SANKI_WASM)('keep the real Sanki module across a restart', () =>
    survivesRestart(process.env.SANKI_WASM as string, 'sanki'),
  );

  it('work with two servers, files as Windows saves them, variables and JSON', async () => {
    const [a, b] = [await testServer(), await testServer()];
    const notes = fileWith(Buffer.from('\ufeffCafé\r\nrules\r\n', 'utf16le'));
    const flags = ['--label', 'T3', '--notes-file', notes, '--spec', fileWith('the rules'), '--json'];
    const result = JSON.parse((await publishTo(`${a.relayUrl},${b.relayUrl}/`, ...flags)).stdout);
    expect(result).toMatchObject({
      status: 'published',
      event: { content: 'T3\n\nCafé\nrules' },
      warnings: [],
    });
    expect(result.event.tags).toContainEqual(['spec', sha256('the rules')]);
    expect((await publishTo(b.relayUrl)).stdout).toContain(`already published ${result.id}`);

    await a.close();
    const env = { RULEKEEP_RELAY: b.relayUrl, RULEKEEP_CACHE: scratchDirectory(), RULEKEEP_JSON: '1' };
    const verified = JSON.parse((await rulekeep(['verify', result.id], { env })).stdout);
    expect(verified).toMatchObject({ status: 'verified', passedOver: [{ url: result.urls[0] }] });
    expect((await rulekeep(['verify', result.id, '--cache', env.RULEKEEP_CACHE])).code).toBe(0);
  });

  it('hand the event to an outside signer and take it back', async () => {
    const { relayUrl } = await testServer();
    const bob = account('bob');
    const unsigned = await publishTo(relayUrl, '--unsigned-for', bob.pubkey);
    const signed = finalizeEvent(JSON.parse(unsigned.stdout), bob.secretKey);
    const takeBack = (input: string) =>
      rulekeep(['publish', EXAMPLE_MODULE_PATH, '--relay', relayUrl, '--signed', '-'], { input });
    expect(await takeBack(unsigned.stdout)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('no sig yet'),
    });
    const { stdout } = await takeBack(`\ufeff${JSON.stringify(['EVENT', signed], null, 2)}\r\n`);
    expect(stdout.split('\n')[0]).toBe(`published ${signed.id}`);
    expect(
      (await rulekeep(['verify', signed.id, '--relay', relayUrl, '--publisher', alice.pubkey])).code,
    ).toBe(1);
  });

  it('say in one line how to open a closed server', async () => {
    const { code, stderr } = await publishTo((await testServer({ publishers: [] })).relayUrl);
    expect([code, stderr]).toEqual([1, expect.stringMatching(ONE_LINE)]);
    expect(stderr).toContain('rulekeep serve --publisher npub1');
  });

  it('exit 3 when the relay is dead', async () => {
    const { url } = await deadServer();
    expect(await publishTo(url)).toMatchObject({
      code: 3,
      stdout: '',
      stderr: expect.stringMatching(ONE_LINE),
    });
    const verified = await rulekeep(['verify', sha256('no event'), '--relay', url]);
    expect(verified).toMatchObject({ code: 3, stdout: expect.stringMatching(/^unverified /) });
  });

  it.each([
    [['--source', 'https://example.org'], '--source and --commit'],
    [['--spec', 'https://example.org'], '--spec-url'],
    [['--notes-file', '-'], 'stdin is empty'],
    [['--notes-file', '.'], 'it is a directory'],
    [['--notes-file', EXAMPLE_MODULE_PATH], 'UTF-8'],
  ])('exit 2 for %j', async (args, message) => {
    const { code, stderr } = await publishTo((await deadServer()).url, ...args);
    expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
  });

  it("print a stranger's text without its control characters", async () => {
    const event = ruleSystem(alice, { content: 'red\x1b[31m' });
    const { code, stdout } = await rulekeep([
      'verify',
      event.id,
      '--relay',
      (await mockRelay({ events: [event] })).url,
    ]);
    expect([code, stdout]).toEqual([1, expect.stringContaining('red\\u001b[31m')]);
  });
});
