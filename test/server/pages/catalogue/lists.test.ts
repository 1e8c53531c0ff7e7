import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { neventEncode, noteEncode, npubEncode } from 'nostr-tools/nip19';
import { expect, it } from 'vitest';
import { PAGE_SIZE } from '../../../../server/pages/catalogue/rule-systems.js';
import { MAX_EXAMINED_EVENTS } from '../../../../server/pages/reading.js';
import { type NostrEvent, newestFirst } from '../../../../shared/nostr/event.js';
import { rulekeep, serveCommand } from '../../../support/command.js';
import { account, ruleSystem, ruleSystemTags, sha256, sign } from '../../../support/events.js';
import { signedGame } from '../../../support/game.js';
import { scratchDirectory } from '../../../support/scratch.js';
import { idsOf } from '../../../support/socket.js';
import { catalogueServer, commandsIn, junk, listedIds, nextPath, PUBLISHER } from '../support.js';

const OTHER = account('other publisher');
const rules = (author: typeof OTHER, game: string, content: string, created_at: number) =>
  ruleSystem(author, { content, created_at, tags: ruleSystemTags(sha256(game), game) });
const blitz = rules(PUBLISHER, 'chess', 'Blitz\n\nWith Éclair openings', 300);
const slow = rules(OTHER, 'chess', 'Slow play', 200);
const go = rules(PUBLISHER, 'go', 'Slow stones', 100);

it('says what to do while it is empty', async () => {
  const open = await catalogueServer();
  expect(commandsIn((await open.get('/')).body)).toEqual([
    `rulekeep publish game.wasm --relay ${open.relayUrl} --key my.key`,
  ]);
  expect((await open.get('/games')).text).toContain(`Point a game client at ${open.relayUrl}`);
  const closed = await catalogueServer({ publishers: [] });
  expect((await closed.get('/')).text).toContain('Uploads are closed');
});

it('narrows the list by game, publisher, module and words, in any combination', async () => {
  const server = await catalogueServer();
  await server.keep([
    blitz,
    slow,
    go,
    sign(PUBLISHER, { content: 'Slow note' }),
    sign(PUBLISHER, { kind: 0, content: '{"name":"The Club"}' }),
  ]);
  const expected = {
    '': [blitz, slow, go],
    'q=&game=': [blitz, slow, go],
    'game=Chess': [blitz, slow],
    [`publisher=${npubEncode(PUBLISHER.pubkey)}`]: [blitz, go],
    [`publisher=${PUBLISHER.pubkey}&game=chess`]: [blitz],
    [`module=${sha256('go')}`]: [go],
    [`module=${sha256('go')}&game=chess`]: [],
    'q=+SLOW+': [slow, go],
    'q=slow+chess': [slow],
    'q=%C3%A9clair': [blitz],
    'q=slow&game=go': [go],
    'q=draughts': [],
    'q=eclair': [blitz],
    'q=sanki': [],
    'q=sashite.sanki.kernel-abi/1': [blitz, slow, go],
    'q=game:chess': [blitz, slow],
    'q=colour:red': [],
    'q=go+club': [go],
    'q=club': [blitz, go],
    [`q=${slow.id.slice(0, 12)}…${slow.id.slice(-4)}`]: [slow],
    [`q=${npubEncode(OTHER.pubkey).slice(0, 12)}`]: [slow],
  };
  for (const [query, events] of Object.entries(expected)) {
    const { body, text } = await server.get(`/?${query}`);
    expect(listedIds(body), query).toEqual(idsOf(events));
    expect(text.includes('Nothing matches'), query).toBe(events.length === 0);
  }
});

