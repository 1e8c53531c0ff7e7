// Makes malformed and odd frames, and checks that the relay answers them and stays up.

import { varint } from '../../shared/negentropy/wire.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { account, now, sign } from '../../test/support/events.js';
import type { Frame } from '../../test/support/relay-peer.js';
import { jsonOf, mutateBytes, mutateJson, mutateTags, mutateValue, ODD_TEXTS } from './mutations.js';
import { connectPeer } from './peers.js';
import type { Random } from './random.js';
import type { Target } from './target.js';
import { type Trial, times } from './trial.js';

type Maker = (random: Random, target: Target, id: string) => string | Buffer;

const FRAMES_PER_CONNECTION = 100;
const KINDS: readonly number[] = [0, 1, 4, 5, 6, 62, 1059, 10_063, 20_001, 22_242, 30_001];
const author = account('oddity');

function goodFilter(random: Random, { events }: Target): Record<string, unknown> {
  const { id, pubkey, kind } = random.pick(events);
  const fields = Object.entries({
    ...{ ids: [id], authors: [pubkey], kinds: [kind, 1], since: 1, until: now() + 60, search: 'sanki' },
    ...{ '#e': [id], '#p': [pubkey], '#game': ['sanki'], '#t': [random.pick(ODD_TEXTS)] },
  });
  return {
    limit: 2,
    ...Object.fromEntries(fields.filter(() => random.oneIn(3))),
    '#x': random.oneIn(2) ? ['a'] : undefined,
  };
}

/** Rightly signed, and wrong or strange in any other way. */
function oddEvent(random: Random, { events }: Target): NostrEvent {
  const model = random.pick(random.oneIn(3) ? events.slice(0, 1) : events);
  const content = random.pick(ODD_TEXTS).toWellFormed();
  if (random.oneIn(2)) {
    return sign(author, {
      ...model,
      tags: mutateTags(random, model.tags),
      ...(random.oneIn(3) && { content }),
    });
  }
  const tags = [
    ['e', model.id],
    ['a', `30001:${author.pubkey}:`],
    ['d', ''],
    ['expiration', `${2 ** 40}`],
    ['relay', 'a'],
  ];
  const created_at = random.pick([0, now(), 2 ** 32, 2 ** 48 - 1]);
  return sign(author, { kind: random.pick(KINDS), created_at, tags: mutateTags(random, tags), content });
}

function negentropyMessage(random: Random): Buffer {
  const ranges = times(random.below(5), () => {
    const [prefixBytes, ids] = [random.pick([0, 0, 1, 32]), random.below(3)];
    const payload = random.pick([[0], [1, ...random.bytes(16)], [2, ids, ...random.bytes(32 * ids)]]);
    return [...varint(1 + random.below(2 ** 30)), prefixBytes, ...random.bytes(prefixBytes), ...payload];
  });
  return Buffer.from([0x61, ...ranges.flat(), 0, 0, 2, 0]);
}

export const FRAME_MAKERS = {
  frames(random, target, id): string | Buffer {
    if (random.oneIn(12)) return JSON.stringify(['EVENT', oddEvent(random, target)]);
    if (random.oneIn(50)) return random.bytes(random.below(200));
    const event = random.pick(target.events);
    const models = [
      ['EVENT', event],
      ['EVENT', event],
      ['AUTH', event],
      ['CLOSE', id],
      ['COUNT', id, { kinds: [1] }],
    ];
    return mutateJson(random, random.pick(models));
  },
  filters(random, target, id): string {
    const filters = times(1 + random.below(2), () => mutateValue(random, goodFilter(random, target)));
    return jsonOf(random, [random.pick(['REQ', 'REQ', 'COUNT']), id, ...filters]);
  },
  'NIP-77 messages'(random, _target, id): string {
    const message = mutateBytes(random, negentropyMessage(random)).toString('hex');
    const frame = random.oneIn(2)
      ? ['NEG-MSG', id, message]
      : ['NEG-OPEN', id, { kinds: [3417], limit: 50 }, message];
    return random.oneIn(5) ? mutateJson(random, frame) : JSON.stringify(frame);
  },
} satisfies Record<string, Maker>;

/** The prefix of a refusal, or else the verb. */
function kindOf([verb, id, ...rest]: Frame): string {
  const reason = verb === 'NOTICE' ? id : verb === 'OK' ? rest[1] : rest[0];
  return (typeof reason === 'string' && /^[a-z-]+(?=:)/.exec(reason)?.[0]) || verb;
}

/** The connection must stay open and answer, and the relay must never blame itself with `error:`. */
export async function sendFrames(
  trial: Trial,
  target: Target,
  name: keyof typeof FRAME_MAKERS,
  count: number,
  tally: (answer: string) => void,
): Promise<void> {
  const isNegentropy = name === 'NIP-77 messages';
  // The relay takes eight reconciliations at once, and one message at a time in each.
  const burst = isNegentropy ? 4 : FRAMES_PER_CONNECTION;
  for (let sent = 0; sent < count; ) {
    const peer = await connectPeer(target.port);
    for (const end = Math.min(sent + FRAMES_PER_CONNECTION, count); sent < end; ) {
      const ids = times(Math.min(burst, end - sent), (n) => `${n}`);
      peer.divert(() => {});
      if (isNegentropy) await Promise.all(ids.map((id) => peer.ask('NEG-OPEN', id, { ids: [] }, '61')));
      peer.divert((frame) => {
        if (frame[1] === 'sentinel' || frame[0] === 'EVENT' || frame[0] === 'AUTH') return;
        tally(kindOf(frame));
        trial.expect(
          kindOf(frame) !== 'error',
          `input ${sent} or one just before got ${JSON.stringify(frame)}`,
        );
      });
      for (const id of ids) peer.socket.send(FRAME_MAKERS[name](trial.random, target, id));
      sent += ids.length;
      await peer.ask('COUNT', 'sentinel', { ids: [] });
    }
    peer.close();
  }
}
