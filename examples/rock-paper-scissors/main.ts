// Plays rounds of sealed hands over a relay, with honest players and with a cheater.
// npx tsx examples/rock-paper-scissors/main.ts [--relay URL]
import { parseArgs } from 'node:util';
import { type Connection, connect, keySigner, type Signer } from 'rulekeep/client';
import { randomSecret } from 'rulekeep/play';
import { openBackend, run } from '../support/backend.js';

import { cheatingPlayer } from './cheater.js';
import { follow, type Hand, honestPlayer, invite, type Player } from './game.js';

interface Client {
  name: string;
  pubkey: string;
  signer: Signer;
  relay: Connection;
}

async function newClient(name: string, relayUrl: string): Promise<Client> {
  const signer = keySigner(randomSecret());
  return { name, signer, pubkey: await signer.getPublicKey(), relay: await connect({ relay: relayUrl }) };
}

function playing({ relay, signer }: Client, hands: Hand[]): Player {
  return honestPlayer(relay, signer, (round) => hands[round] ?? 'rock');
}

async function playGame(
  host: Client,
  guest: Client,
  players: Player[],
  spectator: Connection,
): Promise<void> {
  const id = await invite(host.relay, host.signer, guest.pubkey);
  console.log(`\n${host.name} against ${guest.name}, game ${id}`);
  await Promise.all([host, guest].map(({ relay }, seat) => follow(relay, id, { player: players[seat] })));

  // What is printed comes from a third connection, which knows the id and nothing else.
  const { rounds, forfeits, winner } = await follow(spectator, id);
  const nameOf = (seat: string): string => (seat === host.pubkey ? host.name : guest.name);
  for (const [index, [first, second]] of rounds.entries()) {
    console.log(`  round ${index + 1}: ${host.name} ${first}, ${guest.name} ${second}`);
  }
  for (const { seat, reason } of forfeits) {
    console.log(`  round ${rounds.length + 1}: ${nameOf(seat)} forfeits (${reason})`);
  }
  console.log(winner ? `  ${nameOf(winner)} wins` : '  nobody wins');
}

await run(async () => {
  const { values } = parseArgs({ options: { relay: { type: 'string' } } });
  const backend = await openBackend(values.relay);
  console.log(`Relay: ${backend.relayUrl}`);
  const alice = await newClient('Alice', backend.relayUrl);
  const bob = await newClient('Bob', backend.relayUrl);
  const mallory = await newClient('Mallory', backend.relayUrl);
  const spectator = await connect({ relay: backend.relayUrl });

  const fair = [playing(alice, ['rock', 'rock', 'paper']), playing(bob, ['paper', 'rock', 'scissors'])];
  await playGame(alice, bob, fair, spectator);
  const cheat = cheatingPlayer(mallory.relay, mallory.signer, alice.pubkey);
  await playGame(alice, mallory, [playing(alice, ['scissors', 'paper', 'rock']), cheat], spectator);

  for (const relay of [alice.relay, bob.relay, mallory.relay, spectator]) relay.close();
  await backend.close();
});
