// Holds each example of docs/reference/wire-format.md against the real readers, relay and module.

import { readFileSync } from 'node:fs';
import { join as joinPath } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { openHost } from '../client/rules/run/host.js';
import type { Dev, DevOptions } from '../dev/dev.js';
import { judgePuzzle } from '../games/club/puzzles-walk.js';
import { replay } from '../games/replay/replay.js';
import { draftValidation, readComposition } from '../shared/club/composition.js';
import { RATING_KIND } from '../shared/club/rating.js';
import { checkRuleSystem } from '../shared/module/checks.js';
import type { NostrEvent } from '../shared/nostr/event.js';
import { Kind, SESSION_KINDS } from '../shared/nostr/kinds.js';
import { gatherTerms } from '../shared/session/events.js';
import { download, join, PATIENT, plainUrl, testDev } from './dev/support.js';
import { PROJECT_ROOT } from './support/command.js';
import { account, mine, sha256, sign } from './support/events.js';

const page = readFileSync(joinPath(PROJECT_ROOT, 'docs/reference/wire-format.md'), 'utf8');
const blocksIn = (language: string) =>
  [...page.matchAll(/^```(\w+)\n(.*?)^```/gms)]
    .filter((match) => match[1] === language)
    .map((match) => match[2]);
const blockWith = (start: string) => blocksIn('json').find((block) => block.startsWith(start)) as string;
const NAME = /\b[A-Z][A-Z_]+\b/g;

/** A backend whose clock stands still, and the page's names for what it holds. */
async function stage(options: DevOptions = {}) {
  const dev = await testDev(options);
  dev.clock.freeze();
  const client = await join(dev);
  const information = await fetch(plainUrl(dev), { headers: { Accept: 'application/nostr+json' } });
  const names: Record<string, string> = {
    ...Object.fromEntries(
      ['PUBLISHER', 'ALICE', 'BOB', 'MATCHMAKER'].map((name) => [name, account(name).pubkey]),
    ),
    DIGEST: dev.example.digest,
    RELAY: dev.relayUrl,
    TIMER: (await information.json()).self,
    NONCE: '0',
  };
  const filled = (text: string) => JSON.parse(text.replace(NAME, (name) => names[name] ?? name));
  const sent: NostrEvent[] = [];

  async function send(kind: number, name: string, edit = (text: string) => text) {
    const text = edit(blockWith(`{"kind": ${kind},`));
    const { pubkey: _, tags, ...rest } = filled(text);
    const signer = account(JSON.parse(text).pubkey);
    const nonce = tags.find(([tag]) => tag === 'nonce');
    const template = { ...rest, tags: tags.filter((tag: string[]) => tag !== nonce) };
    const event = nonce ? mine(signer, template, Number(nonce[2])) : sign(signer, template);
    dev.clock.set(event.created_at);
    expect(await client.publish(event), name).toMatchObject({ ok: true });
    names[name] = event.id;
    sent.push(event);
    return event;
  }
  return { dev, client, names, filled, sent, send };
}

async function exampleHost(dev: Dev) {
  const host = await openHost(new Uint8Array(await (await download(dev, dev.example.digest)).arrayBuffer()));
  onTestFinished(() => host.close());
  return host;
}

it('has an example of each kind of a game', () => {
  const kinds = blocksIn('json').map((block) => JSON.parse(block).kind);
  const ofGames = Object.values(Kind).filter((kind) => kind >= 3400 && kind < 3500);
  expect(kinds).toEqual(expect.arrayContaining([...ofGames, ...SESSION_KINDS, RATING_KIND]));
});

