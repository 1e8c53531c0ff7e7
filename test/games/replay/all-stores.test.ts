import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { describe, expect, it } from 'vitest';
import { replayAll } from '../../../games/replay/all.js';
import { loadSignatureCheck } from '../../../games/replay/sources.js';
import { gamesIn } from '../../../games/stored-games.js';
import { NO_QUOTA } from '../../../relay/store/event-log.js';
import { closing, openStores } from '../../../storage/stores.js';
import {
  exampleGame,
  exampleModule,
  exampleRules,
  receiptFor,
  TIMER,
  timedGame,
} from '../../server/pages/bundle/support.js';
import { account } from '../../support/events.js';
import { GAME_START } from '../../support/game.js';
import { scratchDirectory } from '../../support/scratch.js';
import { describeWithServices, newDeployment, runSql } from '../../support/services.js';

const games = [0, 1, 2].map((index) => timedGame({ start: GAME_START + 100 * index }));
const [, hurt] = games;

const fill = async (location, more = []) =>
  closing(await openStores(location), async ({ log, blobs, key }) => {
    await key.write(TIMER.secretKey, true);
    await blobs.put(Readable.from([exampleModule]));
    const events = [exampleRules, ...games.flatMap((game) => [...game.events, receiptFor(game)]), ...more];
    await log.append(
      events.map((event) => ({ event, json: JSON.stringify(event) })),
      NO_QUOTA,
    );
  });

/** Each game's status, and then what ended the run, if anything did. */
async function statusesIn(location, wanted = games) {
  const statuses = new Map<string, string>();
  const onGame = async ({ id, status }) => void statuses.set(id, status);
  const options = { at: GAME_START + 10, checkSignature: await loadSignatureCheck(), onGame };
  const fault = await closing(await openStores({ ...location, readOnly: true }), async (stores) =>
    replayAll(await gamesIn(stores), options),
  ).catch((error) => error.message);
  return [...wanted.map(({ session }) => statuses.get(session.id)), fault];
}

describe('replay --all over a store', () => {
  it.each([
    ['timing', ['unfinished', 'unfinished', 'unverified', 'unverified']],
    ['archive', ['unverified', 'unverified', 'unverified', 'unverified']],
  ])('in the role %s calls a game under way only if it times that game', async (role, statuses) => {
    const underWay = [
      { timingKey: TIMER.pubkey },
      // The store has signed for other games of this address.
      {},
      { timingKey: account('another timer').pubkey },
      { timingRelay: 'wss://elsewhere.example' },
    ].map((terms, index) =>
      exampleGame({ ...terms, start: GAME_START + 1 + index, moves: ['a1', 'b2'], verdict: null }),
    );
    const data = scratchDirectory();
    await fill(
      { data, role },
      underWay.flatMap(({ events }) => events),
    );
    expect(await statusesIn({ data }, underWay)).toEqual([...statuses, undefined]);
  });
});

describe('replay --all over a damaged data directory', () => {
  it.each([
    ['move', hurt.plies[4], 'uncheckable', undefined],
    ['founding', hurt.challenge, 'uncheckable', undefined],
    ['session', hurt.session, undefined, expect.stringContaining('may hold more games')],
  ])(
    'gives no verdict for the game whose %s it is, and judges the others',
    async (_, event, status, fault) => {
      const data = scratchDirectory();
      await fill({ data });
      const path = join(data, 'events', 'data.mdb');
      const bytes = readFileSync(path);
      for (const sig of [Buffer.from(event.sig), Buffer.from(event.sig, 'hex')])
        for (let at = bytes.indexOf(sig); at !== -1; at = bytes.indexOf(sig)) bytes[at] ^= 1;
      writeFileSync(path, bytes);
      expect(await statusesIn({ data })).toEqual(['confirmed', status, 'confirmed', fault]);
    },
  );
});

describeWithServices('replay --all over PostgreSQL and S3', () => {
  it('judges every game, but none whose move is damaged', async () => {
    const location = { data: scratchDirectory(), ...(await newDeployment()).location };
    await fill(location);
    expect(await statusesIn(location)).toEqual(['confirmed', 'confirmed', 'confirmed', undefined]);
    const sigs = [hurt.plies[4].sig, hurt.plies[0].sig];
    await runSql(location.database, 'UPDATE rulekeep_events SET json = replace(json, $1, $2)', sigs);
    expect(await statusesIn(location)).toEqual(['confirmed', 'uncheckable', 'confirmed', undefined]);
  });
});
