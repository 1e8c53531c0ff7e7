import { checkAnswer } from './checks.js';
import { type Question, questionsFor } from './questions.js';
import { withRelays } from './relays.js';
import { type Bench, interleave, median, type Row } from './rounds.js';
import { messageFrame, withWires } from './wire.js';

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
