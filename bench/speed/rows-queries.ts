// Measures each kind of query, against the peer and against a smaller store.

import { checkAnswer } from './checks.js';
import { type Question, type QuestionSet, questionsFor } from './questions.js';
import { type RunningRelay, withRelays } from './relays.js';
import { rowsByWorkers } from './report.js';
import { type Bench, interleave, median, type Row } from './rounds.js';
import { withContenders } from './rows-writes.js';
import { Chance } from './traffic.js';
import { messageFrame, type Wire, withWires } from './wire.js';

const MIX_CONNECTIONS = 16;

/** The median milliseconds from a request to the end of its answer. Each REQ replaces the one before. */
function timeToAnswer(url: string, questions: readonly Question[], count: number): Promise<number> {
  return withWires(url, 1, async ([wire]) => {
    const requests = questions.map(({ verb, filter }) => messageFrame(verb, 'q', filter));
    const times: number[] = [];
    const answers: Buffer[][] = [];
    for (let asked = 0; asked < count; asked++) {
      const start = performance.now();
      answers.push(await wire.ask(requests[asked % requests.length] as Buffer));
      times.push(performance.now() - start);
    }
    for (const [asked, answer] of answers.entries()) {
      checkAnswer(answer, (questions[asked % questions.length] as Question).expected);
    }
    return median(times);
  });
}

/** Queries answered per second. Each connection asks the next of the mix as soon as it has its answer. */
function mixedRate(url: string, mix: readonly Question[]): Promise<number> {
  const askAll = async (wires: Wire[]): Promise<number> => {
    const requests = mix.map(({ verb, filter }) => messageFrame(verb, 'q', filter));
    const answers: Buffer[][] = [];
    let asked = 0;
    const start = performance.now();
    await Promise.all(
      wires.map(async (wire) => {
        for (let index = asked++; index < mix.length; index = asked++) {
          answers[index] = await wire.ask(requests[index] as Buffer);
        }
      }),
    );
    const seconds = (performance.now() - start) / 1000;
    for (const [index, answer] of answers.entries()) checkAnswer(answer, (mix[index] as Question).expected);
    return mix.length / seconds;
  };
  const isLocal = new URL(url).hostname === '127.0.0.1';
  return withWires(url, MIX_CONNECTIONS, askAll, isLocal ? (index) => `127.0.1.${index + 1}` : undefined);
}

/** Each kind of query as often as in its own row, shuffled. */
function mixOf(sets: readonly QuestionSet[], burst: number): Question[] {
  const chance = new Chance('mix');
  const mix: Question[] = [];
  for (const { perRound, questions } of sets) {
    for (let made = 0; made < (perRound * burst) / 10_000; made++) {
      mix.splice(chance.below(mix.length + 1), 0, chance.pick(questions));
    }
  }
  return mix;
}

/** Each kind of query, on ours with the large store, on the peer, and on ours with the small one. */
export async function queryRows(bench: Bench): Promise<Row[]> {
  const { work } = bench;
  const { smallStore, largeStore, burst, shortRounds } = work.scale;
  const small = await questionsFor(work, smallStore);
  const large = await questionsFor(work, largeStore);
  const starts = [
    [bench.ours, smallStore],
    [bench.ours, largeStore],
    [bench.peer, largeStore],
  ] as const;
  return withRelays(starts, async (relays) => {
    const rows: Row[] = [];
    const growth: Row[] = [];
    for (const [index, { name, perRound }] of large.entries()) {
      const count = Math.ceil((perRound * burst) / 10_000);
      const [onSmall, ours = onSmall, reference] = await interleave(
        bench,
        relays,
        count,
        async () => (relay) =>
          timeToAnswer(relay.url, (relay === relays[0] ? small : large)[index]?.questions ?? [], count),
        shortRounds,
      );
      rows.push({ work: `Query: ${name}`, unit: 'ms', ours, reference, target: { atMost: 1 } });
      const smaller = { ...onSmall, name: 'the small store' };
      growth.push({ work: `Growth: ${name}`, unit: 'ms', ours, reference: smaller, target: { atMost: 1.5 } });
    }
    return [...rows, ...growth];
  });
}

export async function mixRows(bench: Bench): Promise<Row[]> {
  const { largeStore, burst, shortRounds } = bench.work.scale;
  const mix = mixOf(await questionsFor(bench.work, largeStore), burst);
  const ask = async () => (relay: RunningRelay) => mixedRate(relay.url, mix);
  const measure = async (relays: RunningRelay[]): Promise<Row[]> =>
    rowsByWorkers(
      { work: `A mix of the queries, ${MIX_CONNECTIONS} addresses`, unit: '/s', target: { atLeast: 1.2 } },
      await interleave(bench, relays, mix.length, ask, shortRounds),
    );
  return withContenders(bench, measure, largeStore);
}
