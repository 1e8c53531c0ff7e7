// Steps over each limit, and expects the refusal that names it.

import { DEFAULT_LIMITS } from '../../../server/limits.js';
import type { EventTemplate } from '../../../shared/nostr/event.js';
import { Kind } from '../../../shared/nostr/kinds.js';
import { MAX_PERMANENT_EVENT_BYTES } from '../../../shared/nostr/retention.js';
import { account, mine, now, ruleSystemTags, sign } from '../../../test/support/events.js';
import type { RelayPeer } from '../../../test/support/relay-peer.js';
import { uploadToken } from '../../../test/support/tokens.js';
import { connectPeer, HANDSHAKE, rawSocket, requestText, statusOn, UPLOADER, upload } from '../peers.js';
import { Server } from '../processes.js';
import { KIB, type Trial, times, unlessHung } from '../trial.js';
import { type Abuse, STRANGER } from './bad-client.js';

interface Overstep {
  refusal: RegExp;
  /** A limit that is too high to reach here is lowered, on a server of its own. */
  isLowered?: boolean;
  attempt(peer: RelayPeer, port: number, trial: Trial): Promise<unknown>;
}

const { maxFrameBytes, maxTags, maxFilters, maxSubscriptions, rateLimit, maxBlobBytes } = DEFAULT_LIMITS;
const author = account('overstepper');

async function publish(peer: RelayPeer, template: Partial<EventTemplate>, bits: number = 0): Promise<string> {
  return (await peer.publish(bits > 0 ? mine(author, template, bits) : sign(author, template))).message;
}

async function request(peer: RelayPeer, id: string, filters: unknown[]): Promise<unknown> {
  return (await peer.ask('REQ', id, ...filters))[2];
}

/** The answer to the last of `count` attempts. */
async function lastOf(count: number, attempt: (n: number) => Promise<unknown>): Promise<unknown> {
  for (let n = 1; n < count; n++) await attempt(n);
  return attempt(count);
}

async function status(trial: Trial, port: number, text: string, from: string = STRANGER): Promise<number> {
  return statusOn(await rawSocket(trial, port, from, text));
}

const ruleSystem = (content: string, tags: string[][] = []): Partial<EventTemplate> => ({
  kind: Kind.ruleSystem,
  tags: [...ruleSystemTags(), ...tags],
  content,
});
const put = (path: string, length: number): string =>
  requestText(`PUT ${path}`, { Authorization: uploadToken(UPLOADER, 'a'), 'Content-Length': length });
const LOWERED: string[] = [
  ...['--daily-permanent-bytes', '4KiB', '--event-quota-bytes', '64KiB', '--event-reserve-bytes', '0'],
  ...['--blob-quota-bytes', '64KiB', '--max-blobs', '2', '--max-limit', '2', '--min-rule-system-pow', '11'],
  ...['--max-connections', '20', '--max-connections-per-address', '15', '--ordinary-quota-percent', '100'],
];

