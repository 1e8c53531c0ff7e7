// Losers and strangers who try to make a finished game unreadable.
import { MAX_PLAY_PER_SIGNER } from '../../../relay/store/room.js';
import type { EventTemplate, NostrEvent } from '../../../shared/nostr/event.js';
import { Kind } from '../../../shared/nostr/kinds.js';
import { draftConclusion, draftPly } from '../../../shared/session/drafts.js';
import { account, mine, now, sign } from '../../../test/support/events.js';
import { ask, connectPeer, UPLOADER } from '../peers.js';
import { run } from '../processes.js';
import { type Trial, times, until } from '../trial.js';
import { type Abuse, STRANGER } from './bad-client.js';
import { exampleRules, gameEvents, playersNamed } from './game.js';

const PLAYERS = playersNamed('spoilt game');
const EVENTS_AT_ONCE = 50;
/** At the default rate and work, these floods would take hours. */
const UNHURRIED: string[] = ['--rate-limit', '0', '--min-pow', '0'];

/** The winner's conclusion stands in the replay, and the page, the download and a mirror have the game. */
async function expectReadable(
  trial: Trial,
  port: number,
  events: NostrEvent[],
  replayCode: number,
): Promise<void> {
  const [session, conclusion] = [events[1], events.at(-1)] as [NostrEvent, NostrEvent];
  const relay = `ws://127.0.0.1:${port}`;
  const replayed = await run(trial, ['replay', session.id, '--relay', relay, '--json']);
  const { conclusions = [] } = JSON.parse(
    replayed.output.slice(0, replayed.output.lastIndexOf('}') + 1) || '{}',
  );
  const isUpheld = conclusions.some(
    (one: { id: string; canonical: boolean }) => one.id === conclusion.id && one.canonical,
  );
  trial.expect(
    replayed.code === replayCode && isUpheld,
    `replay ended with ${replayed.code}: ${replayed.output}`,
  );
  const page = await ask(port, `/games/${session.id}`, { from: STRANGER });
  trial.expect(
    page.status === 200 && page.body.includes('>c3<'),
    `the page got ${page.status}, or lacks the last move`,
  );
  const download = await ask(port, `/games/${session.id}/events.jsonl`, { from: STRANGER });
  const isWhole = events.every((event) => download.body.includes(event.sig));
  trial.expect(download.status === 200 && isWhole, `the download got ${download.status}, or lacks an event`);
  const mirror = ['mirror', relay, '--sessions', '--from', UPLOADER.pubkey];
  const mirrored = await run(trial, [...mirror, '--data', trial.directory()]);
  trial.expect(mirrored.code === 0, `mirror ended with ${mirrored.code}: ${mirrored.output}`);
}

interface Flood {
  count: [full: number, short: number];
  flags?: string[];
  make(session: NostrEvent, index: number): NostrEvent;
  /** 1 where the loser has signed a false conclusion, which `replay` names. */
  replayCode?: number;
}

function afterLosing({ count, flags, make, replayCode = 0 }: Flood): Abuse {
  return {
    flags,
    async run(trial, { port }): Promise<string> {
      const peer = await connectPeer(port, STRANGER);
      trial.atEnd(peer.close);
      const events = [...gameEvents(port, (await exampleRules(port)).id, PLAYERS)];
      await peer.publishAll(events);
      const total = trial.size(...count);
      let lastStamp = 0;
      for (let sent = 0; sent < total; sent += EVENTS_AT_ONCE) {
        const some = Math.min(EVENTS_AT_ONCE, total - sent);
        const batch = times(some, (n) => make(events[1] as NostrEvent, sent + n));
        await peer.publishAll(batch);
        lastStamp = batch.at(-1)?.created_at ?? lastStamp;
      }
      // No claim is called false before a receipt covers it.
      const receipts = { kinds: [Kind.receipt], '#e': [events[1]?.id], since: lastStamp };
      if (replayCode === 1) await until('it is signed', async () => (await peer.query(receipts)).length, 500);
      await expectReadable(trial, port, events, replayCode);
      return `${total} of them; then the verdict, the page, the download and a mirror were checked`;
    },
  };
}

const byLoser = (template: EventTemplate): NostrEvent => mine(PLAYERS.second, template, 0);
const plyOf = (session: NostrEvent, step: number, move: string): EventTemplate =>
  draftPly(session, { seat: 'second', step, move, createdAt: now() + 3 });

export const LOSERS: Readonly<Record<string, Abuse>> = {
  "a loser's malformed plies of 16 KB": afterLosing({
    count: [270, 20],
    flags: UNHURRIED,
    make: (session, n) => byLoser(plyOf(session, 1, `${n}`.padEnd(15_500))),
  }),
  "a loser's plies after the conclusion": afterLosing({
    // All that the relay takes, beside the loser's two moves.
    count: [MAX_PLAY_PER_SIGNER - 2, 200],
    flags: UNHURRIED,
    make: (session, n) => byLoser(plyOf(session, 3 + (n >> 5), `${n}${'\u{1f600}'.repeat(250)}`)),
  }),
  "a loser's false conclusions": afterLosing({
    count: [5000, 120],
    flags: UNHURRIED,
    make(session, n) {
      const draft = draftConclusion(session, {
        verdict: { result: { first: 0, second: 100 }, status: 'line' },
        createdAt: now() + 3,
      });
      return byLoser({ ...draft, tags: [['x', `${n}`], ...draft.tags] });
    },
    replayCode: 1,
  }),
  "strangers' sessions without tags": afterLosing({
    count: [500, 5],
    make: () => sign(account(), { kind: Kind.gameSession, created_at: now() + 1 }),
  }),
};
