import { expect, it } from 'vitest';
import { PAGE_SIZE } from '../../../../server/pages/catalogue/rule-systems.js';
import { eventId, newestFirst } from '../../../../shared/nostr/event.js';
import { eventually, proxyTo } from '../../../support/cluster.js';
import { signedGame } from '../../../support/game.js';
import { describeWithServices, newDeployment } from '../../../support/services.js';
import { idsOf } from '../../../support/socket.js';
import { catalogueServer, junk, listedIds, nextPath } from '../support.js';

describeWithServices('the catalogue on PostgreSQL and S3', () => {
  it('pages, searches and shows what another node stored', async () => {
    const { location } = await newDeployment();
    const [writer, reader] = [await catalogueServer(location), await catalogueServer(location)];
    const rules = await writer.publishExample();
    const game = signedGame({ rules: rules.id });
    // PostgreSQL holds each permanent event against its id.
    const flood = junk(PAGE_SIZE + 6).map((event) => ({ ...event, id: eventId(event) }));
    await writer.keep([...game.events, ...flood]);

    const first = (await reader.get('/?q=junk')).body;
    const second = (await reader.get(nextPath(first))).body;
    expect(listedIds(first + second)).toEqual(idsOf(flood.toSorted(newestFirst)));
    expect((await reader.get(`/rules/${rules.id}`)).text).toContain('Module held');
    expect((await reader.get(`/games/${game.session.id}`)).text).toContain('5 moves as published');
    expect((await reader.get('/status')).text).toMatch(/39 events.*1 blob/);
  });

  it('says 503 while the database is cut off, and recovers', async () => {
    const { location } = await newDeployment();
    const network = await proxyTo(location.database);
    const server = await catalogueServer({ ...location, database: network.url });
    const { id } = await server.publishExample();
    network.screen = ({ client }) => {
      client.destroy();
      return false;
    };
    for (const path of ['/', `/rules/${id}`, '/games', '/status']) {
      expect((await server.get(path)).status, path).toBe(503);
    }
    network.screen = () => true;
    await eventually(async () => expect(listedIds((await server.get('/')).body)).toEqual([id]));
  });
});
