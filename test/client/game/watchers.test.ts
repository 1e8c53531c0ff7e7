import { expect, it, vi } from 'vitest';
import type { NostrEvent } from '../../../client/game/node.js';
import { draftDirectChallenge } from '../../../shared/session/drafts.js';
import { account, mine } from '../../support/events.js';
import { mockRelay } from '../../support/mock-relay.js';
import { clientOn, newSigner } from './support.js';

it('tells of a challenge that lies behind a second which a stranger has filled, and says what it may have missed', async () => {
  const relay = await mockRelay({ cap: 3, hints: true });
  const client = await clientOn({ relayUrl: relay.url });
  const now = client.connection.now();
  const draft = draftDirectChallenge({
    game: 'go',
    rules: 'a'.repeat(64),
    timingRelay: relay.url,
    timeControl: [[60, null, null]],
    opponent: client.pubkey,
    createdAt: now - 10,
  });
  const challenge = mine(account(), draft, 0);
  const stranger = newSigner();
  const junk = ['a', 'b', 'c', 'd'].map((content) =>
    stranger.signEvent({ kind: 3420, created_at: now - 5, tags: [['p', client.pubkey]], content }),
  ) as NostrEvent[];
  relay.events.push(challenge, ...junk);
  const told: string[] = [];
  client.watchChallenges(({ id }) => told.push(id));
  await vi.waitFor(() => expect(told).toEqual([challenge.id]), 10_000);
  expect(client.errors.join()).toContain('than it gives in one answer');
});
