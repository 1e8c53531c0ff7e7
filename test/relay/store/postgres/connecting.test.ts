import { X509Certificate } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { issueAuthority, issueServerCertificate, newKey } from '../../../../dev/tls/certificates.js';
import { NO_QUOTA } from '../../../../relay/store/event-log.js';
import { parseDatabaseAddress } from '../../../../relay/store/postgres/address.js';
import { PostgresDatabase } from '../../../../relay/store/postgres/database.js';
import { entry, eventually, openLog, proxyTo } from '../../../support/cluster.js';
import { deadServer } from '../../../support/mock-http.js';
import { scratchDirectory } from '../../../support/scratch.js';
import { describeWithServices, ownServices, runSql } from '../../../support/services.js';

describe('a database URL', () => {
  it.each([
    ['postgres://me@a:1,[::1]:2,b/db', {}, 'a:1,[::1]:2,b:5432/db'],
    ['postgresql:///db?host=a&port=7', {}, 'a:7/db'],
    ['postgres://me@', { PGHOST: 'a', PGPORT: '1' }, 'a:1/me'],
    ['postgres://me:p@ss@%2Frun%2Fpg/db', {}, '/run/pg:5432/db'],
  ])('%s names its hosts', (url, environment, named) => {
    for (const [name, value] of Object.entries(environment)) vi.stubEnv(name, value);
    onTestFinished(() => void vi.unstubAllEnvs());
    expect(parseDatabaseAddress(url).description).toBe(`postgres://${named}`);
  });

  it.each([
    ['postgres://a:70000/db', /must be a URL/],
    ['postgres://a/db?target_session_attrs=standby', /needs the primary/],
    ['postgres://a/db?sslrootcert=/absent', /cannot read the database's TLS file \/absent/],
  ])('%s is refused', (url, reason) => expect(() => parseDatabaseAddress(url)).toThrow(reason));
});

function newAuthority() {
  const key = newKey();
  const pem = issueAuthority(key);
  return { key, pem, certificate: new X509Certificate(pem) };
}

describeWithServices('a database of its own', () => {
  const services = ownServices();
  const [ours, theirs] = [newAuthority(), newAuthority()];
  let url = '';
  beforeAll(async () => {
    url = /'(.*)'/.exec(await services.control('start', 'postgres'))?.[1] ?? '';
  }, 120_000);
  afterAll(() => services.control('remove', 'postgres'));

  const asAdmin = (text: string) => runSql(`${url}?sslmode=no-verify`, text).catch(() => runSql(url, text));
  async function configure(settings: Record<string, string>) {
    const loadedAt = async () => (await asAdmin('SELECT pg_conf_load_time()::text AS at'))[0].at;
    const before = await loadedAt();
    for (const [name, value] of Object.entries(settings))
      await asAdmin(`ALTER SYSTEM SET ${name} = '${value}'`);
    await asAdmin('SELECT pg_reload_conf()');
    await eventually(async () => expect(await loadedAt()).not.toBe(before));
  }
  /** The server writes the file, so that it has the owner that PostgreSQL demands. */
  async function writeServerFile(name: string, text: string) {
    const lines = `unnest(string_to_array('${text.trim()}', E'\\n'))`;
    await asAdmin(`COPY (SELECT ${lines}) TO PROGRAM 'umask 077 && cat > ${name}'`);
  }
  async function presentCertificate(authority: typeof ours | undefined, name = '127.0.0.1', access = 'host') {
    const { key, cert } = issueServerCertificate(authority ?? ours, [{ iPAddress: name }]);
    await writeServerFile('server.key', key);
    await writeServerFile('server.crt', cert);
    await writeServerFile('pg_hba.conf', `${access} all all 127.0.0.1/32 scram-sha-256`);
    await configure({ ssl: authority ? 'on' : 'off' });
  }
  function ourRoot() {
    const path = join(scratchDirectory(), 'root.crt');
    writeFileSync(path, ours.pem);
    return path;
  }
  async function open(address: string) {
    const warnings: string[] = [];
    const database = await PostgresDatabase.open(address, Date.now, (_, message) => warnings.push(message));
    onTestFinished(() => database.close());
    return { database, warnings };
  }
  const outcomes = async (...queries: string[]) => {
    const found = [];
    for (const query of queries) {
      const opened = await open(`${url}?${query.replace('ROOT', ourRoot())}`).catch(() => undefined);
      const rows = await opened?.database.bulk.query<{ ssl: boolean }>(
        'SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()',
      );
      found.push(
        opened
          ? `${rows?.[0].ssl ? 'TLS' : 'plain'}${opened.warnings.length > 0 ? ', warned' : ''}`
          : 'refused',
      );
      await opened?.database.close();
    }
    return found;
  };
  const MODES = ['allow', 'prefer', 'require', 'verify-ca', 'verify-full'].map((mode) => `sslmode=${mode}`);
  const WITH_ROOT = MODES.map((mode) => `${mode}&sslrootcert=ROOT`);
  const [PLAIN, LESSER] = ['plain, warned', 'TLS, warned'];

  it('goes without TLS only where the mode allows it, and says so', async () => {
    await presentCertificate(undefined);
    expect(await outcomes(...MODES)).toEqual([PLAIN, PLAIN, 'refused', 'refused', 'refused']);
    expect(
      await outcomes(
        '',
        'sslmode=prefer&uselibpqcompat=true',
        'sslmode=prefer&sslrootcert=system',
        'ssl=true',
        'channel_binding=require',
      ),
    ).toEqual(['plain', 'plain', 'refused', 'refused', 'refused']);
  });

  it('checks the certificate wherever it can, and says where it cannot', async () => {
    await presentCertificate(ours);
    expect(await outcomes(...WITH_ROOT)).toEqual(Array(5).fill('TLS'));
    expect(await outcomes(...MODES)).toEqual([LESSER, LESSER, 'refused', 'refused', 'refused']);
    expect(await outcomes('sslmode=require&uselibpqcompat=true')).toEqual(['TLS']);
    expect(
      await outcomes(
        'sslmode=no-verify',
        'sslmode=verify_full',
        'sslmode=require&channel_binding=require',
        'sslrootcert=system',
      ),
    ).toEqual(['TLS', 'refused', 'refused', 'refused']);
    vi.stubEnv('SSL_CERT_FILE', ourRoot());
    onTestFinished(() => void vi.unstubAllEnvs());
    expect(await outcomes('sslrootcert=system')).toEqual(['TLS']);
    await presentCertificate(ours, '127.0.0.2');
    expect(await outcomes(...WITH_ROOT, 'sslrootcert=system')).toEqual([
      LESSER,
      LESSER,
      'refused',
      'refused',
      'refused',
      'refused',
    ]);
    expect(await outcomes('sslmode=verify-ca&sslrootcert=ROOT&uselibpqcompat=true')).toEqual(['TLS']);
    await presentCertificate(theirs);
    expect(await outcomes(...WITH_ROOT)).toEqual([PLAIN, PLAIN, 'refused', 'refused', 'refused']);
  });

  it('follows a server that comes to demand TLS', async () => {
    await presentCertificate(ours);
    const { database } = await open(url);
    await presentCertificate(ours, '127.0.0.1', 'hostssl');
    await eventually(() => database.prompt.query('SELECT 1'));
    expect(await outcomes('', 'sslmode=disable')).toEqual(['TLS', 'refused']);
  });

  it('never settles for less once it has checked the certificate', async () => {
    await presentCertificate(ours);
    const { database, warnings } = await open(`${url}?sslmode=prefer&sslrootcert=${ourRoot()}`);
    await presentCertificate(theirs);
    await asAdmin(
      "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name LIKE 'rulekeep%'",
    );
    let ticks = 0;
    database.watchers.add({ notified: () => {}, ticked: () => ticks++ });
    await eventually(() => expect(ticks).toBeGreaterThan(4));
    await expect(database.prompt.query('SELECT 1')).rejects.toThrow(/certificate/);
    await presentCertificate(ours);
    await eventually(() => database.prompt.query('SELECT 1'));
    expect(warnings).toEqual([]);
  });

  it('passes over hosts that are away or read-only, and moves all its connections when its own goes', async () => {
    const portOf = (address: string) => new URL(address).port;
    const [dead, first] = [await deadServer(), await proxyTo(url)];
    const hosts = (...ports: unknown[]) =>
      `${url.replace(/@.*/, '')}@${ports.map((port) => `127.0.0.1:${port}`)}/postgres?target_session_attrs=read-write`;
    const second = await proxyTo(url);
    const { database, warnings } = await open(hosts(dead.port, portOf(first.url), portOf(second.url)));
    expect([first.links.size, second.links.size]).toEqual([2, 0]);
    // Only the listener's way is cut: the other connection must be dropped on purpose.
    first.screen = (link) => !(link.isListener && link.client.destroy());
    await eventually(() => expect([warnings, first.links.size]).toEqual([['the database has moved'], 0]));
    await database.bulk.query('SELECT 1');
    expect(second.links.size).toBe(2);
    await expect(
      open(`${hosts(dead.port, portOf(url))}&options=-cdefault_transaction_read_only%3Don`),
    ).rejects.toThrow(new RegExp(`${dead.port}: .*; 127.0.0.1:${portOf(url)}: it is read-only`));
  });

  it('acknowledges nothing while a synchronous standby is away, even with synchronous_commit=local', async () => {
    const log = await openLog(url);
    await configure({ synchronous_commit: 'local', synchronous_standby_names: 'absent', fsync: 'off' });
    const later = await open(url);
    expect(later.warnings).toEqual([
      expect.stringContaining('fsync off'),
      expect.stringContaining('standby is away'),
    ]);
    expect(await (await openLog(url)).head()).toBe(0);
    const acknowledged = vi.fn();
    const writing = log.append([entry()], NO_QUOTA).then(acknowledged);
    await eventually(async () =>
      expect(await asAdmin("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'")).toHaveLength(1),
    );
    expect(acknowledged).not.toHaveBeenCalled();
    expect(await later.database.prompt.query('SHOW synchronous_commit')).toEqual([
      { synchronous_commit: 'on' },
    ]);
    await configure({ synchronous_standby_names: '' });
    await writing;
  });
});
