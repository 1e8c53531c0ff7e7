// Strangers who try to make other people's moves late, or to leave no room for them.
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { Kind } from '../../../shared/nostr/kinds.js';
import { draftPly } from '../../../shared/session/drafts.js';
import { account, mine, now, sign } from '../../../test/support/events.js';
import type { RelayPeer } from '../../../test/support/relay-peer.js';
import { connectPeer, UPLOADER } from '../peers.js';
import { KIB, type Trial, times } from '../trial.js';
import { type Abuse, STRANGER, strangerAt } from './bad-client.js';
import { gameEvents, LONG_GAME_PLAYERS, playersNamed } from './game.js';

async function stranger(trial: Trial, port: number, from: string = STRANGER): Promise<RelayPeer> {
  const peer = await connectPeer(port, from);
  trial.atEnd(peer.close);
  return peer;
}

/** Sends a few at a time. Says how many were taken, and why the next was not. */
async function untilRefused(
  peer: RelayPeer,
  max: number,
  make: (n: number) => NostrEvent,
): Promise<[number, string]> {
  for (let taken = 0; taken < max; taken += 4) {
    const answers = await Promise.all(times(4, (n) => peer.publish(make(taken + n))));
    const refused = answers.findIndex(({ ok }) => !ok);
    if (refused >= 0) return [taken + refused, answers[refused]?.message ?? ''];
  }
  return [max, 'nothing'];
}

const emptyTags = (): NostrEvent => sign(account(), { tags: times(5000, () => ['t', '']) });
const distinctTags = (trial: Trial): string[][] => times(5000, () => ['t', trial.random.hex(4)]);

function searchers(kind: number): Abuse {
  return {
    async run(trial, { port }): Promise<string> {
      const peer = await stranger(trial, port);
      const count = trial.size(256, 16);
      const filters = times(32, (n) => ({ search: `aaaaa${n}`, limit: 0 }));
      await Promise.all(times(count, (n) => peer.subscribe(`${n}`, ...filters)));
      await peer.publishAll(times(4, (n) => sign(account(), { kind, content: 'a'.repeat(500_000 + n) })));
      return `${count} subscriptions of 32 searches, and four events of 500 KB`;
    },
  };
}

