import { expect, it } from 'vitest';
import { account, sign } from '../../support/events.js';
import { testServer } from '../../support/server.js';

it('frames events on each side of every length boundary, in any script, live and stored', async () => {
  const server = await testServer();
  const [writer, reader] = [await server.connect(), await server.connect()];
  const id = 'é将🎲';
  const note = (content: string) => sign(account('alice'), { created_at: 1, content });
  const events = ['a', 'é', '🎲'].flatMap((letter) => {
    const bytes = Buffer.byteLength(JSON.stringify(['EVENT', id, note(letter)]));
    return [65_535, 65_536, 65_537].map((size) => note(letter + 'x'.repeat(size - bytes)));
  });
  reader.send('REQ', id, {});
  await reader.take(([verb]) => verb === 'EOSE');
  await writer.publishAll(events);
  for (const event of events) expect(await reader.nextEvent(id)).toEqual(event);
  reader.send('REQ', id, {});
  for (const _ of events) expect(events).toContainEqual(await reader.nextEvent(id));

  for (const size of [125, 126, 127]) {
    const name = '将'.repeat(30).padEnd(30 + size - Buffer.byteLength('["COUNT","",{"count":9}]') - 90, 'x');
    reader.send('COUNT', name, {});
    expect(await reader.take(([verb]) => verb === 'COUNT')).toEqual(['COUNT', name, { count: 9 }]);
  }
});