it('finds words however they are quoted, joined or spelt with an apostrophe', async () => {
  const server = await catalogueServer();
  const random = rules(OTHER, 'chess', 'Fischer’s random chess 1.2', 400);
  const spellings = ['', 'Tic-Tac-Toe', 'Tic tac toe'].map((label, index) =>
    rules(OTHER, index === 0 ? 'tictactoe' : 'noughts', label, 300 - index),
  );
  await server.keep([random, ...spellings, go, rules(OTHER, 'chess', 'Version 2.1', 1)]);
  const hinted = (id: string) => neventEncode({ id, relays: Array(4).fill('wss://a.long.name.example.org') });
  const expected = {
    "Fischer's": [random],
    'Fischer’s': [random],
    Fischerʼs: [random],
    'Fischer´s': [random],
    fischers: [random],
    '"random chess"': [random],
    '“Fischer” «random»,': [random],
    '1.2': [random],
    'tic-tac-toe': spellings,
    'tic tac toe': spellings,
    '"game:go".': [go],
    [`stones ${hinted(go.id)}.`]: [go],
    [`stones ${npubEncode(go.pubkey)}`]: [go],
    [`${go.id.slice(0, 12)}...${go.id.slice(-4)}`]: [go],
    [hinted(sha256('unknown'))]: [],
  };
  for (const [q, events] of Object.entries(expected)) {
    const { status, body } = await server.get(`/?${new URLSearchParams({ q })}`);
    expect([status, listedIds(body)], q).toEqual([200, idsOf(events)]);
  }
});

it('says that something is withheld, where a list would else pass for empty or whole', async () => {
  const server = await catalogueServer();
  await server.keep([go]);
  await server.withhold('event', go.id);
  const notices = async (path: string) =>
    (await server.get(path)).text.match(/operator withholds|No Rule Systems yet/g);
  for (const path of ['/', '/?q=stones', `/?publisher=${go.pubkey}`, `/?q=${sha256('go')}`])
    expect(await notices(path), path).toEqual(['operator withholds']);
  await server.keep([slow]);
  expect([await notices('/'), await notices('/?game=chess')]).toEqual([['operator withholds'], null]);
});

