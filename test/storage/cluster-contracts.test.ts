import { onTestFinished } from 'vitest';
import { BLOB_SCHEMA, PostgresBlobIndex } from '../../blossom/store/cluster/postgres-index.js';
import { parseS3Address } from '../../blossom/store/cluster/s3-address.js';
import { S3BlobBytes } from '../../blossom/store/cluster/s3-bytes.js';
import { PostgresDatabase } from '../../relay/store/postgres/database.js';
import { PostgresLog } from '../../relay/store/postgres/log.js';
import { describeBlobContract } from '../blossom/store/contract.js';
import { describeEventLogContract } from '../relay/store/contract.js';
import { tamperWithObject } from '../support/cluster.js';
import { describeWithServices, newBucket, newDatabase } from '../support/services.js';

describeWithServices('the shared stores', () => {
  describeEventLogContract('PostgreSQL', async () => {
    const url = await newDatabase();
    return async (options) => PostgresLog.open(await PostgresDatabase.open(url), options);
  });

  describeBlobContract('S3 and PostgreSQL', async () => {
    const url = await newDatabase();
    const bucket = newBucket();
    return {
      // Small pages, so that every listing has several.
      openBytes: () => S3BlobBytes.open(parseS3Address(bucket, {}), { keysPerPage: 1 }),
      openIndex: async () => {
        const database = await PostgresDatabase.open(url);
        onTestFinished(() => database.close());
        await database.migrate(BLOB_SCHEMA);
        return new PostgresBlobIndex(database.bulk);
      },
      tamper: (sha256, bytes) => tamperWithObject(bucket, `sha256/${sha256}`, bytes),
    };
  });
});
