// `rulekeep init` makes the project of a new game.

import { relative, resolve } from 'node:path';
import type { Command } from 'commander';
import { makeProject } from '../../../publisher/init/project.js';
import { printable, shellWord } from '../../../shared/printable.js';
import { addExample } from '../../flags/parsers.js';
import { type Io, print } from '../../io.js';
import { rows } from '../../output/rows.js';

export async function run(io: Io, folder: string): Promise<number> {
  const game = await makeProject(folder);
  // cmd.exe knows no single quotes.
  const word = process.platform === 'win32' ? `"${printable(folder, 4096)}"` : shellWord(folder);
  const lines = [
    `made ${game}, with the rules of tic-tac-toe to start from`,
    ...rows(
      [
        ['rules.ts', 'the rules'],
        ['vectors.json', 'cases for "npm test"'],
        ['README.md', 'the commands, and the way to the guide'],
      ],
      14,
    ),
    '',
    'Play it:',
    ...(relative('.', resolve(folder)) === '' ? [] : [`  cd ${word}`]),
    '  npm install',
    '  npm start',
  ];
  print(io.stdout, lines.join('\n'));
  return 0;
}

export function define(command: Command): void {
  command
    .description('Make the project of a new game: one file of rules, its vectors, and scripts for npm.')
    .argument('<name>', "a new or empty folder, whose name is the game's: lowercase letters and digits");
  addExample(command, 'rulekeep init connectfour');
}
