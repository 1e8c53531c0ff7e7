import { expect, it } from 'vitest';
import { COMMANDS } from '../../released/surface/commands.js';
import { rulekeep } from '../../support/command.js';

const flagsIn = (help: string) => [...help.matchAll(/^ {2}(--[a-z-]+)/gm)].map(([, flag]) => flag);

it('lists every released command, and nothing else', async () => {
  const { code, stdout } = await rulekeep(['--help']);
  const commands = [...stdout.matchAll(/^ {2}(?!help|rulekeep)([a-z]+) /gm)].map(([, name]) => name);
  expect([code, commands.sort()]).toEqual([0, Object.keys(COMMANDS).sort()]);
  expect(await rulekeep(['--help-all'])).toMatchObject({ code: 0, stdout });
});

it.each(Object.keys(COMMANDS))('%s has a short help with an example, and a whole one', async (command) => {
  const [short, whole] = [await rulekeep([command, '--help']), await rulekeep([command, '--help-all'])];
  const [common, all] = [flagsIn(short.stdout), flagsIn(whole.stdout)];
  expect([short.code, whole.code]).toEqual([0, 0]);
  expect(all).toEqual(expect.arrayContaining([...common, ...Object.keys(COMMANDS[command].flags)]));
  expect(common.length).toBeLessThanOrEqual(15);
  expect(short.stdout).toContain(
    `--help-all lists ${all.length > common.length ? `all ${all.length}` : 'the same'} flags`,
  );
  expect(short.stdout).toMatch(/^Examples?:\n.*rulekeep /m);
  for (const { stdout } of [short, whole])
    expect(stdout.match(/is RULEKEEP_|env: /g) ?? []).toHaveLength(Math.min(all.length, 1));
});

it('hides a rare flag, but suggests it and heeds its variable', async () => {
  const env = { RULEKEEP_MAX_TAGS: '7', RULEKEEP_PORT: '1' };
  expect((await rulekeep(['serve', '--help'], { env })).stdout).not.toMatch(/max-tags|env: /);
  expect((await rulekeep(['serve', '--max-tag', '1'])).stderr).toContain('Did you mean --max-tags?');
  expect((await rulekeep(['serve', '--help-al'])).stderr).toContain('--help-all');
  expect((await rulekeep(['serve'], { env: { RULEKEEP_MAX_TAGS: 'x' } })).stderr).toContain(
    'RULEKEEP_MAX_TAGS: ',
  );
});
