// `publish` and `verify` beside the habits of other people's relays and blob servers.

import type { IncomingMessage } from 'node:http';
import { describe, expect, it } from 'vitest';
import { verify } from '../../../client/rules/verify.js';
import { withDelivery } from '../../../publisher/publish/delivery.js';
import { updateServerList } from '../../../publisher/publish/list-update.js';
import { checkPublishOptions } from '../../../publisher/publish/options.js';
import { type PublishOptions, publish } from '../../../publisher/publish/publish.js';
import { tagValues } from '../../../shared/nostr/event.js';
import { keySignatory } from '../../../shared/nostr/signer.js';
import { DEMANDS, frontDoor, hidingUnnamedKinds, untilLogin } from '../../client/network/habits.js';
import { rulekeep } from '../../support/command.js';
import { account, now, ruleSystem, ruleSystemTags, sha256, sign } from '../../support/events.js';
import { blobRoutes, deadServer, mockHttp } from '../../support/mock-http.js';
import { mockRelay } from '../../support/mock-relay.js';
import { foreignModule, kernelModule } from '../../support/modules.js';

const alice = account('alice');
// A module of another ABI is not run, which keeps these tests quick.
const module = foreignModule();
const basics = {
  module,
  game: 'go',
  abi: 'example.other-abi/7',
  key: alice.secretKey,
  bits: 10,
  retryMs: 50,
};

const publishTo = (relays: { url: string }[], options: Partial<PublishOptions> = {}) =>
  publish({ ...basics, relays: relays.map(({ url }) => url), ...options });
const oldList = sign(alice, { kind: 10063, created_at: now() - 60, tags: [['server', 'https://kept.test']] });
const relayList = (...tags: string[][]) => sign(alice, { kind: 10002, tags });
const listsOn = (relay: Awaited<ReturnType<typeof mockRelay>>) =>
  relay.ofKind(10063).map((list) => tagValues(list, 'server'));

describe('publish, to a relay that', () => {
  it('hides events until a login, makes no second Rule System and keeps the list', async () => {
    const relay = await mockRelay({ events: [oldList] });
    const first = await publishTo([relay]);
    relay.intercept = untilLogin(
      DEMANDS['hides events, and hints at it'],
      (key) => key === alice.pubkey,
    ).intercept;
    expect(await publishTo([relay])).toMatchObject({ status: 'already-published', id: first.id });
    expect(listsOn(relay).at(-1)).toEqual(['https://kept.test', relay.httpUrl]);
    await expect(publishTo([relay], { key: account().secretKey })).rejects.toThrow('hides events');
    expect(relay.events).toHaveLength(3);
  });

  it('counts sockets, opens two', async () => {
    const relay = await mockRelay();
    const asked = frontDoor(relay, () => undefined);
    await publishTo([{ url: `${relay.url}/nostr/` }]);
    expect(asked).toEqual(['/nostr/', '/nostr/']);
  });

  it('stores an event after its OK, waits for it', async () => {
    const relay = await mockRelay();
    relay.intercept = ([type, event], reply) =>
      type === 'EVENT' &&
      Boolean(setTimeout(() => relay.events.push(event), 80)) &&
      reply('OK', event.id, true, '');
    expect((await publishTo([relay])).status).toBe('published');
  });

  it('allows only some kinds and filters, warns and sends it no list', async () => {
    const strict = await mockRelay({
      intercept: ([type, id, filter], reply) =>
        type === 'REQ' &&
        !(filter.kinds?.[0] === 3417 && filter.authors) &&
        reply('CLOSED', id, 'ERROR: bad req: filter validation failed: kind not allowed'),
    });
    const other = await mockRelay();
    expect((await publishTo([strict, other])).warnings).toEqual([
      expect.stringContaining('kind not allowed'),
    ]);
    expect([strict.events.length, other.events.length]).toEqual([1, 2]);
  });
});

describe("the publisher's own relays (NIP-65)", () => {
  it('are asked for the server list before it is replaced, and get the new one', async () => {
    const [own, inbox, dead] = [
      await mockRelay({ events: [oldList] }),
      await mockRelay(),
      await deadServer(),
    ];
    const named = await mockRelay({
      events: [relayList(['r', own.url], ['r', inbox.url, 'read'], ['r', dead.url, 'write'], ['r', 'junk'])],
    });
    const { warnings } = await publishTo([named]);
    const expected = ['https://kept.test', named.httpUrl];
    expect([listsOn(named), listsOn(own).at(-1), inbox.events]).toEqual([[expected], expected, []]);
    expect([warnings, own.ofKind(3417)]).toEqual([[expect.stringContaining(String(dead.port))], []]);
  });

  it('are held to the address guard, and the list is left alone if none can be read', async () => {
    const own = await mockRelay({ events: [oldList] });
    const reached = frontDoor(own, () => undefined);
    const named = await mockRelay({ events: [relayList(['r', own.url])] });
    // A relay that is named by no loopback address gives no leave to reach loopback.
    const job = checkPublishOptions(
      { ...basics, relays: [named.url.replace('127.0.0.1', 'named.test')] },
      keySignatory(alice.secretKey),
    );
    const guard = { named: job.relays, resolve: async () => ['127.0.0.1'] };
    const { warnings } = await withDelivery({ ...job, guard }, updateServerList);
    expect(warnings).toEqual([
      expect.stringContaining('not a public address'),
      expect.stringContaining('left as it is'),
    ]);
    expect([reached, named.ofKind(10063)]).toEqual([[], []]);
  });
});

