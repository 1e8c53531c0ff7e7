// Reads files of test vectors: those of Sashité's corpus, and plain pairs of a request and its response.

import { hash } from 'node:crypto';
import { readdir } from 'node:fs/promises';
import { basename, join } from 'node:path';
import * as v from 'valibot';
import { readUserFile } from '../../client/read-file.js';
import { decodeText, withLineFeeds } from '../../disk/user-text.js';
import { DocumentReader, UnreadableJson } from '../../games/files/json-values.js';
import { Failure } from '../../shared/failure.js';
import { MAX_REQUEST_BYTES } from '../../shared/module/abi.js';
import { isRecord } from '../../shared/nostr/event.js';
import { printable } from '../../shared/printable.js';
import { CORPUS, type Exchange, type Mapping, mapping, withoutMessage } from './corpus.js';
import { show } from './findings.js';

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

function problemOf(issue: v.BaseIssue<unknown>): string {
  const member = v.getDotPath(issue);
  if (member === null) return isRecord(issue.input) ? issue.message : 'it is no object';
  return issue.input === undefined ? `${member} is missing` : `${member}: ${issue.message}`;
}

/** `content` is a pair, or holds a member `vectors`. They are added to `vectors`. */
function addVectors(vectors: VectorFile['vectors'], content: unknown, path: string): void {
  const file = isRecord(content) && 'vectors' in content ? content : { vectors: [content] };
  const items = [file.vectors, file.sequences ?? []].flat();
  const isPairs = file.category === undefined || (isRecord(items[0]) && 'request' in items[0]);
  const map = isPairs ? pair : CORPUS.get(String(file.category));
  if (!map)
    throw usage(path, `the category ${show(file.category, 40)} is none of ${[...CORPUS.keys()].join(', ')}`);
  for (const item of items) {
    const id =
      isRecord(item) && typeof item.id === 'string'
        ? printable(item.id, 200)
        : `vector ${vectors.length + 1}`;
    try {
      vectors.push({ id, exchanges: map(item) });
    } catch (error) {
      if (!v.isValiError(error)) throw error;
      const shape = isPairs ? '; a vector is {"request": …, "response": …}' : '';
      throw usage(path, `${id}: ${printable(problemOf(error.issues[0]))}${shape}`);
    }
  }
}

function vectorsIn(text: string, path: string): VectorFile['vectors'] {
  const vectors: VectorFile['vectors'] = [];
  const reader = new DocumentReader((content) => addVectors(vectors, content, path), true);
  try {
    reader.write(withLineFeeds(text));
    reader.end();
  } catch (error) {
    throw error instanceof UnreadableJson ? usage(path, `line ${reader.line}: ${error.message}`) : error;
  }
  if (vectors.length === 0) throw usage(path, 'it holds no vectors');
  return vectors;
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
    const vectors = vectorsIn(decodeText(bytes, path), path);
    files.push({ name: basename(path), digest: hash('sha256', bytes), vectors });
  }
  return files;
}
