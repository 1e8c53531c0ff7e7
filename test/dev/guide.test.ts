import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';

import { PROJECT_ROOT, startProgram } from '../support/command.js';
import { describeInstalled } from '../support/packed.js';
import { scratchDirectory } from '../support/scratch.js';

import { testDev } from './support.js';

const guide = readFileSync(join(PROJECT_ROOT, 'docs/guides/build-a-client.md'), 'utf8');
const blockIn = (language: string) => guide.split(`\`\`\`${language}\n`)[1].split('```')[0];

describeInstalled('the guide, with the linked package', () => {
  it("runs the guide's Vitest file in a project of its own, also over wss://", async () => {
    const cwd = scratchDirectory();
    mkdirSync(join(cwd, 'node_modules'));
    symlinkSync(PROJECT_ROOT, join(cwd, 'node_modules/rulekeep'));
    for (const name of ['nostr-tools', 'vitest', 'ws']) {
      symlinkSync(join(PROJECT_ROOT, 'node_modules', name), join(cwd, 'node_modules', name));
    }
    writeFileSync(join(cwd, 'plain.test.ts'), blockIn('ts'));
    writeFileSync(join(cwd, 'tls.test.ts'), blockIn('ts').replace('startDev()', 'startDev({ tls: true })'));
    // A linked package counts as source, which an installed one does not.
    writeFileSync(
      join(cwd, 'vitest.config.mjs'),
      'export default { test: { server: { deps: { external: [/dist/] } } } };',
    );
    const { caFile } = await testDev({ tls: true, caDirectory: cwd });
    const env = { NO_COLOR: '1', RULEKEEP_CA_DIR: cwd, NODE_EXTRA_CA_CERTS: caFile as string };
    const args = ['node_modules/vitest/vitest.mjs', 'run', '--maxWorkers=1', '--testTimeout=30000'];
    const { code, stdout, stderr } = await startProgram(process.execPath, args, { cwd, env }).finished;
    expect([code, stderr]).toEqual([0, '']);
    expect(stdout).toMatch(/Tests +4 passed/);
  });
});
