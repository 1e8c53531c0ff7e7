import { expect, it } from 'vitest';
import { LmdbLog } from '../../../../relay/store/lmdb/log.js';
import { scratchDirectory } from '../../../support/scratch.js';
import { describeEventLogContract } from '../contract.js';

describeEventLogContract('LMDB', async () => {
  const directory = scratchDirectory();
  return (options) => LmdbLog.open(directory, options);
});

it('refuses a store of a newer format', async () => {
  const directory = scratchDirectory();
  const log = await LmdbLog.open(directory);
  await log.tables.meta.put('settings', JSON.stringify({ format: 2 }));
  await log.close();
  await expect(LmdbLog.open(directory)).rejects.toThrow('has format 2, and this rulekeep reads up to 1');
});
