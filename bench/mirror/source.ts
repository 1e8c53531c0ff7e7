// Makes a timing relay's store of finished games with their receipts, and a file of the same events for strfry.

import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { withRelay } from '../../client/network/connect.js';
import {
  EXAMPLE_GAME,
  EXAMPLE_MOVES,
  EXAMPLE_POSITION,
  EXAMPLE_VARIANT,
  EXAMPLE_VERDICT,
  readExampleModule,
} from '../../client/rules/example-game.js';
import { inPortions } from '../../mirror/selection.js';
import { serverKeyOf } from '../../relay/receipts/notary.js';
import { NO_QUOTA } from '../../relay/store/event-log.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { receiptFilter } from '../../shared/receipt/format.js';
import {
  draftConclusion,
  draftDirectChallenge,
  draftGameSession,
  draftPly,
  turnAfter,
} from '../../shared/session/drafts.js';
import { ensureKey } from '../../storage/server-key.js';
import { closing, openStores } from '../../storage/stores.js';
import { account, mine, ruleSystem, ruleSystemTags, sha256, sign } from '../../test/support/events.js';
import { launchCommand, listening } from '../../test/support/program.js';
import { freePort } from '../speed/processes.js';
import { cached, HISTORY_START, type Work } from '../speed/work.js';

const PLAYER_COUNT = 200;
const RECEIPTS_AT_ONCE = 200;
const MAX_TRIES = 20;

export interface GameSource {
  data: string;
  /** JSON lines. */
  file: string;
  /** The games name it. */
  port: number;
}

type Terms = Record<'rules' | 'timingRelay' | 'timingKey', string>;

/** Eight events. Six games are under way at any time. */
function gameAt(index: number, terms: Terms): NostrEvent[] {
  const player = (number: number): ReturnType<typeof account> => account(`player ${number % PLAYER_COUNT}`);
  const players = { first: player(index), second: player(index + 1 + (index % 37)) };
  const createdAt = HISTORY_START + 10 * index;
  const offer = { ...terms, game: EXAMPLE_GAME, opponent: players.second.pubkey, createdAt };
  const challenge = mine(
    players.first,
    draftDirectChallenge({ ...offer, seat: 'first', timeControl: [[300, 3, null]] }),
  );
  const opening = { ...terms, position: EXAMPLE_POSITION, variant: EXAMPLE_VARIANT, createdAt };
  const session = sign(players.second, draftGameSession(challenge, opening));
  const plies = EXAMPLE_MOVES.map((move, at) => {
    const turn = turnAfter(at);
    return mine(players[turn.seat], draftPly(session, { ...turn, move, createdAt: createdAt + 10 * at + 9 }));
  });
  const end = draftConclusion(session, { verdict: EXAMPLE_VERDICT, createdAt: createdAt + 55 });
  return [challenge, session, ...plies, mine(players.second, end)];
}

async function fill(data: string, port: number, games: number): Promise<NostrEvent[]> {
  const stores = await openStores({ data });
  return closing(stores, async () => {
    const module = await readExampleModule();
    const rules = ruleSystem(account('publisher'), { tags: ruleSystemTags(sha256(module), EXAMPLE_GAME) });
    const timingKey = serverKeyOf(await ensureKey(stores.key)).pubkey;
    const terms = { rules: rules.id, timingRelay: `ws://127.0.0.1:${port}`, timingKey };
    const events = [rules, ...Array.from({ length: games }, (_, index) => gameAt(index, terms)).flat()];
    await stores.blobs.put(Buffer.from(module));
    for (const some of inPortions(events, 1000)) {
      await stores.log.append(
        some.map((event) => ({ event, json: JSON.stringify(event) })),
        NO_QUOTA,
      );
    }
    return events;
  });
}

async function receiptsOf(data: string, port: number, sessions: readonly string[]): Promise<NostrEvent[]> {
  const server = launchCommand(['serve', `--port=${port}`, `--data=${data}`]);
  const receipts: NostrEvent[] = [];
  try {
    await withRelay((await listening(server)).relayUrl, {}, async (relay) => {
      for (const some of inPortions(sessions, RECEIPTS_AT_ONCE)) {
        let events: NostrEvent[] = [];
        // A busy relay answers with the receipts that it has signed so far.
        for (let tries = 0; tries < MAX_TRIES && events.length < some.length; tries++)
          ({ events } = await relay.query(receiptFilter(some)));
        receipts.push(...events);
      }
    });
  } finally {
    await server.stop();
  }
  if (receipts.length !== sessions.length) throw new Error(`only ${receipts.length} receipts were signed`);
  return receipts;
}

export async function gameSource(work: Work, games: number): Promise<GameSource> {
  const directory = await cached(join(work.directory, `mirrored-games-${games}`), async (draft) => {
    const [data, port] = [join(draft, 'data'), await freePort()];
    const events = await fill(data, port, games);
    const sessions = events.flatMap(({ kind, id }) => (kind === Kind.gameSession ? id : []));
    const all = [...events, ...(await receiptsOf(data, port, sessions))];
    writeFileSync(join(draft, 'events.jsonl'), all.map((event) => `${JSON.stringify(event)}\n`).join(''));
    writeFileSync(join(draft, 'port'), String(port));
  });
  const port = Number(readFileSync(join(directory, 'port'), 'utf8'));
  return { data: join(directory, 'data'), file: join(directory, 'events.jsonl'), port };
}
