// Two clients play the example game over wss://, and `replay` checks their conclusion. After `npm run build`:
//   NODE_EXTRA_CA_CERTS="$(npx rulekeep dev --print-ca)" npx tsx examples/two-clients/main.ts
import { randomInt } from 'node:crypto';
import { replay, startDev } from 'rulekeep';
import { createClient, type Game, keySigner } from 'rulekeep/client';
import { run } from '../support/backend.js';

/** Makes random legal moves, and publishes the module's verdict. */
async function playAtRandom(game: Game): Promise<void> {
  const say = (line: string): void => console.log(`${game.seat?.padEnd(6)} ${line}`);
  const { verdict } = await game.play(({ legalMoves }) => {
    const move = legalMoves[randomInt(legalMoves.length)] ?? '';
    say(`plays ${move}`);
    return move;
  });
  say(`sees the verdict: ${verdict?.status}, ${verdict?.result.first} to ${verdict?.result.second}`);
}

await run(async () => {
  const dev = await startDev({ tls: true });
  try {
    await fetch(dev.httpUrl, { method: 'HEAD' }).catch(() => {
      throw new Error(`Node does not trust the relay yet: run this with NODE_EXTRA_CA_CERTS=${dev.caFile}`);
    });
    // The first two accounts have played the seeded game; these have a clean history.
    const [, , first, second] = dev.accounts;
    const alice = await createClient({ relay: dev.relayUrl, signer: keySigner(first.secretKey) });
    const bob = await createClient({ relay: dev.relayUrl, signer: keySigner(second.secretKey) });
    console.log(`playing ${dev.example.game} on ${dev.relayUrl}`);
    // Each learns of the other only through the relay.
    const games = await Promise.all([
      alice.challenge({ rules: dev.example.id, opponent: second.pubkey, seat: 'first' }),
      new Promise<Game>((resolve) => bob.watchChallenges((challenge) => resolve(bob.accept(challenge)))),
    ]);
    await Promise.all(games.map(playAtRandom));
    await Promise.all([alice.close(), bob.close()]);

    const session = games[0].id;
    const { outcome, moves, source } = await replay({ session, relays: [dev.relayUrl] });
    console.log(
      `replay: ${outcome}, ${moves.length} moves, read from ${source.isTimingRelay ? 'the timing relay' : 'elsewhere'}`,
    );
    if (outcome !== 'confirmed') process.exitCode = 1;
  } finally {
    await dev.close();
  }
});
