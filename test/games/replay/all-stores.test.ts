import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { describe, expect, it } from 'vitest';
import { replayAll } from '../../../games/replay/all.js';
import { loadSignatureCheck } from '../../../games/replay/sources.js';
import { gamesIn } from '../../../games/stored-games.js';
import { NO_QUOTA } from '../../../relay/store/event-log.js';
import { closing, openStores } from '../../../storage/stores.js';
import { exampleModule, exampleRules, receiptFor, timedGame } from '../../server/pages/bundle/support.js';
import { GAME_START } from '../../support/game.js';
import { scratchDirectory } from '../../support/scratch.js';
import { describeWithServices, newDeployment, runSql } from '../../support/services.js';

const games = [0, 1, 2].map((index) => timedGame({ start: GAME_START + 100 * index }));
const [, hurt] = games;

const fill = async (location) =>
  closing(await openStores(location), async ({ log, blobs }) => {
    await blobs.put(Readable.from([exampleModule]));
    const events = [exampleRules, ...games.flatMap((game) => [...game.events, receiptFor(game)])];
    await log.append(
      events.map((event) => ({ event, json: JSON.stringify(event) })),
      NO_QUOTA,
    );
  });

/** Each game's status, and then what ended the run, if anything did. */
async function statusesIn(location) {
  const statuses = new Map<string, string>();
  const onGame = async ({ id, status }) => void statuses.set(id, status);
  const options = { checkSignature: await loadSignatureCheck(), onGame };
  const fault = await closing(await openStores({ ...location, readOnly: true }), (stores) =>
    replayAll(gamesIn(stores), options),
  ).catch((error) => error.message);
  return [...games.map(({ session }) => statuses.get(session.id)), fault];
}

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