describe('an upload', () => {
  const serverTags = ({ headers }: IncomingMessage) =>
    tagValues(JSON.parse(atob(headers.authorization?.slice(6) ?? '')), 'server');
  async function uploadTo(refusal: (request: IncomingMessage) => [number, Record<string, string>?] | false) {
    const routes = blobRoutes(new Map());
    const server = await mockHttp((request, response) => {
      const answer = refusal(request);
      if (answer) response.writeHead(...answer).end();
      else routes(request, response);
    });
    return (await publishTo([await mockRelay()], { servers: [server.url] })).status;
  }

  it.each([
    ['demands a server tag', (tags: string[]) => tags[0] !== '127.0.0.1'],
    ['knows itself by another name', (tags: string[]) => tags.length > 0],
  ])('reaches a server that %s', async (_, isRefused) => {
    expect(
      await uploadTo((request) => request.method !== 'GET' && isRefused(serverTags(request)) && [401]),
    ).toBe('published');
  });

  it('waits for a busy server', async () => {
    const busy = new Set(['PUT', 'GET']);
    expect(await uploadTo(({ method = '' }) => busy.delete(method) && [503, { 'retry-after': '0' }])).toBe(
      'published',
    );
  });

  it.each([
    ['Pubkey not on whitelist', 'allow your key'],
    ['Server dose not accept application/wasm blobs', 'another blob server'],
    ['Auth expired', 'clock'],
  ])('says what to do about a 401 for "%s"', async (reason, remedy) => {
    await expect(uploadTo(() => [401, { 'x-reason': reason }])).rejects.toThrow(remedy);
  });

  it('goes with a signed event to a new relay, and is only a warning where the relay has no blobs', async () => {
    const { event: signedEvent } = await publishTo([await mockRelay()]);
    const [next, plain] = [await mockRelay(), await mockRelay()];
    plain.sockets.options.server
      ?.removeAllListeners('request')
      .on('request', (_, response) => response.end('a relay'));
    const options = {
      module,
      signedEvent,
      key: alice.secretKey,
      relays: [next.url, plain.url],
    } as PublishOptions;
    expect((await publish(options)).warnings).toEqual([
      expect.stringContaining(`${plain.httpUrl} did not take`),
    ]);
    expect([next.blobs.has(sha256(module)), plain.ofKind(3417)]).toEqual([true, [signedEvent]]);
  });
});

it.each([
  ['main', 1],
  ['v1.2.0', 0],
  ['0123abc', 0],
])('gives the commit %s %i warnings', async (commit, count) => {
  const { warnings } = await publishTo([await mockRelay()], {
    source: { url: 'https://example.org/go', commit },
  });
  expect(warnings).toEqual(Array(count).fill(expect.stringContaining('may be a name that moves')));
});

it('verifies on a relay that wants a login, for any of several publishers', async () => {
  const bytes = kernelModule();
  const event = ruleSystem(alice, { tags: ruleSystemTags(sha256(bytes), 'tiny') });
  const relay = await mockRelay({ events: [event], ...untilLogin(hidingUnnamedKinds) });
  relay.blobs.set(sha256(bytes), bytes);
  const [bob, carol] = [account('bob').pubkey, account('carol').pubkey];
  const command = ['verify', event.id, '--relay', relay.url, '--publisher', alice.pubkey, '--publisher', bob];
  expect((await rulekeep(command)).stdout).toMatch(/^verified/);
  const byAnother = await rulekeep([...command.slice(0, 4), '--publisher', bob]);
  expect([byAnother.code, byAnother.stdout.split(' ')[0]]).toEqual([1, 'unrecognised']);
  const { status, checks } = await verify({ id: event.id, relays: [relay.url], publishers: [bob, carol] });
  expect(status).toBe('non-conforming');
  expect(checks.at(-1)).toMatchObject({
    outcome: 'failed',
    detail: expect.stringMatching(/unrecognised.* or npub/),
  });
});
