import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { npubEncode } from 'nostr-tools/nip19';
import { expect, it } from 'vitest';
import { rulekeep, serveCommand } from '../../support/command.js';
import { account } from '../../support/events.js';
import { scratchDirectory } from '../../support/scratch.js';

const information = async (url: string) =>
  (await fetch(url, { headers: { Accept: 'application/nostr+json' } })).json();

function configWith(content: string | Buffer) {
  const directory = scratchDirectory();
  writeFileSync(join(directory, 'rulekeep.yaml'), content);
  return { directory, args: ['--config', join(directory, 'rulekeep.yaml')] };
}

const CLEAN =
  'data: store\nname: "Échecs: #1"\ncontact:\nmax-frame-bytes: 64KiB\nsession-kinds: [4100, 4101]\n';

it.each([
  ['plain', CLEAN],
  ['with a BOM, CRLF, comments and blank lines', `\ufeff# ours\n\n${CLEAN}\n`.replaceAll('\n', '\r\n')],
  ['with bare CR and no-break spaces', CLEAN.replaceAll('\n', '\r').replaceAll(' ', '\u00a0')],
  ['in UTF-16', Buffer.from(`\ufeff${CLEAN}`, 'utf16le')],
  [
    'as JSON with other spellings',
    '{"Data":"store","NAME":"Échecs: #1","contact":null,"maxFrameBytes":65536,"session_kinds":"4100,4101"}',
  ],
])('reads a file %s, with paths taken from its own directory', async (_name, content) => {
  const { directory, args } = configWith(content);
  const server = await serveCommand(args, { cwd: scratchDirectory() });
  const { name, contact, limitation } = await information(server.httpUrl);
  expect([name, contact, limitation.max_message_length, limitation.created_at_window_kinds.slice(6)]).toEqual(
    ['Échecs: #1', undefined, 65_536, [4100, 4101]],
  );
  expect(existsSync(join(directory, 'store', 'events'))).toBe(true);
});

it('ranks a flag over a variable over the file, and serves the other commands too', async () => {
  const { pubkey } = account('publisher');
  const { directory, args } = configWith(
    'data: store\nmax-tags: 1\nmax-filters: 1\nmax-limit: 1\nlocal-key: true\npublisher:\n  - my.pub\n',
  );
  writeFileSync(join(directory, 'my.pub'), pubkey);
  const env = { RULEKEEP_MAX_TAGS: '2', RULEKEEP_MAX_FILTERS: '2', RULEKEEP_LOCAL_KEY: 'false' };
  const server = await serveCommand([...args, '--max-tags', '3'], { env });
  expect((await information(server.httpUrl)).limitation).toMatchObject({
    max_event_tags: 3,
    max_filters: 2,
    max_limit: 1,
  });
  await server.waitFor(new RegExp(`open to ${npubEncode(pubkey)}\n`));
  expect(await rulekeep(['check', ...args], { cwd: scratchDirectory() })).toMatchObject({ code: 0 });
});

it.each([
  ['\nrate-limt: 5', 'line 2: there is no setting "rate-limt"; did you mean "rate-limit"?'],
  ['role: archiv', 'line 1: role: "archiv" is not timing or archive; did you mean "archive"?'],
  ['port: 99999', 'line 1: port: "99999" is not a whole number from 0 to 65535'],
  ['port: [1, 2]', 'line 1: port: takes one value, not a list'],
  ['port: 1\nPort: 2', 'line 2: port is set twice'],
  ['local-key: maybe', 'line 1: local-key: "maybe" is not true or false'],
  ['limits:\n  max-tags: 1', 'line 1: "limits" takes no section'],
  ['\r\n', 'is empty'],
  ['port = 7777', 'line 1: not a setting; write one "name: value" on each line'],
  ['name: "open', 'line 1: Missing closing'],
])('names the line and the cause in %j', async (content, message) => {
  const { code, stderr } = await rulekeep([
    'serve',
    ...configWith(content).args,
    '--data',
    scratchDirectory(),
  ]);
  expect([code, stderr.split('\n').length]).toEqual([2, 2]);
  expect(stderr).toContain(message);
});

it('writes JSON lines, and nothing else, when asked', async () => {
  const server = await serveCommand(configWith('data: store\nlog-format: json').args);
  const { stdout, stderr } = await server.stop();
  const entries = stderr
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect([stdout, entries]).toMatchObject([
    '',
    [{ level: 'info', message: 'listening', relay: server.relayUrl }, { message: 'stopped' }],
  ]);
});
