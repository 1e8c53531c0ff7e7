import { build } from 'esbuild';
import { expect, it } from 'vitest';
import * as play from '../../play/play.js';
import { describeInBrowser } from '../support/browser.js';
import { PROJECT_ROOT } from '../support/command.js';

async function bundle() {
  const { outputFiles, metafile } = await build({
    stdin: { contents: "export * from 'rulekeep/play'", resolveDir: PROJECT_ROOT },
    bundle: true,
    minify: true,
    platform: 'browser',
    globalName: 'play',
    metafile: true,
    write: false,
  });
  return { code: outputFiles[0].text, inputs: Object.keys(metafile.inputs) };
}

it('bundles for a browser into under 20 KiB, with @noble/hashes as its only package', async () => {
  const { code, inputs } = await bundle();
  const packages = inputs.flatMap((path) => /node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path)?.[1] ?? []);
  expect(new Set(packages)).toEqual(new Set(['@noble/hashes']));
  expect(code.length).toBeLessThan(20 * 1024);
});

describeInBrowser('rulekeep/play in Chromium', (openPage) => {
  it('seals and rolls so that Node agrees', async () => {
    const page = await openPage('about:blank');
    await page.addScriptTag({ content: (await bundle()).code });
    const round = play.createRound({ game: 'g', seats: ['é'], choices: ['🪨', '📄'] });
    const { sealed, transcript } = await page.evaluate((round) => {
      const inPage = (globalThis as unknown as { play: typeof play }).play;
      const seed = inPage.randomSecret();
      const dice = inPage.createDice(seed, 'dé');
      for (let count = 0; count < 50; count++) dice.next('attack', 2 ** 31 + 1);
      return {
        sealed: inPage.seal(round, 'é', '📄'),
        transcript: { commitment: inPage.commitSeed(seed), seed, word: 'dé', log: dice.log },
      };
    }, round);
    expect(play.openRound(sealed.round, [sealed.secret]).choices.get('é')).toBe('📄');
    expect(play.verify(transcript)).toEqual({ ok: true, rolls: 50 });
  });
});
