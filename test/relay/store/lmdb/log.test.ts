import { expect, it } from 'vitest';
import { LmdbLog } from '../../../../relay/store/lmdb/log.js';
import { writeSettings } from '../../../../relay/store/lmdb/settings.js';
import { scratchDirectory } from '../../../support/scratch.js';
import { describeEventLogContract } from '../contract.js';

describeEventLogContract('LMDB', async () => {
  const directory = scratchDirectory();
  return (options) => LmdbLog.open(directory, options);
});

it('refuses a store of a newer format', async () => {
  const directory = scratchDirectory();
  const log = await LmdbLog.open(directory);
  writeSettings(log.tables.meta, { format: 4, role: 'timing', sessionKinds: [] }, 0);
  await log.close();
  await expect(LmdbLog.open(directory)).rejects.toThrow('has format 4, and this rulekeep reads up to 3');
});
