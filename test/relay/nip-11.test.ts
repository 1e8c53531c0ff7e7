import { expect, it } from 'vitest';
import { testServer } from '../support/server.js';

const ask = (url: string, accept = 'application/nostr+json') => fetch(url, { headers: { Accept: accept } });

it("announces the timing contract that Sashité's clients read, with CORS", async () => {
  const response = await ask((await testServer()).httpUrl);
  expect(response.headers.get('Content-Type')).toBe('application/nostr+json');
  for (const name of ['Origin', 'Headers', 'Methods'])
    expect(response.headers.has(`Access-Control-Allow-${name}`)).toBe(true);
  const information = await response.json();
  expect(information.supported_nips).toEqual(
    expect.arrayContaining([1, 9, 11, 13, 40, 42, 45, 50, 62, 67, 70]),
  );
  expect(information.role).toBe('timing');
  expect(information.limitation).toMatchObject({
    created_at_lower_limit: 1,
    created_at_upper_limit: 5,
    created_at_window_kinds: [3418, 3419, 3420, 3422, 3423, 3425],
    min_pow_difficulty: 10,
    restricted_writes: false,
  });
});

it('follows the settings in force', async () => {
  const limits = {
    maxFrameBytes: 4096,
    maxTags: 7,
    maxLimit: 300,
    maxSubscriptions: 9,
    minPow: 4,
    minRuleSystemPow: 20,
  };
  const server = await testServer({ limits, kinds: [3417], role: 'archive', identity: { name: '"Ours"' } });
  const { name, role, supported_nips, limitation } = await (await ask(server.httpUrl)).json();
  expect([name, role, supported_nips.includes(9)]).toEqual(['"Ours"', 'archive', false]);
  expect(limitation).toMatchObject({
    max_message_length: 4096,
    max_event_tags: 7,
    max_limit: 300,
    default_limit: 300,
    max_subscriptions: 9,
    min_pow_difficulty: 4,
    min_rule_system_pow_difficulty: 20,
    restricted_writes: true,
  });
  expect(limitation).not.toHaveProperty('created_at_lower_limit');
});

it('gives a browser the page, not the document', async () => {
  const response = await ask((await testServer()).httpUrl, 'text/html,*/*');
  expect([response.status, response.headers.get('Vary')]).toEqual([200, 'Accept']);
  expect(response.headers.get('Content-Type')).toMatch(/^text\//);
});

it('runs one half alone on request', async () => {
  const [relay, blossom] = [await testServer({ only: 'relay' }), await testServer({ only: 'blossom' })];
  await relay.connect();
  expect((await fetch(`${relay.httpUrl}/upload`, { method: 'PUT', body: 'x' })).status).toBe(404);
  await expect(blossom.connect()).rejects.toThrow('404');
  expect((await ask(blossom.httpUrl)).headers.get('Content-Type')).not.toBe('application/nostr+json');
  expect((await fetch(`${blossom.httpUrl}/upload`, { method: 'PUT', body: 'x' })).status).toBe(401);
});