it('shows a game that the relay takes, dev shows as the page does, and replay confirms', async () => {
  const { dev, client, names, filled, send } = await stage();
  expect(checkRuleSystem(await send(3417, 'RULES'), { minBits: 10 })).toMatchObject({ digest: names.DIGEST });
  await send(3420, 'CHALLENGE');
  await send(3422, 'SESSION');
  await send(3423, 'PLY');
  const view = await fetch(plainUrl(dev, `/dev/games/${names.SESSION}`));
  expect(await view.json()).toEqual(filled(blockWith('{"status"')));
  await send(3425, 'CONCLUSION');

  const filters = [...page.matchAll(/`(\{"kinds".*?\})`/g)].map(([, filter]) => filled(filter));
  const found = await Promise.all(
    filters.map(async (filter) => (await client.query(filter)).map(({ id }) => id)),
  );
  expect(found).toEqual([[names.CHALLENGE], [names.CONCLUSION, names.PLY]]);

  dev.clock.advance(5);
  await expect
    .poll(() => replay({ session: names.SESSION, relays: [dev.relayUrl] }), PATIENT)
    .toMatchObject({ outcome: 'confirmed', verdict: { status: 'agreement' }, dropped: [], unplayed: [] });
});

it('shows a pairing that both players have consented to', async () => {
  const { names, sent, send } = await stage();
  await send(3417, 'RULES');
  await send(3418, 'ALICES_ENTRY');
  await send(3418, 'BOBS_ENTRY', (text) => text.replace('ALICE', 'BOB'));
  await send(3419, 'CHALLENGE');
  const session = await send(3422, 'SESSION', (text) =>
    text.replace('direct_challenge', 'pairing').replace('1800000020', '1800000050'),
  );
  const terms = await gatherTerms(session, async (id) => sent.find((event) => event.id === id));
  expect([terms.consenting.sort(), terms.timingKey]).toEqual([[names.ALICE, names.BOB].sort(), names.TIMER]);
});

it('shows the rating that a club signs', async () => {
  const { dev, client, names, filled, send } = await stage({ club: true });
  Object.assign(names, { RULES: dev.example.id, MATCHMAKER: dev.matchmaker });
  await send(3420, 'CHALLENGE');
  await send(3422, 'SESSION');
  await send(3423, 'PLY');
  await send(3425, 'CONCLUSION');
  dev.clock.advance(5);
  dev.clock.resume();
  const { created_at: _, ...shown } = filled(blockWith('{"kind": 3426,'));
  // The seeded game is rated too, and either may come first.
  shown.tags.find(([name]) => name === 'number')[1] = expect.stringMatching(/^[12]$/);
  await expect
    .poll(() => client.query({ kinds: [3426], '#p': [names.ALICE] }), PATIENT)
    .toMatchObject([shown]);
});

it('shows a sound puzzle, and the answer of a validator', async () => {
  const { dev, send } = await stage();
  await send(3417, 'RULES');
  const puzzle = await send(3440, 'PUZZLE');
  const status = await judgePuzzle(await exampleHost(dev), dev.example.game, readComposition(puzzle));
  expect(await send(3441, 'VALIDATION')).toMatchObject(draftValidation(puzzle, status ?? 'unsupported'));
});

it('shows each operation with the very bytes that the example module answers, also through dev', async () => {
  const dev = await testDev();
  const host = await exampleHost(dev);
  const lines = blocksIn('text')
    .join('')
    .replaceAll(/\n +/g, '')
    .replaceAll('RECORD', blockWith('{"session"').trim().slice(1, -1).replaceAll('\n', ''))
    .replace(NAME, sha256);
  const calls = [...lines.matchAll(/^→ (.*)\n← (.*)$/gm)];
  expect(calls.length * 2).toBe(lines.trim().split('\n').length);
  for (const [, body, response] of calls) {
    expect(await host.call(body), body).toBe(response);
    const answer = await fetch(plainUrl(dev, `/dev/rules/${dev.example.id}`), { method: 'POST', body });
    expect(await answer.text(), body).toBe(response);
  }

  const operations = Object.keys(host)
    .filter((method) => !['abi', 'call', 'close'].includes(method))
    .map((method) => method.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`));
  expect(new Set(calls.map(([, body]) => JSON.parse(body).op))).toEqual(new Set(operations));
});
