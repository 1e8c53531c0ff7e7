import { describe, expect, it } from 'vitest';
import { draftPly } from '../../../shared/session/drafts.js';
import { verdictOf } from '../../support/game.js';
import { readSankiModule } from '../../support/modules.js';
import { join, testDev } from '../support.js';
import { expectLog, expectView, firstLegal, logText, playerOn } from './support.js';

const VARIANTS = ['chess', 'ogi', 'xiongqi'];

describe.skipIf(!process.env.SANKI_WASM)('the company under the real Sanki module', () => {
  async function sankiDev() {
    const dev = await testDev({
      opponent: true,
      matchmaker: true,
      modules: [readSankiModule()],
      limits: { minPow: 0 },
    });
    dev.clock.freeze();
    return { dev, rules: dev.ruleSystems[0].id, opponent: dev.opponent as string, me: await playerOn(dev) };
  }

  it('plays in all nine pairings, and has its late and illegal plies explained', async () => {
    const { dev, rules, opponent, me } = await sankiDev();
    for (const first of VARIANTS) {
      for (const second of VARIANTS) {
        const game = await me.challenge({
          rules,
          opponent,
          seat: 'first',
          variant: first,
          opponentVariant: second,
        });
        await game.move(firstLegal(game.view));
        await expectView(game, { isMyTurn: true, moves: { length: 2 } });
        expect([game.session.variants, (await game.resign()).status]).toEqual([
          { first, second },
          'concluded',
        ]);
      }
    }
    expect(logText(dev)).not.toMatch(/does not count|cannot/);

    dev.scriptOpponent({ moves: ['["e7","e5",null]', '["d8","h4",null]'] });
    const mated = await me.challenge({ rules, opponent, seat: 'first', variant: 'chess' });
    await mated.move('["f2","f3",null]');
    await expectView(mated, { isMyTurn: true });
    await mated.move('["g2","g4",null]');
    await expectView(mated, { status: 'concluded', verdict: verdictOf('checkmate', 0) });

    dev.scriptOpponent({ afterwards: 'silence' });
    const { event } = await me.challenge({ rules, opponent, seat: 'first', timeControl: [[60]] });
    const client = await join(dev);
    const send = async (move: string) =>
      client.publish(
        await dev.sign(draftPly(event, { seat: 'first', step: 1, move, createdAt: dev.clock.now() + 1 })),
      );
    await send('["e2","e5",null]');
    await expectLog(dev, /\(illegal\) in -rnbqk.* and 17 more/);
    dev.clock.advance(61);
    await send('["e2","e4",null]');
    await expectLog(dev, /\(late\) it took 61 s, and first had 60 s left/);
  });

  it('pairs by both players’ wishes for variants', async () => {
    const { dev, rules, me } = await sankiDev();
    const terms = { rules, matchmaker: dev.matchmaker as string };
    const [picky, easy] = await Promise.all([playerOn(dev, 1), playerOn(dev, 2)]);
    const mine = me.enterPool({ ...terms, variant: 'ogi', opponentVariant: 'xiongqi' });
    await expectLog(dev, /nobody else/);
    const pickys = picky.enterPool({ ...terms, variant: 'chess' });
    await expectLog(dev, /their variants conflict/);
    await easy.enterPool(terms);
    const { session, seat } = await mine;
    expect(session.variants).toEqual(
      seat === 'first' ? { first: 'ogi', second: 'xiongqi' } : { first: 'xiongqi', second: 'ogi' },
    );
    dev.clock.advance(3);
    expect((await pickys).session.variants).toEqual({ first: 'chess', second: 'chess' });
  });
});
