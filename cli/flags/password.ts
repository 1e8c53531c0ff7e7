// Gets the password of an encrypted key from its variable or from the terminal.

import { createInterface } from 'node:readline';
import { Writable } from 'node:stream';
import { Failure } from '../../shared/failure.js';
import type { Io } from '../io.js';

/** It has no flag, since other users can read a command line. */
export const PASSWORD_VARIABLE = 'RULEKEEP_KEY_PASSWORD';

/** Nothing that is typed is shown. */
async function ask({ stdin: input, stderr }: Io, questions: readonly string[]): Promise<string[]> {
  if (!input.isTTY) {
    throw new Failure(
      'usage',
      `the key needs a password, and there is no terminal to ask on; set ${PASSWORD_VARIABLE}`,
    );
  }
  const output = new Writable({ write: (_chunk, _encoding, done) => done() });
  const terminal = createInterface({ input, output, terminal: true, historySize: 0 });
  terminal.on('SIGINT', () => terminal.close());
  const lines = terminal[Symbol.asyncIterator]();
  const answers: string[] = [];
  try {
    for (const question of questions) {
      stderr.write(question);
      const { value, done } = await lines.next();
      stderr.write('\n');
      if (done || value === '') throw new Failure('usage', 'no password was given');
      answers.push(value);
    }
  } finally {
    terminal.close();
  }
  return answers;
}

export async function readPassword(io: Io): Promise<string> {
  return process.env[PASSWORD_VARIABLE] || ((await ask(io, ["The key's password: "]))[0] as string);
}

export async function readNewPassword(io: Io): Promise<string> {
  const given = process.env[PASSWORD_VARIABLE];
  if (given) return given;
  const [password = '', again] = await ask(io, ['A password for the new key: ', 'The same again: ']);
  if (password !== again) throw new Failure('usage', 'the two passwords differ');
  return password;
}
