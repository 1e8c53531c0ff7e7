import pg from 'pg';
import { Failure } from '../../../shared/failure.js';
import { printable } from '../../../shared/printable.js';

const FORM = 'the database must be a URL such as postgres://user:password@host:5432/name';

/** The driver reads these modes as `verify-full`, and says so in a page of warning. */
export function connectionStringOf(url: string): string {
  if (url.includes('uselibpqcompat=true')) return url;
  return url.replace(/([?&]sslmode=)(prefer|require|verify-ca)\b/, '$1verify-full');
}

/** Checks the URL, and names its database without the secret. No message quotes the URL. */
export function describeDatabase(url: string): string {
  if (!/^postgres(ql)?:\/\//i.test(url)) throw new Failure('usage', FORM);
  // A password with a bare / ? or # ends early, and the rest of it would be shown as a host or a name.
  if (/#|:\/\/[^/?]*[/?].*@/s.test(url)) {
    throw new Failure('usage', `${FORM}; percent-encode any / ? # or @ inside its parts`);
  }
  try {
    const { host, port, database = '' } = new pg.Client({ connectionString: connectionStringOf(url) });
    return printable(`postgres://${host}:${port}/${database}`);
  } catch (error) {
    const { path } = error as { path?: unknown };
    throw new Failure(
      'usage',
      typeof path === 'string' ? `cannot read the database's TLS file ${path}` : FORM,
    );
  }
}
