// What `dev` prints: its banner, and its log.

import { styleText } from 'node:util';
import type { Dev } from '../../dev/api.js';
import { ARROWS, type LogEntry, timeOf } from '../../dev/log/entry.js';
import { VERSION } from '../../server/version.js';
import { printable, shellWord } from '../../shared/printable.js';
import { RULEKEEP } from './command-name.js';
import { type Row, rows } from './rows.js';

const MAX_LINE_LENGTH = 1000;

const table = (list: readonly Row[]): string[] => rows(list, 13);

/** What `dev` says once it is ready. `data` is the directory that the user named. */
export function devBanner(dev: Dev, data: string | undefined): string {
  const { relayUrl, httpUrl, caFile, example } = dev;
  const plain = (url: string): string => url.replace('s://', '://');
  const both = (url: string): string => (caFile ? `${url}  and  ${plain(url)}` : url);
  const company = table([
    ['opponent', dev.opponent],
    ['matchmaker', dev.matchmaker],
  ]);
  const trust = caFile && `export NODE_EXTRA_CA_CERTS=${shellWord(caFile)}`;
  return [
    `rulekeep ${VERSION} dev is ready: open uploads, and a clock and faults that you control`,
    ...table([
      ['relay', both(relayUrl)],
      ['blobs', both(httpUrl)],
      ['play', dev.opponent && `${plain(httpUrl)}/dev/play`],
      ['controls', `${plain(httpUrl)}/dev`],
      ['authority', caFile ? printable(caFile) : "none; Sashité's clients need wss://, which --tls adds"],
      ['data', data === undefined ? 'thrown away at exit' : printable(data)],
    ]),
    '',
    'Accounts (the same for everyone: never use them elsewhere)',
    ...table(dev.accounts.map(({ pubkey, nsec }, index) => [`account ${index}`, [pubkey, nsec]])),
    '',
    ...(company.length > 0 ? ['Company', ...company, ''] : []),
    'Seeded',
    ...table([
      ...[example, ...dev.ruleSystems].map(({ id, game }): Row => ['Rule System', `${id} (${game})`]),
      ['session', `${example.session} (finished)`],
      ['cache', printable(dev.cacheDirectory)],
    ]),
    '',
    'Try next, in another terminal:',
    ...(trust ? [`  ${trust}`] : []),
    `  ${RULEKEEP} replay ${example.session} --relay ${shellWord(relayUrl)}`,
    '',
    ...(dev.opponent ? [`Or play against the opponent: ${plain(httpUrl)}/dev/play`, ''] : []),
  ].join('\n');
}

/** One line, and a second for advice. */
export function logLines(entry: LogEntry, isColoured: boolean): string {
  const paint = (colour: 'dim' | 'red' | 'yellow' | 'magenta' | false, text: string): string => {
    const safe = printable(text, MAX_LINE_LENGTH);
    return isColoured && colour ? styleText(colour, safe, { validateStream: false }) : safe;
  };
  const lead = `${timeOf(entry)} ${(entry.connection ? `#${entry.connection}` : '').padEnd(3)} ${ARROWS[entry.type]}`;
  const summary = paint(entry.refusal === undefined ? entry.type === 'note' && 'dim' : 'red', entry.summary);
  const fault = entry.fault ? ` ${paint('magenta', `[fault: ${entry.fault}]`)}` : '';
  const advice = entry.advice ? `\n${' '.repeat(lead.length)} ${paint('yellow', entry.advice)}` : '';
  return `${paint('dim', lead)} ${summary}${fault}${advice}`;
}
