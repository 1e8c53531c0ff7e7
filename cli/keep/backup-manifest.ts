import { hash } from 'node:crypto';
import { readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { unless } from '../../blossom/durable-files.js';
import type { Role } from '../../relay/store/event-log.js';
import { isIntegerUpTo, isRecord, MAX_KIND } from '../../shared/event.js';
import { Failure } from '../../shared/failure.js';
import { isHex64 } from '../../shared/hex.js';

export const BACKUP_FORMAT = 1;
export const MANIFEST_NAME = 'rulekeep-backup.json';
export const BLOB_DIRECTORY = 'sha256';
export const LIST_NAMES = ['events', 'notes', 'blobs'] as const;
export const LIST_FILE: RegExp = /^(events|notes|blobs)-[0-9a-f]{16}\.jsonl$/;
const MAX_MANIFEST_BYTES = 1024 * 1024;

export type ListName = (typeof LIST_NAMES)[number];

/** A file of JSON lines. */
export interface List {
  file: string;
  sha256: string;
  lines: number;
}

/** docs/reference/backups.md describes each member. */
export interface Manifest extends Record<ListName, List> {
  format: number;
  created: string;
  role: Role;
  sessionKinds: number[];
  permanentEvents: number;
  lastPermanentEvent?: string;
  damaged: { events: number; blobs: number };
}

export class DamagedBackup extends Failure {
  constructor(directory: string, detail: string) {
    super('failed', `the backup in ${directory} is damaged: ${detail}`);
  }
}

export function blobPath(directory: string, sha256: string): string {
  return join(directory, BLOB_DIRECTORY, sha256.slice(0, 2), sha256);
}

export function checksumOf(manifest: object): string {
  return hash('sha256', JSON.stringify(manifest));
}

export function manifestText(manifest: Manifest): string {
  return `${JSON.stringify({ ...manifest, checksum: checksumOf(manifest) }, null, 2)}\n`;
}

export function isCount(value: unknown): value is number {
  return isIntegerUpTo(value, Number.MAX_SAFE_INTEGER);
}

function isList(value: unknown): boolean {
  return (
    isRecord(value) && LIST_FILE.test(String(value.file)) && isHex64(value.sha256) && isCount(value.lines)
  );
}

function isManifest(value: Record<string, unknown>): value is Record<string, unknown> & Manifest {
  const { format, created, role, sessionKinds, permanentEvents, lastPermanentEvent, damaged } = value;
  return (
    format === BACKUP_FORMAT &&
    typeof created === 'string' &&
    (role === 'timing' || role === 'archive') &&
    Array.isArray(sessionKinds) &&
    sessionKinds.every((kind) => isIntegerUpTo(kind, MAX_KIND)) &&
    isCount(permanentEvents) &&
    (lastPermanentEvent === undefined || isHex64(lastPermanentEvent)) &&
    isRecord(damaged) &&
    isCount(damaged.events) &&
    isCount(damaged.blobs) &&
    LIST_NAMES.every((name) => isList(value[name]))
  );
}

export function parseOrUndefined(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}

/** Undefined if the directory holds no finished backup. */
export async function findManifest(directory: string): Promise<Manifest | undefined> {
  const path = join(directory, MANIFEST_NAME);
  const stats = await unless('ENOTDIR', unless('ENOENT', stat(path)));
  if (!stats) return undefined;
  const value = stats.size <= MAX_MANIFEST_BYTES && parseOrUndefined((await readFile(path, 'utf8')).trim());
  if (!isRecord(value)) throw new DamagedBackup(directory, `${MANIFEST_NAME} is not a JSON object`);
  const { checksum, ...manifest } = value;
  if (isCount(manifest.format) && manifest.format > BACKUP_FORMAT) {
    const versions = `has format ${manifest.format}, and this rulekeep reads up to ${BACKUP_FORMAT}`;
    throw new Failure('unavailable', `the backup in ${directory} ${versions}; upgrade rulekeep`);
  }
  if (checksum === checksumOf(manifest) && isManifest(manifest)) return manifest;
  throw new DamagedBackup(directory, `${MANIFEST_NAME} does not match its checksum or its format`);
}

export async function readManifest(directory: string): Promise<Manifest> {
  const manifest = await findManifest(directory);
  if (manifest) return manifest;
  throw new Failure('usage', `there is no finished backup in ${directory}: it has no ${MANIFEST_NAME}`);
}
