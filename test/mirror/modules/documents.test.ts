import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { Ledger } from '../../../mirror/ledger.js';
import { push } from '../../../mirror/push.js';
import { mirrorExitCode, reportText } from '../../../mirror/report-text.js';
import { Note } from '../../../relay/store/notes.js';
import { mirrorExtension } from '../../../server/mirror.js';
import { keySignatory } from '../../../shared/nostr/signer.js';
import { ruleSystem, ruleSystemTags, sha256 } from '../../support/events.js';
import { servingServer } from '../../support/mock-http.js';
import { mockRelay } from '../../support/mock-relay.js';
import { testServer } from '../../support/server.js';
import { alice, bob, NONE, PATIENT, published, stock, store, testMirror } from '../support.js';

const [SPEC, REPORT] = [Buffer.from('# The rules\n'), Buffer.from('{"status":"passed"}\n')];
const BOTH = [
  ['spec', sha256(SPEC)],
  ['report', sha256(REPORT)],
];

function documented(label: string, tags: string[][]) {
  const item = published(label);
  return { ...item, event: ruleSystem(alice, { tags: [...ruleSystemTags(item.digest), ...tags] }) };
}

async function sourceOfBoth() {
  const source = await testServer();
  const { stores } = source.backend;
  await Promise.all([stores.blobs.put(SPEC), stores.blobs.put(REPORT)]);
  await stock(stores, [documented('a', BOTH), documented('b', [['spec', sha256('only hashed')]])]);
  return source;
}

describe('the specification and the report of a Rule System', () => {
  it('are copied and pushed on, but for one that was only hashed or is withheld', async () => {
    const [source, friend, { stores, run }] = [await sourceOfBoth(), await testServer(), await testMirror()];
    const report = await run([source.relayUrl]);
    expect([mirrorExitCode(report, false), report.counts.documents]).toEqual([0, { ...NONE, copied: 2 }]);
    expect(reportText(report, {})).toMatch(/^Documents +2 /m);
    expect((await run([source.relayUrl])).counts.documents).toEqual({ ...NONE, held: 2 });

    const pushed = async () => {
      const ledger = new Ledger();
      const to = { relay: friend.relayUrl, server: friend.httpUrl, signer: keySignatory(bob.secretKey) };
      await push(stores, {}, to, ledger);
      return [mirrorExitCode(ledger.report(), false), ledger.counts.documents];
    };
    const note = `${Note.moderationList}blob/${sha256(SPEC)}`;
    await stores.log.setNotes(new Map([[note, '']]));
    expect(await pushed()).toEqual([0, { ...NONE, copied: 1 }]);
    await stores.log.setNotes(new Map([[note, undefined]]));
    expect(await pushed()).toEqual([0, { ...NONE, copied: 1, held: 1 }]);
    expect(await (await fetch(`${friend.httpUrl}/${sha256(SPEC)}`)).text()).toBe(String(SPEC));
  });

  it('are gaps if the source holds them and they are too large, do not fit, or are lost there', async () => {
    const source = await sourceOfBoth();
    const large = Buffer.alloc(5000, 'x');
    await source.backend.stores.blobs.put(large);
    await stock(source.backend.stores, [documented('c', [['spec', sha256(large)]])]);
    const capped = await (await testMirror()).run([source.relayUrl], { maxModuleBytes: 4000 });
    expect(capped.gaps).toMatchObject([{ item: 'documents', state: 'missing', id: sha256(large) }]);

    const { counts } = await (await testMirror({ limits: { maxBlobs: 3 } })).run([source.relayUrl]);
    expect([counts.modules, counts.documents]).toEqual([
      { ...NONE, copied: 3 },
      { ...NONE, refused: 3 },
    ]);

    const damaged = await sourceOfBoth();
    const [file = ''] = readdirSync(damaged.data, { recursive: true, encoding: 'utf8' }).filter((path) =>
      path.includes(sha256(SPEC)),
    );
    rmSync(join(damaged.data, file));
    // Less than the 5 seconds after which the source asks to be tried again.
    const lost = await (await testMirror()).run([damaged.relayUrl], { timeoutMs: 4900 });
    expect(lost.gaps).toMatchObject([{ item: 'documents', state: 'missing', id: sha256(SPEC) }]);
  });

  it.each([200, 426, 503])('are no gap at a relay that answers %i to every path', async (status) => {
    const pages = await servingServer(SPEC);
    const item = documented('a', [['spec', sha256(SPEC), `${pages.url}/rules.html`]]);
    const source = await mockRelay({ events: [item.event], hints: true });
    const { server } = source.sockets.options;
    server?.removeAllListeners('request');
    server?.on('request', (_request, response) => response.writeHead(status).end('Use a Nostr client'));
    const { stores, run } = await testMirror();
    await stores.blobs.put(item.bytes);
    const report = await run([source.url]);
    expect([mirrorExitCode(report, false), report.counts.documents]).toEqual([0, NONE]);
  });

  it("do not make another's missing module optional by naming it", async () => {
    const [source, lacking] = [await testServer(), published('lacking')];
    await store(source.backend.stores, [lacking.event]);
    const naming = ['a', 'b'].map((label) => documented(label, [['spec', lacking.digest]]));
    await stock(source.backend.stores, naming);
    const { gaps } = await (await testMirror()).run([source.relayUrl]);
    expect(gaps).toMatchObject([{ item: 'modules', id: lacking.digest }]);
  });

  it('reach a server that follows, which counts neither as a missing module', async () => {
    const source = await sourceOfBoth();
    const { extension, status } = mirrorExtension(
      { sources: [source.relayUrl], selection: {} },
      { retryMs: 20 },
    );
    const mirror = await testServer({ extensions: [extension], publishers: [] });
    await expect.poll(() => status()[0], PATIENT).toMatchObject({ copied: 6, missingModules: 0, gaps: 0 });
    expect(await (await fetch(`${mirror.httpUrl}/${sha256(REPORT)}.json`)).text()).toBe(String(REPORT));
  });
});
