import { Chess } from 'chess.js';
import fc from 'fast-check';
import { describe, expect, it, onTestFinished } from 'vitest';
import { openHost } from '../../../../index.js';
import { pgnOf, plainTextOf, type Scoresheet } from '../../../../server/pages/board/scoresheet.js';
import { Timeline } from '../../../../server/pages/board/timeline.js';
import { sentence } from '../../../../server/pages/wording.js';
import { turnAfter } from '../../../../shared/session/drafts.js';
import { rulekeep } from '../../../support/command.js';
import { gatherLists, PLAYERS, signedGame, verdictOf } from '../../../support/game.js';
import { readSankiModule } from '../../../support/modules.js';
import { bundleOf, exampleGame, rulesFor } from '../bundle/support.js';

const START = '-rnbqk^bn-r/+p+p+p+p+p+p+p+p/8/8/8/8/+P+P+P+P+P+P+P+P/-RNBQK^BN-R / W/w';
const CHESS = { game: 'sanki', variant: 'chess', position: START, bits: 0 };
const PROMOTIONS = { q: 'queen', r: 'rook', b: 'bishop', n: 'knight' };
/** En passant, both castlings, two promotions, and knights and rooks that need their file or their rank. */
const RICH =
  'e4 a6 e5 d5 exd6 Nc6 dxc7 Be6 cxd8=N Nf6 Nxb7 g6 Nf3 Bg7 Be2 O-O Nc3 Rab8 d3 Rfc8 Be3 h5 Qd2 h4 O-O-O h3 Rhe1 hxg2 Nc5 g1=Q N5e4';

const sankiMove = ({ from, to, promotion }) => JSON.stringify([from, to, PROMOTIONS[promotion] ?? null]);

async function sheetOf(
  game: ReturnType<typeof signedGame>,
  more: Partial<Scoresheet> = {},
): Promise<Scoresheet> {
  const { session } = await gatherLists(game.session, game.events);
  const frames = [{ position: session.position, diagram: undefined, anchor: 0 }];
  return { session, names: {}, moves: [], frames, verdict: null, ...more };
}

function read(pgn: string) {
  const chess = new Chess();
  chess.loadPgn(pgn, { strict: true });
  return chess;
}

describe('PGN', () => {
  it("keeps players' names as text, and says whether the result is confirmed", async () => {
    const names = { [PLAYERS.first.pubkey]: 'a\\"]\n[Result "0-1', [PLAYERS.second.pubkey]: 'Zoë {1-0}' };
    const game = signedGame({ ...CHESS, moves: [], verdict: null, timingRelay: 'wss://x"]' });
    const sheet = await sheetOf(game, { names, verdict: verdictOf('} 0-1', 100) });
    expect(read(pgnOf(sheet)).getHeaders()).toMatchObject({
      White: "a/')/u000a(Result '0-1",
      Black: 'Zoë (1-0)',
      Result: '1-0',
      Date: '2027.01.15',
      TimeControl: '300+3',
      Confirmed: 'no',
    });
    const judgement = { isConfirmed: true, outcome: 'confirmed', reason: 'somebody vouches' } as const;
    expect(read(pgnOf({ ...sheet, judgement })).getHeaders().Confirmed).toBe('yes');
    expect(plainTextOf({ ...sheet, judgement })).toContain('Confirmed: somebody vouches.');
    expect(plainTextOf(sheet)).toContain('Not confirmed');
  });

  it('is only for chess on both sides, from its usual start', async () => {
    const sheet = await sheetOf(signedGame({ ...CHESS, moves: [], verdict: null }));
    const changes = [{}, { variants: { first: 'chess', second: 'ogi' } }, { position: 'k^7/7K^ / W/w' }];
    const written = changes.map((change) => pgnOf({ ...sheet, session: { ...sheet.session, ...change } }));
    expect(written.map(Boolean)).toEqual([true, false, false]);
    expect(pgnOf(await sheetOf(exampleGame()))).toBeUndefined();
  });
});

it.each(['npub1abc vouches', 'wss://relay.example is away', 'relay.example is away', 'ab12cd was not found'])(
  'a sentence keeps the case of %j',
  (text) => expect(sentence(text)).toBe(`${text}.`),
);

describe.skipIf(!process.env.SANKI_WASM)('with the real Sanki module', () => {
  const rich = new Chess();
  for (const san of RICH.split(' ')) rich.move(san);

  it('chess.js reads each game, and would have written each move the same', async () => {
    const host = await openHost(readSankiModule());
    onTestFinished(() => host.close());
    const random = [1, 2, 3].map((seed) => {
      const chess = new Chess();
      for (const choice of fc.sample(fc.noBias(fc.nat()), { seed, numRuns: 120 })) {
        if (!chess.isGameOver()) chess.move(chess.moves()[choice % chess.moves().length]);
      }
      return chess;
    });
    for (const chess of [rich, ...random]) {
      const sheet = await sheetOf(signedGame({ ...CHESS, moves: [], verdict: null }));
      const moves = chess.history({ verbose: true }).map((move, index) => {
        return { ...turnAfter(index), id: `${index}`, move: sankiMove(move), draw: false, at: 0 };
      });
      const frames = await new Timeline(sheet.session, await host.describe()).framesOf(host, moves);
      expect(frames.slice(1).map(({ move }) => move.short)).toEqual(chess.history());
      const pgn = pgnOf({ ...sheet, moves, frames });
      expect(read(pgn).fen()).toBe(chess.fen());
      expect(pgn.split('\n\n')[1]).not.toMatch(/.{80}/);
    }
  });

  it('`replay` prints the same moves', async () => {
    const rules = rulesFor(readSankiModule(), 'sanki');
    const moves = rich.history({ verbose: true }).map(sankiMove);
    const game = signedGame({ ...CHESS, rules: rules.id, moves, verdict: null });
    const file = await bundleOf(game, [rules, ...game.events], readSankiModule());
    const { stdout } = await rulekeep(['replay', '--file', file]);
    expect([...stdout.matchAll(/ s {2}(\S+)$/gm)].map(([, move]) => move)).toEqual(rich.history());
  });
});
