import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { DEFAULT_LIMITS, LIMIT_NAMES } from '../../../server/limits.js';
import { formatBytes } from '../../../shared/printable.js';
import { PROJECT_ROOT } from '../../support/command.js';

it('documents each limit flag once, with its default', () => {
  const page = readFileSync(join(PROJECT_ROOT, 'docs/reference/limits.md'), 'utf8');
  const documented = [...page.matchAll(/^\| `(--[a-z-]+)` \| ([\d,]+(?: \wiB)?)/gm)];
  const actual = LIMIT_NAMES.map((name) => {
    const value = DEFAULT_LIMITS[name];
    const flag = `--${name.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`;
    return `${flag} ${name.endsWith('Bytes') ? formatBytes(value) : value.toLocaleString('en-US')}`;
  });
  expect(documented.map(([, flag, value]) => `${flag} ${value}`).sort()).toEqual(actual.sort());
});
