// Reads files of test vectors: those of Sashité's corpus, and plain pairs of a request and its response.

import { hash } from 'node:crypto';
import { readdir } from 'node:fs/promises';
import { basename, join } from 'node:path';
import * as v from 'valibot';
import { readUserFile } from '../../client/read-file.js';
import { decodeText } from '../../client/user-text.js';
import { splitterFor } from '../../games/files/json-splitter.js';
import { Failure } from '../../shared/failure.js';
import { parseJson } from '../../shared/json.js';
import { MAX_REQUEST_BYTES } from '../../shared/module/abi.js';
import { isRecord } from '../../shared/nostr/event.js';
import { printable } from '../../shared/printable.js';
import { CORPUS, type Exchange, type Mapping, mapping, withoutMessage } from './corpus.js';
import { isDeeperThan, MAX_DEPTH } from './findings.js';

/** Room for the largest request. */
const MAX_FILE_BYTES = 2 * MAX_REQUEST_BYTES;

export interface VectorFile {
  name: string;
  digest: string;
  vectors: { id: string; exchanges: Exchange[] }[];
}

const message = v.custom<string | object>(
  (value) => typeof value === 'string' || isRecord(value),
  'it must be an object, or JSON in a string',
);

const pair: Mapping = mapping(v.object({ request: message, response: message }), ({ request, response }) => {
  const lacksMessage = isRecord(response) && isRecord(response.error) && !('message' in response.error);
  return [{ request, expected: response, view: lacksMessage ? withoutMessage : undefined }];
});

const usage = (path: string, problem: string): Failure => new Failure('usage', `${path}: ${problem}`);

/** One JSON value, or several in a row, which are given as a list. */
function contentOf(text: string, path: string): unknown {
  const whole = parseJson(text);
  if (whole !== undefined) return whole;
  const lines = text.replace(/\r\n?/g, '\n');
  const splitter = splitterFor(lines);
  return [...splitter.feed(lines), ...splitter.end()].map((piece) => {
    const value = 'text' in piece ? parseJson(piece.text) : undefined;
    if (value !== undefined) return value;
    throw usage(
      path,
      `line ${piece.line}: ${'problem' in piece ? piece.problem : 'what begins here is not JSON'}`,
    );
  });
}

function problemOf(issue: v.BaseIssue<unknown>): string {
  const member = v.getDotPath(issue);
  if (member === null) return isRecord(issue.input) ? issue.message : 'it is no object';
  return issue.input === undefined ? `${member} is missing` : `${member}: ${issue.message}`;
}

function vectorsIn(content: unknown, path: string): VectorFile['vectors'] {
  if (isDeeperThan(MAX_DEPTH, content)) throw usage(path, `it is nested over ${MAX_DEPTH} levels deep`);
  const file = isRecord(content) && 'vectors' in content ? content : { vectors: content };
  const items = [file.vectors, file.sequences ?? []].flat();
  if (items.length === 0) throw usage(path, 'it holds no vectors');
  const isPairs = file.category === undefined || (isRecord(items[0]) && 'request' in items[0]);
  const map = isPairs ? pair : CORPUS.get(String(file.category));
  if (!map) {
    const known = [...CORPUS.keys()].join(', ');
    throw usage(path, `the category ${printable(JSON.stringify(file.category), 40)} is none of ${known}`);
  }
  return items.map((item, index) => {
    const id =
      isRecord(item) && typeof item.id === 'string' ? printable(item.id, 200) : `vector ${index + 1}`;
    try {
      return { id, exchanges: map(item) };
    } catch (error) {
      if (!v.isValiError(error)) throw error;
      throw usage(
        path,
        `${id}: ${printable(problemOf(error.issues[0]))}${isPairs ? '; a vector is {"request": …, "response": …}' : ''}`,
      );
    }
  });
}

async function filesAt(path: string): Promise<string[]> {
  // Whatever is wrong with a path that is no folder, reading it as a file says so.
  const names = await readdir(path).catch(() => undefined);
  if (!names) return [path];
  const files = names.filter((name) => /^[^.].*\.(jsonl?|ndjson)$/i.test(name)).sort();
  if (files.length === 0) throw usage(path, 'the folder holds no .json or .jsonl file');
  return files.map((name) => join(path, name));
}

/** A path is a file, or a folder of them. A vector that cannot be read is an error, and is never passed over. */
export async function readVectorFiles(paths: readonly string[]): Promise<VectorFile[]> {
  const files: VectorFile[] = [];
  for (const path of new Set((await Promise.all(paths.map(filesAt))).flat())) {
    const bytes = await readUserFile(path, MAX_FILE_BYTES);
    const vectors = vectorsIn(contentOf(decodeText(bytes, path), path), path);
    files.push({ name: basename(path), digest: hash('sha256', bytes), vectors });
  }
  return files;
}
