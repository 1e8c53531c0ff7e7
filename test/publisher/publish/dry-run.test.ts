import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { withRelay } from '../../../client/network/connect.js';
import { EXAMPLE_MODULE_PATH, readExampleModule } from '../../../client/rules/example-game.js';
import { REPORT_FORMAT } from '../../../publisher/inspect/report.js';
import { dryRun, publish } from '../../../publisher/publish/publish.js';
import { rulekeep } from '../../support/command.js';
import { account, sha256 } from '../../support/events.js';
import { scratchDirectory } from '../../support/scratch.js';
import { testServer } from '../../support/server.js';

const alice = account('alice');
const module = await readExampleModule();
const digest = sha256(module);
const reportOf = (members = {}) =>
  JSON.stringify({ format: REPORT_FORMAT, status: 'passed', digest, ...members });
const optionsFor = ({ relayUrl }: { relayUrl: string }) => ({
  module,
  relays: [relayUrl],
  key: alice.secretKey,
  bits: 10,
  report: reportOf(),
});

describe('a dry run', () => {
  it('writes nothing, and shows the event that is then published', async () => {
    const server = await testServer();
    const { event, alreadyPublished, urls } = await dryRun(optionsFor(server));
    expect(alreadyPublished).toBe(false);
    expect((await fetch(urls[0] as string)).status).toBe(404);
    expect(
      (await withRelay(server.relayUrl, {}, (relay) => relay.query({ authors: [alice.pubkey] }))).events,
    ).toEqual([]);

    const published = await publish(optionsFor(server));
    expect(published.event.tags.slice(0, -1)).toEqual(event.tags.slice(0, -1));
    expect(event.tags.at(-1)).toEqual(['nonce', '0', '10']);
    expect(await dryRun(optionsFor(server))).toMatchObject({
      alreadyPublished: true,
      event: { id: published.id },
    });
    await expect(dryRun({ ...optionsFor(server), label: 'new' })).rejects.toThrow('differs in: content');
  });

  it('fails where the server would not take the upload', async () => {
    const { relayUrl } = await testServer({ publishers: [account('bob').pubkey] });
    const key = join(scratchDirectory(), 'key');
    writeFileSync(key, Buffer.from(alice.secretKey).toString('hex'), { mode: 0o600 });
    const run = await rulekeep([
      'publish',
      EXAMPLE_MODULE_PATH,
      '--relay',
      relayUrl,
      '--key',
      key,
      '--dry-run',
    ]);
    expect(run).toMatchObject({ code: 1, stderr: expect.stringContaining('would not take the module') });
  });
});

describe('a report', () => {
  it('is found from the event, and another does not pass for it', async () => {
    const options = optionsFor(await testServer());
    const { event, warnings } = await publish(options);
    const [, reportDigest, url] = event.tags.find(([name]) => name === 'report') ?? [];
    expect([reportDigest, warnings]).toEqual([sha256(options.report), []]);
    expect(await (await fetch(url as string)).text()).toBe(options.report);
    const failed = { ...options, report: reportOf({ status: 'failed' }) };
    await expect(publish(failed)).rejects.toThrow('differs in: report');
    expect((await dryRun({ ...failed, again: true })).warnings).toEqual([
      'the report says that the module failed a check',
    ]);
  });

  it.each([
    [reportOf({ digest: sha256('another') }), `the report is of the module ${sha256('another')}`],
    ['{"digest":1}', 'takes a file that "rulekeep inspect --report" wrote'],
  ])('is refused if it is not of this module: %s', async (report, message) => {
    await expect(publish({ ...optionsFor(await testServer()), report })).rejects.toThrow(message);
  });
});
