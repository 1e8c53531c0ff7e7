// Tells an event store from a copy of it, by something that copying does not preserve. A snapshot of the disk or of
// PostgreSQL's files passes for the store. So can a copy that is written over it, if the server was killed within a second
// of the first move that the copy lacks. Those show only as an absence, which is why a long one is a break.

import { randomBytes } from 'node:crypto';
import { statSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { createFile } from '../disk/durable-files.js';
import type { StorePlace } from '../relay/context.js';
import type { Sql } from '../shared/sql.js';

const MARK_FILE = /^place-[0-9a-f]{16}/;
const IDENTITY = `SELECT concat_ws(' ', (pg_control_system()).system_identifier,
  (SELECT oid FROM pg_database WHERE datname = current_database()), 'rulekeep_notes'::regclass::oid,
  left(pg_walfile_name(pg_current_wal_lsn()), 8)) AS mark`;
const TABLE_IDENTITY = `SELECT 'rulekeep_notes'::regclass::oid::text AS mark`;
/** Not supported, not allowed, no such function, or not with these settings. */
const WITHHELD: readonly unknown[] = ['0A000', '42501', '42883', '55000'];

/**
 * Linux lets nobody set a file's time of birth, and it outlasts a reboot, a new mount and a change of owner. Where it
 * is unknown or can be set, the inode has to do, and with it a time that any change moves.
 */
function markOf(directory: string, name: string): string | undefined {
  const stats = statSync(join(directory, name), { bigint: true, throwIfNoEntry: false });
  if (!stats) return undefined;
  const isBirthSure = process.platform === 'linux' && stats.birthtimeNs > 0n;
  return `${name} ${isBirthSure ? stats.birthtimeNs : `${stats.ino} ${stats.ctimeNs}`}`;
}

/** The mark is an empty file. Each has a new name, so a copy that is put back has to make its own again. */
export function placeOnDisk(directory: string): StorePlace {
  return {
    async mark(anew: boolean): Promise<string | undefined> {
      if (!anew) return undefined;
      const name = `place-${randomBytes(8).toString('hex')}`;
      await createFile(join(directory, name), '', 0o600);
      return markOf(directory, name);
    },
    has: (mark) => markOf(directory, MARK_FILE.exec(mark)?.[0] ?? '') === mark,
    async erase(mark: string = ''): Promise<void> {
      const [name] = MARK_FILE.exec(mark) ?? [];
      if (name) await rm(join(directory, name), { force: true }).catch(() => {});
    },
  };
}

/** A dump gets new object ids, and a promoted standby or a recovery to a point in time a new timeline. */
export function placeInDatabase(sql: Sql): StorePlace {
  let current: string | undefined;
  let query = IDENTITY;
  return {
    async mark(): Promise<string | undefined> {
      const [row] = await sql.query<{ mark: string }>(query).catch((error: { code?: unknown }) => {
        // A standby refuses to name its timeline too, but only until it is promoted.
        if (!WITHHELD.includes(error.code) || /recovery/.test(String(error))) throw error;
        query = TABLE_IDENTITY;
        return sql.query<{ mark: string }>(query);
      });
      current = row?.mark;
      return current;
    },
    has: (mark) => mark === current,
    erase: async () => {},
  };
}
