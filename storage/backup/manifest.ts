// The file that names the lists of a backup, and without which there is none.

import { hash } from 'node:crypto';
import { readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import * as v from 'valibot';
import { Failure, refuseNewerFormat } from '../../shared/failure.js';
import { parseJson } from '../../shared/json.js';
import { isRecord, MAX_KIND } from '../../shared/nostr/event.js';
import { count, hex64, integerIn } from '../../shared/schemas.js';
import { unless } from '../../shared/system-errors.js';
import { makeOursPrivate } from '../ownership.js';

export const BACKUP_FORMAT = 1;
export const MANIFEST_NAME = 'rulekeep-backup.json';
export const LIST_NAMES = ['events', 'notes', 'blobs'] as const;
const LIST_FILE: RegExp = /^(events|notes|blobs)-[0-9a-f]{16}\.jsonl$/;
const MAX_MANIFEST_BYTES = 1024 * 1024;

export type ListName = (typeof LIST_NAMES)[number];

/** A file of JSON lines. */
const LIST = v.object({ file: v.pipe(v.string(), v.regex(LIST_FILE)), sha256: hex64, lines: count });

/** docs/reference/backups.md describes each member. */
const MANIFEST = v.object({
  format: v.literal(BACKUP_FORMAT),
  created: v.string(),
  identity: v.optional(hex64),
  role: v.picklist(['timing', 'archive']),
  sessionKinds: v.array(integerIn(0, MAX_KIND)),
  events: LIST,
  notes: LIST,
  blobs: LIST,
  permanentEvents: count,
  lastPermanentEvent: v.optional(hex64),
  damaged: v.object({ events: count, blobs: count }),
  lostEvents: v.optional(count),
  head: v.optional(count),
});

export type List = v.InferOutput<typeof LIST>;
export type Manifest = v.InferOutput<typeof MANIFEST>;

export class DamagedBackup extends Failure {
  constructor(directory: string, detail: string) {
    super('failed', `the backup in ${directory} is damaged: ${detail}`);
  }
}

export function isList(name: string): boolean {
  return LIST_FILE.test(name);
}

/** A backup of an earlier release names no store. The name of its list is random, and stands for one. */
export function identityOfList(file: string): string {
  return hash('sha256', file);
}

export function checksumOf(manifest: object): string {
  return hash('sha256', JSON.stringify(manifest));
}

export function manifestText(manifest: Manifest): string {
  return `${JSON.stringify({ ...manifest, checksum: checksumOf(manifest) }, null, 2)}\n`;
}

/** Undefined if the directory holds no finished backup. Lists that others could read are closed to them. */
export async function findManifest(directory: string): Promise<Manifest | undefined> {
  makeOursPrivate(directory, isList);
  const path = join(directory, MANIFEST_NAME);
  const stats = await unless('ENOTDIR', unless('ENOENT', stat(path)));
  if (!stats) return undefined;
  const value = stats.size <= MAX_MANIFEST_BYTES && parseJson((await readFile(path, 'utf8')).trim());
  if (!isRecord(value)) throw new DamagedBackup(directory, `${MANIFEST_NAME} is not a JSON object`);
  const { checksum, ...manifest } = value;
  if (v.is(count, manifest.format))
    refuseNewerFormat(`the backup in ${directory}`, manifest.format, BACKUP_FORMAT);
  if (checksum === checksumOf(manifest) && v.is(MANIFEST, manifest)) return manifest;
  throw new DamagedBackup(directory, `${MANIFEST_NAME} does not match its checksum or its format`);
}

export async function readManifest(directory: string): Promise<Manifest> {
  const manifest = await findManifest(directory);
  if (manifest) return manifest;
  throw new Failure('usage', `there is no finished backup in ${directory}: it has no ${MANIFEST_NAME}`);
}
