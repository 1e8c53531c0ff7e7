// Judges a match as a third party, from its id and the relay alone.
// npx tsx examples/arena/verify.ts MATCH_ID --relay URL
import { parseArgs } from 'node:util';
import { connect } from 'rulekeep/client';
import { run } from '../support/backend.js';
import { isHex64 } from '../support/events.js';
import { audit, describeAudit } from './audit.js';

await run(async () => {
  const { values, positionals } = parseArgs({
    options: { relay: { type: 'string' } },
    allowPositionals: true,
  });
  const id = positionals[0]?.trim().toLowerCase();
  if (!isHex64(id) || positionals.length > 1 || values.relay === undefined) {
    console.error('usage: verify.ts MATCH_ID --relay URL (the id is 64 hex characters)');
    process.exit(2);
  }
  const relay = await connect({ relay: values.relay });
  const result = await audit(relay, id);
  relay.close();
  console.log(`House:  ${result.house}\nPlayer: ${result.player}\n${describeAudit(result)}`);
  process.exitCode = { verified: 0, cheated: 1, unfinished: 3 }[result.status];
});