it('leads a pasted id, digest or key to its page', async () => {
  const server = await catalogueServer();
  const { session } = signedGame();
  await server.keep([go, slow, session]);
  await server.withhold('event', slow.id);
  const places = {
    [`/?q=${go.id.toUpperCase()}`]: `/rules/${go.id}`,
    [`/?q=nostr:${neventEncode({ id: session.id })}`]: `/games/${session.id}`,
    [`/?q=${sha256('go')}`]: `/?module=${sha256('go')}`,
    [`/?q=${npubEncode(go.pubkey)}`]: `/?publisher=${go.pubkey}`,
    [`/rules/${noteEncode(go.id)}`]: `/rules/${go.id}`,
    [`/?q=${sha256('unknown')}`]: null,
    [`/?q=${neventEncode({ id: go.id, author: go.pubkey, relays: Array(4).fill('wss://a.long.name.example.org') })}`]: `/rules/${go.id}`,
    [`/?q=${encodeURIComponent(`https://example.org/games/${session.id}#12`)}`]: `/games/${session.id}`,
    [`/?q=${npubEncode(session.pubkey)}`]: `/players/${session.pubkey}`,
    [`/?q=${slow.id}`]: `/rules/${slow.id}`,
    '/games/?rules=x': '/games?rules=x',
    '/rules': '/',
    '/players': '/games',
    [`/rules/${go.id}/`]: `/rules/${go.id}`,
    [`/rules/${go.id}.`]: `/rules/${go.id}`,
    [`/games/${go.id}/game.html/`]: `/games/${go.id}/game.html`,
    [`/players/${go.pubkey}/?rules=x`]: `/players/${go.pubkey}?rules=x`,
    '/rules/%2F%0D%0Aa/': '/rules/%2F%0D%0Aa',
    [`/?q=example.org/rules/${go.id}/`]: `/rules/${go.id}`,
    [`/?q=${sha256('go')}.wasm`]: `/?module=${sha256('go')}`,
    [`/?q=blobs.example/${sha256('go')}.wasm`]: `/?module=${sha256('go')}`,
    [`/?q=${neventEncode({ id: go.id })}.`]: `/rules/${go.id}`,
    [`/?q=(“${npubEncode(go.pubkey)}”),`]: `/?publisher=${go.pubkey}`,
  };
  for (const [path, place] of Object.entries(places)) {
    expect((await server.get(path)).headers.get('Location'), path).toBe(place);
  }
});

it('names what is wrong with an address', async () => {
  const server = await catalogueServer();
  const refusals: [string, number, string][] = [
    ['/?after=7', 400, '"after"'],
    [`/games?after=${'9'.repeat(15)}-${go.id}`, 400, '"after"'],
    ['/?publisher=me', 400, 'not a public key'],
    ['/?game=%00', 400, 'not the name of a game'],
    ['/?module=abc', 400, 'not a SHA-256'],
    ['/games?rules=abc', 400, 'not an event id'],
    [`/?q=${'x'.repeat(257)}`, 400, 'at most 256 characters'],
    [`/?q=${'x+'.repeat(17)}`, 400, 'at most 16 words'],
    ['/players/alice', 404, 'Not a key'],
    [`/games?player=${'x'.repeat(257)}`, 400, 'at most 256 characters'],
    ['/rules/%ff%00', 404, 'Not an id'],
    [`/rules/${go.id}`, 404, 'No such Rule System'],
    [`/games/${go.id}`, 404, 'No such game'],
    ['/assets/..%2Fcli%2Fmain.js', 404, 'no such asset'],
    ['/assets/absent.js', 404, 'no such asset'],
  ];
  for (const [path, status, text] of refusals) {
    expect(await server.get(path), path).toMatchObject({ status, text: expect.stringContaining(text) });
  }
});

it('pages through events of the same second without a gap or a repeat', async () => {
  const server = await catalogueServer();
  const events = junk(3 * PAGE_SIZE, (index) => ({ created_at: 1000 + (index % 2) }));
  await server.keep(events);
  const pages = [];
  for (let path = '/?q=junk'; path !== ''; ) {
    const { body } = await server.get(path);
    pages.push(listedIds(body));
    path = nextPath(body);
  }
  expect(pages.map((ids) => ids.length)).toEqual([PAGE_SIZE, PAGE_SIZE, PAGE_SIZE]);
  expect(pages.flat()).toEqual(idsOf(events.toSorted(newestFirst)));
});

it("under a flood, offers the operator's publishers first, and lets a search go on where it stopped", async () => {
  const server = await catalogueServer({ publishers: [PUBLISHER.pubkey] });
  await server.keep([go, slow, ...junk(MAX_EXAMINED_EVENTS + 10, () => ({ created_at: 1000 }))]);
  const { body } = await server.get('/');
  expect(/All games<\/option><option value="(\w+)/.exec(body)?.[1]).toBe('go');
  const [, named = ''] =
    /All publishers<\/option><optgroup label="Named by the operator">(.*?)<\/optgroup>/.exec(body) ?? [];
  expect(named.match(/[0-9a-f]{64}/g)).toEqual([PUBLISHER.pubkey]);
  expect(listedIds(body)[0]).toBe(go.id);

  let page = await server.get('/?q=play');
  expect(page.text).toContain('No match so far');
  while (listedIds(page.body).length === 0 && nextPath(page.body))
    page = await server.get(nextPath(page.body));
  expect(listedIds(page.body)).toEqual([slow.id]);
});

it("shows a key's own name beside the key, unless the name poses as a key", async () => {
  const server = await catalogueServer();
  const profile = (author: typeof OTHER, name: string) =>
    sign(author, { kind: 0, content: JSON.stringify({ name }) });
  await server.keep([slow, go, profile(PUBLISHER, 'Go club'), profile(OTHER, 'npub1trustme')]);
  const { text } = await server.get('/');
  expect(text).toContain(`Go club ${npubEncode(PUBLISHER.pubkey).slice(0, 11)}`);
  expect(text).not.toContain('trustme');
  await server.keep([
    sign(OTHER, { kind: 0, created_at: 2e9, content: JSON.stringify({ name: `${'a'.repeat(29)}👩‍👩‍👧` }) }),
  ]);
  expect((await server.get('/')).text).toContain(`${'a'.repeat(29)}… npub`);
});

it("ranks and marks the operator's publishers, puts a date in the future last, and pages across all three", async () => {
  const server = await catalogueServer({ publishers: [PUBLISHER.pubkey] });
  const real = rules(PUBLISHER, 'tictactoe', '', 100);
  const [copy, future] = [500, 4_102_444_800].map((time) => rules(OTHER, 'tictactoe', '', time));
  const crowd = junk(PAGE_SIZE - 2, () => ({ created_at: 400 })).sort(newestFirst);
  await server.keep([future, copy, real, ...crowd]);
  const first = await server.get('/');
  const second = await server.get(nextPath(first.body));
  expect([first, second].map(({ body }) => listedIds(body))).toEqual([
    idsOf([real, copy, ...crowd]),
    [future.id],
  ]);
  expect(listedIds((await server.get('/?q=Rules+of+tictactoe')).body)).toEqual(idsOf([real, copy, future]));
  const standings = async ({ id }: NostrEvent) =>
    (await server.get(`/rules/${id}`)).text.match(/(Not n|N)amed by/g);
  expect(await standings(real)).toEqual(['Named by', 'Not named by', 'Not named by']);
  expect(await standings(copy)).toEqual(['Not named by', 'Not named by', 'Named by', 'Not named by']);
});

it("shows a Rule System's later revisions, which only its own publisher can make", async () => {
  const server = await catalogueServer();
  const revised = ruleSystem(PUBLISHER, {
    content: 'Blitz 2',
    created_at: 400,
    tags: ruleSystemTags(sha256('2'), 'chess'),
  });
  await server.keep([blitz, revised, slow, go]);
  expect((await server.get(`/rules/${blitz.id}`)).text).toContain('later rules for this game: Blitz 2');
  for (const { id } of [revised, slow, go])
    expect((await server.get(`/rules/${id}`)).text).not.toContain('later rules');
});

it('calls a module held only while it is, links a stored specification, and counts losses on the status page', async () => {
  const server = await catalogueServer();
  const spec = Buffer.from('the rules');
  const { id } = await server.publish(Buffer.from('a module'), 'go', { tags: [['spec', sha256(spec)]] });
  expect((await server.get(`/rules/${id}`)).body).not.toContain(`href="/${sha256(spec)}"`);
  await server.backend.stores.blobs.put(Readable.from([spec]));
  expect((await server.get(`/rules/${id}`)).body).toContain(`href="/${sha256(spec)}"`);
  expect((await server.get('/')).text).toContain('Module held');

  const digest = sha256('a module');
  rmSync(join(server.data, 'blobs', 'sha256', digest.slice(0, 2), digest));
  expect((await server.get('/')).text).toContain('Module lost or damaged');
  server.backend.stores.account.losses.add([{ what: 'blob', id: digest }]);
  await (await server.connect()).publishAll([1, 2, 3].map((n) => sign(OTHER, { content: `${n}` })));
  const { text } = await server.get('/status');
  expect(text).toContain('Lost or damaged: 1 blob and 0 events');
  expect(/Events accepted.*?peak (\d+)/.exec(text)?.[1]).toBe('3');
});

it('says why a specification cannot be read here', async () => {
  const server = await catalogueServer();
  const spec = Buffer.from('the rules');
  const { id } = await server.publish(Buffer.from('a module'), 'go', { tags: [['spec', sha256(spec)]] });
  const text = async () => (await server.get(`/rules/${id}`)).text;
  expect(await text()).toContain('This server does not hold the specification');
  await server.backend.stores.blobs.put(Readable.from([spec]));
  await server.withhold('blob', sha256(spec));
  expect(await text()).toContain('The operator withholds this specification');
  await server.release('blob', sha256(spec));
  rmSync(join(server.data, 'blobs', 'sha256', sha256(spec).slice(0, 2), sha256(spec)));
  expect(await text()).toContain('copy of the specification is lost or damaged');
});

it('gives a reader of the README a first command that works as it stands', async () => {
  const server = await serveCommand(['--data', scratchDirectory(), '--local-key'], {
    env: { npm_execpath: 'npm' },
  });
  const [command = ''] = commandsIn(await (await fetch(server.relayUrl.replace('ws', 'http'))).text());
  expect(command).toMatch(/^npx rulekeep publish /);
  expect(await rulekeep([...command.split(' ').slice(2), '--bits', '10'])).toMatchObject({ code: 0 });
});
