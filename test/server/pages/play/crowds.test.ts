import { nsecEncode } from 'nostr-tools/nip19';
import { expect, it } from 'vitest';
import { draftDirectChallenge } from '../../../../shared/session/drafts.js';
import { clientOn } from '../../../client/game/support.js';
import { describeInBrowser } from '../../../support/browser.js';
import { account, now, sign } from '../../../support/events.js';
import { gameServer } from '../game/support.js';
import { bringKey, makeLink, press, sees, setInSight } from './support.js';

function challenge(server, from, opponent: string, createdAt: number, seconds: number) {
  const draft = draftDirectChallenge({
    game: 'tictactoe',
    rules: server.rules.id,
    timingRelay: server.httpUrl.replace('http', 'ws'),
    timeControl: [[seconds, null, null]],
    opponent,
    createdAt,
    acceptUntil: createdAt + 3600,
  });
  return sign(from, { ...draft, tags: [...draft.tags, ['nonce', '0', '0']] });
}

describeInBrowser('a player whom many want', (openPage) => {
  it('lists a known player before a flood, moves no row for a later stranger, and can show them all', async () => {
    const server = await gameServer();
    const page = await openPage(`${server.httpUrl}/play`);
    const own = account('own');
    const [friend, time] = [account('friend'), now() - 100];
    const flood = (name: string, at: number) =>
      Array.from({ length: 12 }, (_, index) => challenge(server, account(name + index), own.pubkey, at, 1));
    await server.keep([
      challenge(server, own, friend.pubkey, time, 600),
      ...flood('early', time),
      challenge(server, friend, own.pubkey, time + 1, 600),
      ...flood('late', time + 2),
    ]);
    await bringKey(page, nsecEncode(own.secretKey));
    const rows = () => page.locator('.inbox li:has(.person)').allTextContents();
    await expect.poll(async () => (await rows())[0], { timeout: 20_000 }).toContain('10:00');
    await press(page, 'Show more');
    await press(page, 'Show more');
    await expect.poll(rows).toHaveLength(25);
    const before = await rows();
    (await clientOn(server)).challenge({ rules: server.rules.id, opponent: own.pubkey }).catch(() => {});
    await expect.poll(rows, { timeout: 20_000 }).toEqual([...before, expect.any(String)]);
  });

  it('starts one short clock at a time, even after a reload, though friends wait at two links', async () => {
    const server = await gameServer();
    const socket = await server.connect();
    const ada = await openPage(`${server.httpUrl}/play`);
    const links = [await makeLink(ada, 'Rapid')];
    await ada.goBack();
    links.push(await makeLink(ada, 'Rapid'));
    await setInSight(ada, false);
    for (const link of links) {
      const friend = await openPage(link);
      await press(friend, 'Accept');
      await friend.getByText('Waiting. The game starts').waitFor();
    }
    await ada.waitForTimeout(2000);
    await setInSight(ada, true);
    for (const reloads of [false, true]) {
      if (reloads) await ada.reload();
      await sees(ada, 'Your move');
      await ada.waitForTimeout(1500);
      expect(await socket.query({ kinds: [3422] })).toHaveLength(1);
    }
  });
});