const OVERSTEPS: Readonly<Record<string, Overstep>> = {
  'max-frame-bytes': {
    refusal: /^invalid: a message/,
    attempt: (peer) => publish(peer, { content: 'x'.repeat(maxFrameBytes) }),
  },
  'twice max-frame-bytes': {
    refusal: /^1009$/,
    attempt(peer): Promise<unknown> {
      peer.send('x'.repeat(2 * maxFrameBytes));
      return unlessHung('the close', peer.closed);
    },
  },
  'max-tags': {
    refusal: /^invalid:.* tags/,
    attempt: (peer) => publish(peer, { tags: times(maxTags + 1, () => ['t']) }),
  },
  'max-filters': {
    refusal: /^invalid:.* filters/,
    attempt: (peer) =>
      request(
        peer,
        'a',
        times(maxFilters + 1, () => ({})),
      ),
  },
  'max-subscriptions': {
    refusal: /^rate-limited:.* subscriptions/,
    attempt: (peer) => lastOf(maxSubscriptions + 1, (n) => request(peer, `${n}`, [{ ids: [] }])),
  },
  'subscription id': { refusal: /^invalid:.* id/, attempt: (peer) => request(peer, 'x'.repeat(65), [{}]) },
  'search length': {
    refusal: /^invalid: search/,
    attempt: (peer) => request(peer, 'a', [{ search: 'x'.repeat(257) }]),
  },
  'min-pow': { refusal: /^pow:/, attempt: (peer) => publish(peer, ruleSystem(''), 9) },
  'max-past-seconds': {
    refusal: /in the past/,
    attempt: (peer) => publish(peer, { kind: Kind.gameSession, created_at: now() - 2 }),
  },
  'max-future-seconds': {
    refusal: /in the future/,
    attempt: (peer) => publish(peer, { kind: Kind.gameSession, created_at: now() + 90 }),
  },
  'size of a permanent event': {
    refusal: /^invalid: a permanent event/,
    attempt: (peer) => publish(peer, ruleSystem('', [['alt', 'x'.repeat(MAX_PERMANENT_EVENT_BYTES)]]), 10),
  },
  'rate-limit': {
    refusal: /^rate-limited:.* signer/,
    async attempt(peer): Promise<unknown> {
      const notes = times(rateLimit + 1, (n) => sign(account('hasty'), { content: `${n}` }));
      return (await Promise.all(notes.map((note) => peer.publish(note)))).at(-1)?.message;
    },
  },
  'max-blob-bytes': {
    refusal: /^413$/,
    attempt: (_, port, trial) => status(trial, port, put('/upload', maxBlobBytes + 1)),
  },
  'size of a mirror request': {
    refusal: /^413$/,
    attempt: (_, port, trial) => status(trial, port, put('/mirror', 9 * KIB) + ' '.repeat(9 * KIB)),
  },
  'size of headers': {
    refusal: /^431$/,
    attempt: (_, port, trial) => status(trial, port, requestText('GET /', { Cookie: 'x'.repeat(17 * KIB) })),
  },
  'min-rule-system-pow': {
    isLowered: true,
    refusal: /^pow:/,
    attempt: (peer) => publish(peer, ruleSystem(''), 10),
  },
  'daily-permanent-bytes': {
    isLowered: true,
    refusal: /^rate-limited:.* per day/,
    attempt: (peer) => lastOf(2, (n) => publish(peer, ruleSystem(`${n}`.repeat(2 * KIB)), 11)),
  },
  'event-quota-bytes': {
    isLowered: true,
    refusal: /^blocked:.* quota/,
    attempt: (peer) => lastOf(3, (n) => publish(peer, { content: `${n}`.repeat(25 * KIB) })),
  },
  'max-limit': {
    isLowered: true,
    refusal: /^more$/,
    attempt: (peer) => request(peer, 'a', [{ limit: 100 }]),
  },
  'blob-quota-bytes': {
    isLowered: true,
    refusal: /^507$/,
    attempt: (_, port, trial) => status(trial, port, put('/upload', 65 * KIB)),
  },
  'max-blobs': {
    isLowered: true,
    refusal: /^507$/,
    attempt: (_, port) => lastOf(3, async (n) => (await upload(port, Buffer.from(`${n}`))).status),
  },
  'max-connections-per-address': {
    isLowered: true,
    refusal: /^429$/,
    attempt: (_, port, trial) => lastOf(16, () => status(trial, port, HANDSHAKE, '127.0.0.3')),
  },
  'max-connections': {
    isLowered: true,
    refusal: /^429$/,
    attempt: (_, port, trial) => lastOf(6, () => status(trial, port, HANDSHAKE, '127.0.0.4')),
  },
};

export const PAST_EACH_LIMIT: Abuse = {
  async run(trial, standard): Promise<string> {
    const lowered = await Server.start(trial, trial.directory(), LOWERED);
    for (const [name, { isLowered, refusal, attempt }] of Object.entries(OVERSTEPS)) {
      const { port } = isLowered ? lowered : standard;
      const peer = await connectPeer(port, STRANGER);
      const answer = String(await attempt(peer, port, trial));
      trial.expect(refusal.test(answer), `passing ${name} gave "${answer}"`);
      peer.close();
    }
    return `${Object.keys(OVERSTEPS).length} limits passed`;
  },
};
