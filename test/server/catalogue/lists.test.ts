import { neventEncode, noteEncode, npubEncode } from 'nostr-tools/nip19';
import { expect, it } from 'vitest';
import { PAGE_SIZE } from '../../../server/catalogue/pages/rule-systems.js';
import { MAX_EXAMINED_EVENTS } from '../../../server/catalogue/reading.js';
import { type NostrEvent, newestFirst } from '../../../shared/nostr/event.js';
import { account, ruleSystem, ruleSystemTags, sha256, sign } from '../../support/events.js';
import { signedGame } from '../../support/game.js';
import { idsOf } from '../../support/socket.js';
import { catalogueServer, commandsIn, junk, listedIds, nextPath, PUBLISHER } from './support.js';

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
  await server.keep([blitz, slow, go, sign(PUBLISHER, { content: 'Slow note' })]);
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
  await server.keep([go, session]);
  const places = {
    [`/?q=${go.id.toUpperCase()}`]: `/rules/${go.id}`,
    [`/?q=nostr:${neventEncode({ id: session.id })}`]: `/games/${session.id}`,
    [`/?q=${sha256('go')}`]: `/?module=${sha256('go')}`,
    [`/?q=${npubEncode(go.pubkey)}`]: `/?publisher=${go.pubkey}`,
    [`/rules/${noteEncode(go.id)}`]: `/rules/${go.id}`,
    [`/?q=${sha256('unknown')}`]: null,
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
  await server.keep([go, ...junk(MAX_EXAMINED_EVENTS + 10)]);
  const { body } = await server.get('/');
  expect(/\?game=(\w+)/.exec(body)?.[1]).toBe('go');
  expect(/\?publisher=(\w+)/.exec(body)?.[1]).toBe(PUBLISHER.pubkey);

  const first = await server.get('/?q=stones');
  expect(first.text).toContain('No match so far');
  expect(listedIds((await server.get(nextPath(first.body))).body)).toEqual([go.id]);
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

it("shows a key's own name beside the key, unless the name poses as a key", async () => {
  const server = await catalogueServer();
  const profile = (author: typeof OTHER, name: string) =>
    sign(author, { kind: 0, content: JSON.stringify({ name }) });
  await server.keep([slow, go, profile(PUBLISHER, 'Go club'), profile(OTHER, 'npub1trustme')]);
  const { text } = await server.get('/');
  expect(text).toContain(`Go club ${npubEncode(PUBLISHER.pubkey).slice(0, 11)}`);
  expect(text).not.toContain('trustme');
});
