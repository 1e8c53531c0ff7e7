// The part of the campaign that sends a server bad frames and requests.

import { Agent } from 'node:http';
import { account, ruleSystem, ruleSystemTags, sha256 } from '../../test/support/events.js';
import { signedGame } from '../../test/support/game.js';
import { FRAME_MAKERS, sendFrames } from './bad-frames.js';
import { ADMIN, type REQUEST_MAKERS, sendRequests } from './bad-requests.js';
import { connectPeer, upload } from './peers.js';
import { expectCleanCheck, Server } from './processes.js';
import type { Target } from './target.js';
import type { Trial } from './trial.js';

/** Without work and windows to pass, odd events get as far in as they can. */
const FLAGS: string[] = [
  '--rate-limit',
  '0',
  '--min-pow',
  '0',
  '--max-past-seconds',
  '3600',
  '--admin',
  ADMIN.pubkey,
];

/** In this order, so that the pages show what the frames have stored, and bans come last. */
const COUNTS: Readonly<Record<keyof typeof FRAME_MAKERS | keyof typeof REQUEST_MAKERS, number>> = {
  frames: 30_000,
  filters: 20_000,
  'NIP-77 messages': 12_000,
  'authorization headers': 10_000,
  ranges: 10_000,
  modules: 4000,
  paths: 9000,
  'NIP-86 calls': 5000,
};

async function prepare(trial: Trial, port: number): Promise<Target> {
  const blob = trial.random.bytes(1000);
  const rules = ruleSystem(account('publisher'), { tags: ruleSystemTags(sha256(blob)) });
  const start = Math.floor(Date.now() / 1000);
  const game = signedGame({ rules: rules.id, timingRelay: `ws://127.0.0.1:${port}`, start, instant: true });
  const events = [rules, ...game.events];
  const peer = await connectPeer(port);
  for (const event of events) trial.expect((await peer.publish(event)).ok, 'a good event was refused');
  peer.close();
  await upload(port, blob);
  const agent = new Agent({ keepAlive: true });
  trial.atEnd(() => agent.destroy());
  return { port, agent, blob, events };
}

export async function badInputs(trial: Trial): Promise<void> {
  const data = trial.directory();
  const server = await Server.start(trial, data, FLAGS);
  const target = await prepare(trial, server.port);
  for (const [name, full] of Object.entries(COUNTS)) {
    await trial.case(name, async (inner) => {
      const count = trial.size(full, full / 50);
      const answers = new Map<string, number>();
      const tally = (answer: string): void => void answers.set(answer, (answers.get(answer) ?? 0) + 1);
      if (name in FRAME_MAKERS)
        await sendFrames(inner, target, name as keyof typeof FRAME_MAKERS, count, tally);
      else await sendRequests(inner, target, name as keyof typeof REQUEST_MAKERS, count, tally);
      const byNumber = [...answers].sort((a, b) => b[1] - a[1]);
      trial.report(
        `${count} ${name}: ${byNumber.map(([answer, times]) => `${answer} ×${times}`).join(', ')}`,
      );
    });
  }
  const logged = /^\S+ error .*/m.exec(server.stderr)?.[0];
  trial.expect(!logged, `the server logged ${logged}`);
  await server.expectCleanStop(trial);
  // This finds any event that got in with a wrong id or signature.
  await expectCleanCheck(trial, data, 'after the bad inputs', ['--allow-missing']);
}
