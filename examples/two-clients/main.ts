// Two clients play the example game over wss://, and `replay` checks their conclusion. After `npm run build`:
//   NODE_EXTRA_CA_CERTS="$(npx rulekeep dev --print-ca)" npx tsx examples/two-clients/main.ts
import { replay, startDev } from 'rulekeep';
import { run } from '../support/backend.js';
import { connect } from './client.js';
import { play } from './player.js';

await run(async () => {
  const dev = await startDev({ tls: true });
  try {
    await fetch(dev.httpUrl, { method: 'HEAD' }).catch(() => {
      throw new Error(`Node does not trust the relay yet: run this with NODE_EXTRA_CA_CERTS=${dev.caFile}`);
    });
    // The first two accounts have played the seeded game; these have a clean history.
    const [, , first, second] = dev.accounts;
    const match = { rules: dev.example.id, first: first.pubkey, second: second.pubkey };
    console.log(`playing ${dev.example.game} on ${dev.relayUrl}`);
    const [session = ''] = await Promise.all(
      Object.entries({ first, second }).map(async ([seat, { secretKey }]) => {
        const client = await connect(dev.relayUrl, secretKey);
        return play(client, match, (line) => console.log(`${seat.padEnd(6)} ${line}`)).finally(client.close);
      }),
    );
    const { outcome, moves, source } = await replay({ session, relays: [dev.relayUrl] });
    console.log(
      `replay: ${outcome}, ${moves.length} moves, read from ${source.isTimingRelay ? 'the timing relay' : 'elsewhere'}`,
    );
    if (outcome !== 'confirmed') process.exitCode = 1;
  } finally {
    await dev.close();
  }
});
