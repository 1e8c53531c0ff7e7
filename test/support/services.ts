import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import pg from 'pg';
import { onTestFinished } from 'vitest';
import { launch } from './program.js';
import { describeSlow } from './requirements.js';
import { SCRATCH_ROOT } from './scratch.js';

const SCRIPT = fileURLToPath(new URL('../../scripts/services.sh', import.meta.url));

export interface ServiceUrls {
  databaseUrl: string;
  s3Url: string;
}

/** What `scripts/services.sh start` has started. Tests share these, and never stop them. */
export const SERVICES: ServiceUrls = {
  databaseUrl: process.env.TEST_DATABASE_URL ?? '',
  s3Url: process.env.TEST_S3_URL ?? '',
};

export function describeWithServices(title: string, suite: () => void) {
  const present = SERVICES.databaseUrl && SERVICES.s3Url;
  return describeSlow('PostgreSQL and S3 from scripts/services.sh', present, title, suite);
}

const uniqueName = () => `test_${randomBytes(8).toString('hex')}`;

/** Runs SQL behind the product's back. */
export async function runSql(url: string, text: string, values?: unknown[]) {
  const client = new pg.Client({ connectionString: url });
  await client.on('error', () => {}).connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

/** The URL of an empty schema, which is dropped when the test ends. That is far quicker than a database. */
export async function newDatabase({ databaseUrl } = SERVICES) {
  const name = uniqueName();
  await runSql(databaseUrl, `CREATE SCHEMA ${name}`);
  if (databaseUrl === SERVICES.databaseUrl) {
    onTestFinished(async () => void (await runSql(databaseUrl, `DROP SCHEMA ${name} CASCADE`)));
  }
  const url = new URL(databaseUrl);
  url.searchParams.set('options', `-csearch_path=${name}`);
  return url.href;
}

/** The URL of an empty prefix. */
export function newBucket({ s3Url } = SERVICES, prefix = uniqueName()) {
  const url = new URL(s3Url);
  url.pathname = `/${prefix}`;
  return url.href;
}

/** Empty shared stores, as options and as flags. */
export async function newDeployment(services = SERVICES) {
  const location = { database: await newDatabase(services), blobs: newBucket(services) };
  return { location, flags: ['--database', location.database, '--blobs', location.blobs] };
}

/** Servers that a suite may stop. It ends them with `control('remove')`. */
export function ownServices() {
  const directory = join(SCRATCH_ROOT, `rulekeep-${uniqueName()}`);
  const control = async (...args: string[]) => {
    const { code, stdout, stderr } = await launch(SCRIPT, args, { env: { SERVICES_DIR: directory } })
      .finished;
    if (code !== 0) throw new Error(stderr);
    return stdout;
  };
  const start = async (): Promise<ServiceUrls> => {
    const printed = (await Promise.all([control('start', 'postgres'), control('start', 's3')])).join('');
    const variable = (name: string) => new RegExp(`${name}='(.*)'`).exec(printed)?.[1] as string;
    return { databaseUrl: variable('TEST_DATABASE_URL'), s3Url: variable('TEST_S3_URL') };
  };
  return { control, start };
}