export const SPOILERS: Readonly<Record<string, Abuse>> = {
  'a deletion that names one large note again and again': {
    async run(trial, { port }): Promise<string> {
      const peer = await stranger(trial, port);
      const note = sign(account('owner'), { content: 'x'.repeat(400_000) });
      const tags = times(trial.size(1500, 100), () => ['e', note.id]);
      await peer.publishAll([
        note,
        ...['other', 'owner'].map((name) => sign(account(name), { kind: Kind.deletion, tags })),
      ]);
      trial.expect((await peer.count({ ids: [note.id] })) === 0, 'the note was not deleted');
      return `400 KB, named ${tags.length} times by a stranger and then by its author`;
    },
  },
  'deleting, replacing and erasing events with many tags': {
    async run(trial, { port }): Promise<string> {
      const peer = await stranger(trial, port);
      const author = account('tagger');
      const count = trial.size(25, 2);
      const tagged = (kind: number, n: number): NostrEvent =>
        sign(author, { kind, created_at: 1, tags: [['d', `${n}`], ...distinctTags(trial).slice(1)] });
      const [deleted = [], erased = [], replaced = []] = [1, 7, 30_023].map((kind) =>
        times(count, (n) => tagged(kind, n)),
      );
      await peer.publishAll([...deleted, ...erased, ...replaced]);
      await peer.publishAll([
        sign(author, { kind: Kind.deletion, tags: deleted.map(({ id }) => ['e', id]) }),
        ...times(count, (n) => sign(author, { kind: 30_023, tags: [['d', `${n}`]] })),
        sign(author, { kind: Kind.vanish, tags: [['relay', 'ALL_RELAYS']] }),
      ]);
      trial.expect((await peer.count({ authors: [author.pubkey] })) === 1, 'not all was removed');
      return `${count} of each, with 5,000 tags`;
    },
  },
  'searches that meet large ephemeral events': searchers(20_001),
  'searches that meet large stored events': searchers(1),
  'notes with many tags, from three addresses': {
    async run(trial, { port }): Promise<string> {
      const peers = await Promise.all(times(3, (n) => stranger(trial, port, strangerAt(n))));
      const ends = await Promise.all(peers.map((peer) => untilRefused(peer, trial.size(1000, 4), emptyTags)));
      const isStopped = ends.every(([, why]) => /^rate-limited: .* per day from this address/.test(why));
      trial.expect(trial.isShort || isStopped, `they ended with ${ends}`);
      return `each sent ${ends[0]?.[0]} notes of 5,000 empty tags, until "${ends[0]?.[1]}"`;
    },
  },
  'notes that fill a small quota': {
    flags: ['--event-quota-bytes', '8MiB'],
    async run(trial, { port }): Promise<string> {
      const peer = await stranger(trial, port);
      const [large] = await untilRefused(peer, 100, emptyTags);
      const [small, why] = await untilRefused(peer, 1000, () =>
        sign(account(), { content: 'x'.repeat(4 * KIB) }),
      );
      trial.expect(/quota/.test(why), `they ended with ${why}`);
      return `${large} large and ${small} small notes were taken, and new games went on`;
    },
  },
  'self-made games that draw on a small reserve': {
    flags: ['--event-quota-bytes', '1MiB', '--event-reserve-bytes', '1MiB'],
    stopsNewGames: true,
    async run(trial, { port }): Promise<string> {
      const peers = await Promise.all(times(3, (n) => stranger(trial, port, strangerAt(n))));
      const games = times(12, (n) => {
        const players = playersNamed(`self-made ${n}`);
        const [challenge, session] = gameEvents(port, 'a'.repeat(64), players);
        return { author: players.first, founding: [challenge, session] as NostrEvent[] };
      });
      const [first] = peers as [RelayPeer];
      await first.publishAll(games.flatMap(({ founding }) => founding));
      for (const length of [15_000, 0]) {
        await untilRefused(first, 1000, () =>
          sign(account(), { kind: Kind.gameSession, content: 'x'.repeat(length) }),
        );
      }
      const taken: number[] = [];
      for (const [index, peer] of peers.entries()) {
        const ply = (n: number, ...padding: string[][]): NostrEvent => {
          const { author, founding } = games[4 * index + (n % 4)] as (typeof games)[number];
          const draft = draftPly(founding[1] as NostrEvent, {
            seat: 'first',
            step: n + 1,
            move: 'a1',
            createdAt: now() + 1,
          });
          return mine(author, { ...draft, tags: [...padding, ...draft.tags] });
        };
        trial.expect(
          !(await peer.publish(ply(0, ['x', 'x'.repeat(4 * KIB)]))).ok,
          'a padded ply got into the reserve',
        );
        const [count, why] = await untilRefused(peer, 400, ply);
        trial.expect(/quota/.test(why), `they ended with ${why}`);
        taken.push(count);
      }
      return `three addresses got ${taken.join(', ')} plain plies in, and no padded one`;
    },
  },
  'requests to vanish, on a closed relay': {
    flags: [UPLOADER, ...Object.values(LONG_GAME_PLAYERS)].flatMap(({ pubkey }) => ['--writer', pubkey]),
    stopsNewGames: true,
    async run(trial, { port }): Promise<string> {
      const peer = await stranger(trial, port);
      const request = (name: string, created_at: number, content: string = ''): NostrEvent =>
        sign(account(name), { kind: Kind.vanish, created_at, content, tags: [['relay', 'ALL_RELAYS']] });
      trial.expect(
        !(await peer.publish(request('large', 1, 'x'.repeat(400 * KIB)))).ok,
        'a large request was taken',
      );
      const keys = trial.size(100, 3);
      await peer.publishAll(times(keys * 10, (n) => request(`key ${n % keys}`, n)));
      const kept = await peer.count({ kinds: [Kind.vanish] });
      trial.expect(kept === keys, `${kept} requests were kept`);
      return `${keys} keys sent ten each, and one each was kept`;
    },
  },
};
