import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { neventEncode, noteEncode, npubEncode } from 'nostr-tools/nip19';
import { expect, it } from 'vitest';
import { PAGE_SIZE } from '../../../../server/pages/catalogue/rule-systems.js';
import { MAX_EXAMINED_EVENTS } from '../../../../server/pages/reading.js';
import { type NostrEvent, newestFirst } from '../../../../shared/nostr/event.js';
import { draftPly } from '../../../../shared/session/drafts.js';
import { rulekeep, serveCommand } from '../../../support/command.js';
import { account, ruleSystem, ruleSystemTags, sha256, sign } from '../../../support/events.js';
import { PLAYERS, pairedGame, signedGame } from '../../../support/game.js';
import { scratchDirectory } from '../../../support/scratch.js';
import { idsOf } from '../../../support/socket.js';
import { catalogueServer, commandsIn, junk, listedIds, nextPath, PUBLISHER, textOf } from '../support.js';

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
    [`/?q=${npubEncode(session.pubkey)}`]: `/games?player=${session.pubkey}`,
    [`/?q=${slow.id}`]: `/rules/${slow.id}`,
    '/games/?rules=x': '/games?rules=x',
    '/rules': '/',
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
  expect(/All publishers<\/option><option value="(\w+)/.exec(body)?.[1]).toBe(PUBLISHER.pubkey);
  expect(listedIds(body)[0]).toBe(go.id);

  let page = await server.get('/?q=play');
  expect(page.text).toContain('No match so far');
  while (listedIds(page.body).length === 0 && nextPath(page.body))
    page = await server.get(nextPath(page.body));
  expect(listedIds(page.body)).toEqual([slow.id]);
});

it('lists games, all or those of one Rule System, and no session that is not a game', async () => {
  const server = await catalogueServer();
  const games = [signedGame({ rules: go.id }), signedGame({ start: 5 })];
  const [one, other] = games.map(({ session }) => session) as [NostrEvent, NostrEvent];
  const unfounded = signedGame({ rules: go.id, start: 9 }).session;
  const malformed = sign(OTHER, { kind: 3422, created_at: 2 ** 48 - 1 });
  await server.keep([go, ...games.flatMap(({ events }) => events), unfounded, malformed]);
  expect(listedIds((await server.get('/games')).body, 'games')).toEqual(idsOf([one, other]));
  const narrowed = await server.get(`/games?rules=${go.id}`);
  expect(listedIds(narrowed.body, 'games')).toEqual([one.id]);
  expect(narrowed.text).toContain('Played under Slow stones');
  expect(await server.get(`/games/${malformed.id}`)).toMatchObject({
    status: 422,
    text: expect.stringContaining('does not conform'),
  });
});

it('lists no pairing under a player who has signed nothing for it', async () => {
  const server = await catalogueServer();
  const { session, events } = pairedGame();
  const listed = async () =>
    listedIds((await server.get(`/games?player=${PLAYERS.second.pubkey}`)).body, 'games');
  await server.keep([...events.filter(({ pubkey }) => pubkey !== PLAYERS.second.pubkey), session]);
  expect(await listed()).toEqual([]);
  await server.keep([
    sign(PLAYERS.second, draftPly(session, { seat: 'second', step: 1, move: 'a1', createdAt: 31 })),
  ]);
  expect(await listed()).toEqual([session.id]);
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

it('shows what was claimed of each game, and narrows the games to a player', async () => {
  const server = await catalogueServer();
  const [won, disputed, open] = [30, 20, 10].map((start) =>
    signedGame({ start, verdict: start === 10 ? null : undefined }),
  );
  const lie = disputed.conclude('first', { status: 'timeout', result: { first: 0, second: 100 } }, 90);
  const naming = signedGame({
    start: 5,
    editSession: (draft) => ({ ...draft, tags: [...draft.tags, ['p', OTHER.pubkey]] }),
  });
  await server.keep([...[won, disputed, open, naming].flatMap(({ events }) => events), lie]);
  await server.withhold('event', naming.conclusions[0].id);
  const { body } = await server.get(`/games?player=${npubEncode(won.session.pubkey)}`);
  const claims = body
    .split('<tr>')
    .slice(2)
    .map((row) => textOf(row.split('<td>')[4]));
  expect(claims).toEqual([
    'First player wins with a line',
    'First player wins with a line Claims differ',
    'No claim',
    'Withheld',
  ]);
  expect((await server.get(`/games?player=${OTHER.pubkey}`)).text).toContain('No games of this player');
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

it('gives a reader of the README a first command that works as it stands', async () => {
  const server = await serveCommand(['--data', scratchDirectory(), '--local-key'], {
    env: { npm_execpath: 'npm' },
  });
  const [command = ''] = commandsIn(await (await fetch(server.relayUrl.replace('ws', 'http'))).text());
  expect(command).toMatch(/^npx rulekeep publish /);
  expect(await rulekeep([...command.split(' ').slice(2), '--bits', '10'])).toMatchObject({ code: 0 });
});
