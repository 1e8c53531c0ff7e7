import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { readEventFile } from '../../../games/files/event-file.js';
import type { EventLine } from '../../../shared/nostr/event.js';
import { account, sign } from '../../support/events.js';
import { scratchDirectory } from '../../support/scratch.js';

const author = account('author');
const events = ['plain', '\uFEFFé ♞ 🎲 \u2028', '"}], \\', '\r\n[{', 'x'.repeat(9000), '\\'].map((content) =>
  sign(author, { content, tags: [['t', content]] }),
);
const lines = events.map((event) => JSON.stringify(event));
const clean = `${lines.join('\n')}\n`;
const frames = events.map((event, index) => (index % 2 ? ['EVENT', event] : ['EVENT', 'sub', event]));
const utf16 = (text: string) => Buffer.from(text, 'utf16le');

async function read(file: string | Buffer, chunkBytes = 65_536) {
  const bytes = Buffer.from(file);
  const chunks = [];
  for (let at = 0; at < bytes.length; at += chunkBytes) chunks.push(bytes.subarray(at, at + chunkBytes));
  const found = [];
  for await (const entry of readEventFile(Readable.from(chunks))) found.push(entry);
  return found;
}

const outline = async (file: string | Buffer, chunkBytes?: number) =>
  (await read(file, chunkBytes)).map((entry) => `${entry.line} ${'event' in entry ? 'ok' : entry.problem}`);

