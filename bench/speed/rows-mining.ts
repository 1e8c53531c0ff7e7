// Measures our proof of work against that of nostr-tools.

import { minePow } from 'nostr-tools/nip13';
import { mine } from '../../publisher/publish/mine.js';
import { unixSeconds } from '../../shared/clock.js';
import { eventId, type NostrEvent, tagValue, type UnsignedEvent } from '../../shared/nostr/event.js';
import { DEFAULT_MIN_POW_BITS, leadingZeroBits } from '../../shared/nostr/proof-of-work.js';
import { WrongAnswer } from './checks.js';
import { type Bench, interleave, type Row } from './rounds.js';

interface Miner {
  name: string;
  mine(event: UnsignedEvent): Promise<UnsignedEvent & { id: string }>;
}

const MINERS: readonly Miner[] = [
  { name: 'rulekeep', mine: (event) => mine(event, DEFAULT_MIN_POW_BITS, { threads: 1 }) },
  { name: 'nostr-tools', mine: async (event) => minePow(event, DEFAULT_MIN_POW_BITS) },
];

/** Both count their nonce up by one, so it tells how many hashes they tried. */
async function hashesPerSecond(miner: Miner, events: readonly NostrEvent[]): Promise<number> {
  let hashes = 0;
  let ms = 0;
  for (const { pubkey, kind, tags, content } of events) {
    const created_at = unixSeconds();
    const start = performance.now();
    const mined = await miner.mine({ pubkey, kind, content, created_at, tags: tags.slice(0, -1) });
    const took = performance.now() - start;
    if (eventId(mined) !== mined.id || leadingZeroBits(mined.id) < DEFAULT_MIN_POW_BITS) {
      throw new WrongAnswer(`${miner.name} did not mine the event`);
    }
    // `minePow` starts its count again with each new second.
    if (mined.created_at !== created_at) continue;
    hashes += Number(tagValue(mined, 'nonce'));
    ms += took;
  }
  return (hashes * 1000) / ms;
}

export async function miningRows(bench: Bench): Promise<Row[]> {
  const lines = (await bench.work.unmined()).slice(0, bench.work.scale.burst / 100);
  const events = lines.map((line): NostrEvent => JSON.parse(line.toString()));
  const [ours, reference] = await interleave(
    bench,
    MINERS,
    1,
    async () => (miner) => hashesPerSecond(miner, events),
  );
  return [
    {
      work: 'Mining a Rule System, hashes on one core',
      unit: '/s',
      ours,
      reference,
      target: { atLeast: 10 },
    },
  ];
}
