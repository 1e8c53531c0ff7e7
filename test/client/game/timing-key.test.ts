import { describe, expect, it } from 'vitest';
import type { Game, NostrEvent } from '../../../client/game/node.js';
import { readExampleModule } from '../../../client/rules/example-game.js';
import {
  draftDirectChallenge,
  draftGameSession,
  draftOpenChallenge,
  draftPairing,
  draftPly,
} from '../../../shared/session/drafts.js';
import { timingKeyOf } from '../../../shared/session/tags.js';
import { mockRelay } from '../../support/mock-relay.js';
import { clientOn, newSigner, useBackend } from './support.js';

const backend = useBackend({ limits: { minPow: 0 }, opponent: true, matchmaker: true });
const OTHER = 'f'.repeat(64);
const REFUSAL = `the game names the timing key ${OTHER}`;
const OPENING = { position: '.../.../...', variant: 'classic' };

type Player = Awaited<ReturnType<typeof clientOn>>;

async function announcedKey() {
  const response = await fetch(backend.dev.httpUrl, { headers: { accept: 'application/nostr+json' } });
  return (await response.json()).self as string;
}

const players = () => Promise.all([clientOn(backend.dev), clientOn(backend.dev)]);

const termsOf = (createdAt: number, timingKey?: string) => ({
  game: backend.dev.example.game,
  rules: backend.dev.example.id,
  timingRelay: backend.dev.relayUrl,
  timeControl: [[300, 3, null] as const],
  timingKey,
  createdAt,
});

const nextOf = ({ connection }: Player, kind: number, author: Player) =>
  new Promise<NostrEvent>((onEvent) =>
    connection.subscribe({ kinds: [kind], authors: [author.pubkey] }, { onEvent }),
  );

const challengeNaming = (from: Player, to: Player, key?: string) =>
  from.connection.publish(
    (at) => draftDirectChallenge({ ...termsOf(at, key), opponent: to.pubkey }),
    from.signer,
  );

const foundNaming = (by: Player, founding: NostrEvent, timingKey?: string) =>
  by.connection.publish(
    (createdAt) => draftGameSession(founding, { ...OPENING, timingKey, createdAt }),
    by.signer,
  );

describe('the timing key', () => {
  it("is named by both sides of a challenge, a rematch and a pairing with dev's opponent", async () => {
    const { dev } = backend;
    const client = await clientOn(dev);
    const rules = dev.example.id;
    const game = await client.challenge({ rules, opponent: dev.opponent });
    await game.resign();
    await game.rematch();
    const entry = nextOf(client, 3418, client);
    const paired = client.enterPool({ rules, matchmaker: dev.matchmaker });
    await entry;
    dev.clock.advance(3);
    await paired;
    const events = await client.connection.query({ kinds: [3418, 3420, 3422] });
    const own = events.filter(({ pubkey }) => pubkey === client.pubkey || pubkey === dev.opponent);
    expect(own.length).toBeGreaterThanOrEqual(7);
    expect(new Set(own.map(timingKeyOf))).toEqual(new Set([await announcedKey()]));
  });

  it('is named in the session though the challenge names none, and a challenge with another is refused', async () => {
    const [client, other] = await players();
    const game = await client.accept({ event: await challengeNaming(other, client) });
    expect(timingKeyOf(game.event)).toBe(await announcedKey());
    const event = await challengeNaming(other, client, OTHER);
    await expect(client.accept({ event })).rejects.toThrow(REFUSAL);
    expect(await client.connection.query({ '#e': [event.id] })).toEqual([]);
  });

  it('keeps a challenger out of a session that names another, unless they have moved in it', async () => {
    const [client, other] = await players();
    const asked = client.challenge({ rules: backend.dev.example.id, opponent: other.pubkey, seat: 'first' });
    const refused = expect(asked).rejects.toThrow(REFUSAL);
    const session = await foundNaming(other, await nextOf(other, 3420, client), OTHER);
    await refused;
    await expect(client.openGame(session.id)).rejects.toThrow(REFUSAL);
    expect((await (await clientOn(backend.dev)).openGame(session.id)).seat).toBeNull();

    const ply = { seat: 'first', step: 1, move: 'b2' } as const;
    await client.connection.publish((createdAt) => draftPly(session, { ...ply, createdAt }), client.signer);
    backend.dev.clock.advance(2);
    await client.connection.timingKey();
    const game = await new Promise<Game>((resolve) => client.watchGames(resolve));
    expect([game.id, client.errors]).toEqual([session.id, []]);
  });

  it('lets a challenger play in a session that names none', async () => {
    const [client, other] = await players();
    const asked = client.challenge({ rules: backend.dev.example.id, opponent: other.pubkey, seat: 'first' });
    await foundNaming(other, await nextOf(other, 3420, client));
    await (await asked).move('b2');
  });

  it('keeps a player out of a pairing whose other entry names another, whoever founds it', async () => {
    const [client, other] = await players();
    const signer = newSigner();
    const matchmaker = await signer.getPublicKey();
    const refused = expect(client.enterPool({ rules: backend.dev.example.id, matchmaker })).rejects.toThrow(
      REFUSAL,
    );
    const first = await nextOf(other, 3418, client);
    const { connection } = other;
    const second = await connection.publish(
      (at) => draftOpenChallenge({ ...termsOf(at, OTHER), matchmaker }),
      other.signer,
    );
    const variants = { first: 'classic', second: 'classic' };
    const pairing = await connection.publish(
      (createdAt) => draftPairing({ first, second }, { variants, createdAt, foundUntil: createdAt + 120 }),
      signer,
    );
    await refused;
    expect(await connection.query({ '#e': [pairing.id] })).toEqual([]);
    const session = await foundNaming(other, pairing, await announcedKey());
    await expect(client.openGame(session.id)).rejects.toThrow(REFUSAL);
  });

  it('is read anew for each offer, and only from a relay that signs receipts and has a window', async () => {
    const { dev } = backend;
    const rules = dev.example.id;
    const relay = await mockRelay({ events: await (await clientOn(dev)).connection.query({ ids: [rules] }) });
    relay.blobs.set(dev.example.digest, await readExampleModule());
    const client = await clientOn({ relayUrl: relay.url });
    const namedUnder = async (document: object) => {
      Object.assign(relay, document);
      const count = relay.ofKind(3420).length;
      client.challenge({ rules, opponent: await newSigner().getPublicKey() }).catch(() => {});
      await expect.poll(() => relay.ofKind(3420).length, { timeout: 20_000 }).toBe(count + 1);
      return timingKeyOf(relay.ofKind(3420)[count]);
    };
    const limitation = { created_at_lower_limit: 1 };
    expect(await namedUnder({ self: OTHER, limitation })).toBeUndefined();
    expect(await namedUnder({ role: 'timing' })).toBe(OTHER);
    expect(await namedUnder({ self: 'e'.repeat(64) })).toBe('e'.repeat(64));
    expect(await namedUnder({ limitation: {} })).toBeUndefined();
  });
});
