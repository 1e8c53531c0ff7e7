// Makes the project of a new game, from the example game.

import { mkdir, readdir, writeFile } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { EXAMPLE_GAME } from '../../client/rules/example-game.js';
import { Failure } from '../../shared/failure.js';
import { GAME } from '../../shared/module/rule-system.js';
import { fileFault, unless } from '../../shared/system-errors.js';
import { ownManifest, ownTarball, ownText } from './package-files.js';

const json = (value: object): string => `${JSON.stringify(value, null, 2)}\n`;

function gameNamedBy(folder: string): string {
  const name = basename(resolve(folder));
  if (GAME.test(name)) return name;
  const near = name.toLowerCase().replace(/[^a-z\d]/g, '');
  const rule = 'a game’s name is 1 to 32 lowercase letters and digits that start with a letter';
  throw new Failure(
    'usage',
    `cannot name a game "${name}": ${rule}${GAME.test(near) ? `, as in ${near}` : ''}`,
  );
}

function readmeOf(game: string, tarball: string): string {
  return `# ${game}

The rules are in \`rules.ts\`, and cases that test them in \`vectors.json\`.

| Command | Does |
|---|---|
| \`npm install\` | Installs the compiler and rulekeep |
| \`npm start\` | Builds, and prints the address at which you play against a bot |
| \`npm test\` | Builds, and inspects the module with random games and the vectors |
| \`npm run build\` | Builds \`${game}.wasm\` |

After \`npm install\`, [the guide](node_modules/rulekeep/docs/guides/publish-rules.md) tells how to write rules and publish
them. If \`rulekeep\` is not on your \`PATH\`, write \`npx --offline rulekeep\` in this folder.

rulekeep is on no registry, so commit \`${tarball}\`. To upgrade, put a newer tarball beside it and give its
path to \`npm install --save-dev\`. That may change the module's bytes.
`;
}

async function filesFor(game: string): Promise<Record<string, string | Uint8Array>> {
  const { version, devDependencies } = await ownManifest();
  // A path to this installation would break in a clone, and the bare name would be asked of a registry.
  const tarball = `vendor/rulekeep-${version}.tgz`;
  const build = `rulekeep build rules.ts ${game}.wasm`;
  const rules = await ownText(`examples/${EXAMPLE_GAME}/rules.ts`);
  return {
    'rules.ts': rules.replace(`'${EXAMPLE_GAME}'`, `'${game}'`),
    'vectors.json': await ownText(`examples/${EXAMPLE_GAME}/vectors.json`),
    'README.md': readmeOf(game, tarball),
    'package.json': json({
      private: true,
      scripts: {
        build,
        test: `${build} && rulekeep inspect ${game}.wasm --built-from rules.ts --vectors vectors.json --games 20 --report report.json`,
        start: `${build} && rulekeep dev --module ${game}.wasm --opponent --log problems`,
      },
      devDependencies: { assemblyscript: devDependencies.assemblyscript, rulekeep: `file:${tarball}` },
    }),
    'tsconfig.json': json({ extends: 'assemblyscript/std/assembly.json', include: ['*.ts'] }),
    '.gitignore': `node_modules\n${game}.wasm\nreport.json\ndata\n*.key\n!vendor/*.tgz\n`,
    [tarball]: await ownTarball(),
  };
}

/** The folder's name is the game's, which it gives. The folder must be new, or hold only `.git`. */
export async function makeProject(folder: string): Promise<string> {
  const game = gameNamedBy(folder);
  const refuse = (reason: string): never => {
    throw new Failure('usage', `cannot make a project in ${folder}: ${reason}`);
  };
  const fail = (error: unknown): never => refuse(fileFault(error, { ENOTDIR: 'a file is in the way' }));
  const held = await unless('ENOENT', readdir(folder)).catch(fail);
  if (held?.some((name) => name !== '.git')) refuse('the folder is not empty');
  for (const [name, content] of Object.entries(await filesFor(game))) {
    await mkdir(dirname(join(folder, name)), { recursive: true }).catch(fail);
    await writeFile(join(folder, name), content, { flag: 'wx' }).catch(fail);
  }
  return game;
}
