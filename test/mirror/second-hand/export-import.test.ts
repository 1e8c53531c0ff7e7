import { once } from 'node:events';
import { existsSync, writeFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { eventsIn, jsonLines, newPath, report, store, testStores } from '../../storage/support.js';
import { MAIN, rulekeep, startCommand, startProgram } from '../../support/command.js';
import { account, mine, now, ruleSystem, ruleSystemTags, sign } from '../../support/events.js';
import { testServer } from '../../support/server.js';

const alice = account('alice');
const note = (content: string) => sign(alice, { content, created_at: 1000 });
const ply = (content: string) => mine(alice, { kind: 3423, created_at: 1000, content });
const exported = async (data: string) => (await rulekeep(['export', '--data', data])).stdout;

describe('import and export', () => {
  it('give back the same lines, from a pipe or from a file as PowerShell saved it', async () => {
    const events = [
      note('é ♞\n\u0000"'),
      ruleSystem(alice, { created_at: 5 }),
      sign(alice, { tags: [['-']] }),
    ];
    const text = jsonLines(events);
    const [piped, filed, file] = [newPath(), newPath(), newPath('events.gz')];
    writeFileSync(file, gzipSync(Buffer.from(`\uFEFF${text.replaceAll('\n', '\r\n')}`, 'utf16le')));
    expect(await rulekeep(['import', '--data', piped], { input: text })).toEqual({
      code: 0,
      stdout: 'imported 3 events\n',
      stderr: '',
    });
    await rulekeep(['import', file, '--data', filed]);
    expect([await exported(piped), await exported(filed)]).toEqual([text, text]);
    expect(await report(['import', '--data', piped], text)).toMatchObject({ code: 0, imported: 0, held: 3 });
  });

  it('report each bad line by number, store the rest and exit 1', async () => {
    const data = newPath();
    const good = [note('first'), note('last')];
    const bad = [
      { ...note('a'), content: 'b' },
      { ...note('c'), sig: note('d').sig },
      mine(alice, { kind: 3417, tags: ruleSystemTags() }, 0, 2),
      ply('e4'),
    ];
    const input = `${jsonLines([good[0]])}\nnot json\n${jsonLines([...bad, good[1]])}`;
    const { code, stdout, stderr } = await rulekeep(['import', '--data', data], { input });
    expect([code, stdout]).toEqual([1, 'imported 2 events; 5 refused\n']);
    expect(stderr.trim().split('\n')).toEqual([
      'line 3: it is not valid JSON',
      expect.stringMatching(/^line 4: invalid: .*id/),
      expect.stringMatching(/^line 5: invalid: .*sig/),
      expect.stringMatching(/^line 6: pow: /),
      expect.stringMatching(/^line 7: blocked: .*--adopt/),
    ]);
    expect(await exported(data)).toBe(jsonLines(good));
  });

  it('apply replacement, deletion, expiry and vanishing, and call none of them a fault', async () => {
    const [data, bob] = [newPath(), account('bob')];
    const [rules, deleted] = [ruleSystem(alice), note('deleted')];
    const kept = [
      sign(alice, { kind: 0, created_at: 2 }),
      sign(alice, { kind: 5, tags: [rules, deleted].map(({ id }) => ['e', id]) }),
      rules,
    ];
    const dropped = [
      sign(alice, { kind: 0, created_at: 1 }),
      deleted,
      sign(alice, { tags: [['expiration', '9']] }),
      sign(alice, { kind: 20_001 }),
    ];
    const vanish = sign(bob, { kind: 62, tags: [['relay', 'ALL_RELAYS']] });
    const input = jsonLines([...kept, ...dropped, sign(bob, { created_at: 1 }), vanish]);
    expect(await report(['import', '--data', data], input)).toMatchObject({
      code: 0,
      outdated: 4,
      refused: 0,
    });
    expect(await exported(data)).toBe(jsonLines([...kept, vanish]));
  });

  it('take a lower minimum of work, never a higher one, and keep to the quota', async () => {
    const weak = jsonLines([mine(alice, { kind: 3417, tags: ruleSystemTags() }, 2)]);
    const run = (flags: string[], input: string) => report(['import', '--data', newPath(), ...flags], input);
    expect((await run(['--min-pow', '2'], weak)).imported).toBe(1);
    expect((await run(['--min-pow', '30'], jsonLines([ruleSystem(alice)]))).imported).toBe(1);
    expect(await run(['--event-quota-bytes', '1000'], jsonLines([note('a'), note('b')]))).toMatchObject({
      code: 1,
      problems: [{ line: 2, reason: expect.stringMatching(/quota/) }],
    });
  });

  it("reach a running server's subscribers while the input is still open", async () => {
    const server = await testServer();
    const client = await server.connect();
    await client.subscribe('live', { kinds: [1] });
    const { child } = startCommand(['import', '--data', server.data], { keepsInput: true });
    for (const event of [note('one'), note('two')]) {
      child.stdin.write(jsonLines([event]));
      expect(await client.nextEvent('live')).toEqual(event);
    }
    child.stdin.end();
    expect(await once(child, 'close')).toEqual([0, null]);
  });

  it.each([['export'], ['check'], ['backup', 'unused']])(
    '%s makes no store of a mistyped path',
    async (...args) => {
      const data = newPath();
      const { code, stderr } = await rulekeep([...args, '--data', data]);
      expect([code, stderr, existsSync(data)]).toEqual([
        2,
        `rulekeep: there is no store in ${data}\n`,
        false,
      ]);
    },
  );

  it('make no store for a file that is not there', async () => {
    const data = newPath();
    const { code, stderr } = await rulekeep(['import', newPath(), '--data', data]);
    expect([code, stderr, existsSync(data)]).toEqual([2, expect.stringMatching(/no such file/), false]);
  });

  it.skipIf(process.platform === 'win32')('never call an export whole that the disk cut short', async () => {
    const { log, data } = await testStores();
    await store(log, note('x'.repeat(200_000)));
    const script = 'ulimit -f 100; "$0" "$1" export --data "$2" > "$3"';
    const { code, stderr } = await startProgram('sh', ['-c', script, process.execPath, MAIN, data, newPath()])
      .finished;
    expect([code, stderr]).toEqual([3, expect.stringMatching(/the export is incomplete/)]);
  });
});

describe('import --adopt', () => {
  const adopt = (data: string, input: string, ...flags: string[]) =>
    rulekeep(['import', '--adopt', '--data', data, ...flags], { input });

  it('takes old games into an empty store, once', async () => {
    const { log, data } = await testStores();
    expect((await adopt(data, jsonLines([ply('e4')]))).code).toBe(0);
    expect(await adopt(data, jsonLines([ply('e5')]))).toMatchObject({
      code: 2,
      stderr: 'rulekeep: --adopt needs an empty store, and this one holds 1 event\n',
    });
    expect(await eventsIn(log)).toEqual([ply('e4')]);
  });

  it('may be run again on a mended file, until the store takes another write', async () => {
    const { log, data } = await testStores();
    expect((await adopt(data, `${jsonLines([ply('e4')])}{"cut`)).code).toBe(1);
    expect((await adopt(data, `${jsonLines([ply('e4'), ply('e5')])}{"cut`)).code).toBe(1);
    expect(await eventsIn(log)).toHaveLength(2);
    await store(log, sign(alice, { created_at: now() }));
    expect((await adopt(data, jsonLines([ply('e6')]))).code).toBe(2);
  });

  it('may be run again after a kill', async () => {
    const { log, data } = await testStores();
    const { child } = startCommand(['import', '--adopt', '--data', data], { keepsInput: true });
    child.stdin.write(jsonLines([ply('e4')]));
    await expect.poll(() => log.head(), { timeout: 20_000 }).toBe(1);
    child.kill('SIGKILL');
    await once(child, 'close');
    expect((await adopt(data, jsonLines([ply('e4'), ply('e5')]))).stdout).toBe(
      'imported 1 event; 1 already held\n',
    );
  });

  it('gives an archive no game, whose origin it could not know', async () => {
    expect(await adopt(newPath(), jsonLines([ply('e4')]), '--role', 'archive')).toMatchObject({ code: 2 });
  });
});