describe('an event file', () => {
  it.each<[string, string | Buffer]>([
    ['clean lines', clean],
    ['no last line end', clean.trim()],
    ['a BOM', `\uFEFF${clean}`],
    ['a BOM on every line', lines.map((line) => `\uFEFF${line}\n`).join('')],
    ['CRLF', clean.replaceAll('\n', '\r\n')],
    ['CR', clean.replaceAll('\n', '\r')],
    ['blank lines', `\n \n${lines.join('\n\t\n\n')}\n\n`],
    ['UTF-16 from PowerShell', utf16(`\uFEFF${clean.replaceAll('\n', '\r\n')}`)],
    ['big-endian UTF-16', utf16(`\uFEFF${clean}`).swap16()],
    ['gzip', gzipSync(clean)],
    ['gzip of UTF-16', gzipSync(utf16(`\uFEFF${clean}`))],
    ['joined gzip files', Buffer.concat(lines.map((line) => gzipSync(`${line}\n`)))],
    ['a compact array', JSON.stringify(events)],
    ['an indented array', JSON.stringify(events, null, 2)],
    ['an array on each line', lines.map((line) => `[${line}]\n`).join('')],
    ['indented objects', events.map((event) => JSON.stringify(event, null, 2)).join('\n')],
    ['an array with an event on each line', `[\n${lines.join(',\n')}\n]\n`],
    ['frames', [...frames, ['EOSE', 'sub']].map((frame) => JSON.stringify(frame)).join('\n')],
    ['indented frames', frames.map((frame) => JSON.stringify(frame, null, 2)).join('\n')],
    ['an array of frames', JSON.stringify(frames)],
    ['an array of arrays', JSON.stringify([events.slice(0, 2), events.slice(2)])],
    ['an array with no indentation', JSON.stringify(events, null, 1).replace(/^ +/gm, '')],
    ['frames with no indentation', JSON.stringify(frames, null, 1).replace(/^ +/gm, '')],
  ])('gives the same events from %s, however it is cut', async (_, file) => {
    for (const chunkBytes of [1, 4099, 65_536]) {
      const found = await read(file, chunkBytes);
      expect(found.map((entry) => ('event' in entry ? entry.event : entry))).toEqual(events);
    }
  });

  it.each(['', '\uFEFF', '\n\n', '[]', '[\n]\n'])('holds nothing when it is %j', async (file) => {
    expect(await read(file)).toEqual([]);
  });

  it('reports bad lines by number and goes on', async () => {
    const file = ['{', lines[4], '', '{"id":', '7', 'y'.repeat(5 << 20), lines[1]].join('\r\n');
    expect(await outline(file)).toEqual([
      '1 it is not valid JSON',
      '2 ok',
      '4 it is not valid JSON',
      '5 an event must be a JSON object',
      '6 it is longer than 4 MiB',
      '7 ok',
    ]);
  });

  it('reports bad members of an array by the line on which they begin', async () => {
    expect(await outline(`[\n${lines[0]},\nnull,\n{"a":\n1},\n${lines[2]}\n]`)).toEqual([
      '2 ok',
      '3 an event must be a JSON object',
      '4 id must be 64 lowercase hex characters',
      '6 ok',
    ]);
  });

  it.each([
    '{\0"id":1}',
    '\0{"id":1}',
    '\0'.repeat(5000),
    '[{"id":',
    '[{"id":"ab',
    '[{"tags":[["e",',
    '[["EVENT"',
    '{',
  ])('loses no more than a damaged first line (%#)', async (first) => {
    for (const rest of [lines, frames.map((frame) => JSON.stringify(frame))]) {
      for (const chunkBytes of [5, 65_536]) {
        const [damaged, ...found] = await read([first, ...rest].join('\n'), chunkBytes);
        expect(damaged).toEqual({ line: 1, problem: expect.any(String) });
        expect(found.map((entry) => ('event' in entry ? entry.event : entry))).toEqual(events);
      }
    }
  });

  function* damagedCopies(write: (some: unknown[]) => Buffer, from = 0) {
    const whole = write(events.slice(0, 4));
    for (let at = from; at < write([events[0]]).length - 2; at += at < 20 ? 1 : 7)
      for (const damage of '\0"{[') yield Buffer.from(whole).fill(damage, at, at + 1);
  }
  const eventsOf = (found: EventLine[]) => found.flatMap((entry) => ('event' in entry ? [entry.event] : []));
  const asLines = (some: unknown[], between = '\n', indent = 0) =>
    some.map((event) => JSON.stringify(event, null, indent)).join(between);

  it.each<[string, (some: unknown[]) => Buffer, number]>([
    ['lines', (some) => Buffer.from(asLines(some)), 0],
    ['UTF-16 lines', (some) => utf16(`\uFEFF${asLines(some)}`), 2],
  ])('keeps the later events of %s, whichever byte of the first is damaged', async (_, write, afterMark) => {
    for (const file of damagedCopies(write, afterMark))
      expect(eventsOf(await read(file)).slice(-3)).toEqual(events.slice(1, 4));
  });

  it.each<[string, (some: unknown[]) => Buffer]>([
    ['an array of lines', (some) => Buffer.from(`[${asLines(some, ',\n')}]`)],
    ['an indented array', (some) => Buffer.from(JSON.stringify(some, null, 2))],
    ['indented objects', (some) => Buffer.from(asLines(some, '\n', 2))],
  ])(
    'gives the later events of %s or is refused, whichever byte of the first is damaged',
    async (_, write) => {
      for (const file of damagedCopies(write)) {
        const outcome = await read(file).then(eventsOf, (error) => error.message);
        if (Array.isArray(outcome)) expect(outcome.slice(-3)).toEqual(events.slice(1, 4));
        else expect(outcome).toMatch(/line \d+: .*no event was read|is not text/);
      }
    },
  );

  it.each([JSON.stringify(events, null, 2), `[\n${lines.join(',\n')}\n]`, JSON.stringify(events)])(
    'is refused whole if it is a script that holds an array (%#)',
    async (array) => {
      await expect(read(`const data = ${array}`)).rejects.toMatchObject({
        kind: 'usage',
        message: 'the input, line 1: it is not valid JSON (unexpected "c"); no event was read',
      });
    },
  );

  it('says where the reading of an array ended', async () => {
    expect(await outline(`[${lines[0]},\n${lines[1]} ${lines[2]},\n${lines[3]}]`)).toEqual([
      '1 ok',
      '2 ok',
      `2 it is not valid JSON after column ${lines[1].length + 1} (unexpected "{"); nothing after this was read`,
    ]);
  });

  it('reports a string among the members of an array, and goes on', async () => {
    expect(await outline(`[${lines[0]},"OK",${lines[1]}]`)).toEqual([
      '1 ok',
      '1 an event must be a JSON object',
      '1 ok',
    ]);
  });

  it.each([
    ['UTF-16 with no mark', utf16(clean)],
    ['a module', Buffer.from('0061736d01000000', 'hex')],
    ['what pzstd writes', Buffer.from('502a4d1804000000', 'hex')],
  ])('is called no text when it is %s', async (_, file) => {
    await expect(read(file)).rejects.toThrow('the input is not text in UTF-8');
  });

  it.each([
    ['bad lines', '', 'x\n', 'over 1,000 more lines are bad than good'],
    ['blank lines', '', '\n', '16 MiB have passed without an event'],
    ['one line', '', 'x', '16 MiB have passed without an event'],
    ['other frames', '', `["NOTICE","${'x'.repeat(200)}"]\n`, '16 MiB have passed without an event'],
    ['one string', '[', 'x', '16 MiB have passed without an event'],
    ['members that are no events', '[', '{},', 'over 1,000 more lines are bad than good'],
  ])('stops at %s without end', async (_, opening, filler, cause) => {
    const first = opening ? `[${lines[0]},${filler === 'x' ? '"' : ''}` : `${lines[0]}\n`;
    function* endless() {
      yield Buffer.from(first);
      for (const chunk = Buffer.from(filler.repeat(65_536 / filler.length)); ; ) yield chunk;
    }
    const found = [];
    for await (const entry of readEventFile(Readable.from(endless()))) found.push(entry);
    expect(found[0]).toEqual({ line: 1, event: events[0] });
    expect(found.at(-1)).toMatchObject({ problem: `${cause}; nothing after this was read` });
    expect(found.length).toBeLessThan(1010);
  });

  it('never takes a file that was cut short for a whole one', async () => {
    expect((await outline(`[${lines[0]},\n${lines[1]}`)).at(-1)).toMatch(/^2 .*cut short/);
    expect(await outline(`[${lines[0]},\n{"id"`)).toEqual(['1 ok', expect.stringMatching(/^2 .*cut short/)]);
    expect((await outline(gzipSync(clean).subarray(0, -9))).at(-1)).toMatch(/gzip data is damaged/);
  });

  it('names a path or a packing that it cannot read', async () => {
    await expect(readEventFile(`${scratchDirectory()}/absent`).next()).rejects.toThrow(/no such file/);
    await expect(readEventFile(scratchDirectory()).next()).rejects.toThrow(/is a directory/);
    await expect(read('PK\x03\x04rest')).rejects.toThrow(/packed with zip/);
  });

  it.each([
    ['zip', '504b03041400'],
    ['zstd', '28b52ffd0458'],
    ['xz', 'fd377a585a00'],
    ['bzip2', '425a68393141'],
    ['bzip2', '425a68313141'],
    ['lz4', '04224d186440'],
    ['7z', '377abcaf271c'],
  ])('asks for %s (%s) to be unpacked first', async (packing, signature) => {
    const file = Buffer.concat([Buffer.from(signature, 'hex'), Buffer.alloc(9000, 0xff)]);
    await expect(read(file, 1)).rejects.toThrow(`packed with ${packing};`);
  });

  it('unpacks a gzip file that is longer than the beginning by which it is told', async () => {
    const many = Array.from({ length: 20 }, () =>
      sign(author, { content: randomBytes(30_000).toString('base64') }),
    );
    expect(eventsOf(await read(gzipSync(asLines(many))))).toEqual(many);
  });

  it('names what real packers write, also inside gzip', async () => {
    const cwd = scratchDirectory();
    writeFileSync(join(cwd, 'events.jsonl'), clean);
    const tar = execFileSync('tar', ['-cf', '-', 'events.jsonl'], { cwd });
    await expect(read(tar)).rejects.toThrow('packed with tar;');
    await expect(read(gzipSync(tar))).rejects.toThrow('packed with tar and gzip;');
    await expect(read(gzipSync(gzipSync(clean)))).rejects.toThrow('packed with gzip and gzip;');
  });

  it.each(['BM', 'MZ', 'ID3', '%PDF'])('is still text when its first line is %s', async (line) => {
    expect(await outline(`${line}\n${lines[0]}`)).toEqual(['1 it is not valid JSON', '2 ok']);
  });
});
