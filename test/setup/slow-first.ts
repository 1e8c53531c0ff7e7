// The order in which the test files start.
import { BaseSequencer, type TestSpecification } from 'vitest/node';

/** They spend long on servers and timeouts, which costs nothing while other files have work for the cores. */
const SLOW = [
  'server/cluster/faults',
  'server/pages/play/meeting',
  'server/pages/play/page',
  'server/pages/catalogue/browser-checks',
  'relay/store/postgres/log',
  'examples/arena-page',
  'examples/arena-faults',
  'server/cluster/commands',
  'storage/cluster-contracts',
  'server/cluster/nodes',
  'storage/cluster-stores',
  'relay/timer/processes',
  'publisher/inspect/inspect',
  'relay/store/lmdb/sweep',
  'games/replay/witness',
];

const isSlow = ({ moduleId }: TestSpecification) =>
  SLOW.some((name) => moduleId.endsWith(`/${name}.test.ts`));

/** In a fresh checkout Vitest knows no durations, and a slow file that started last would end the run alone. */
export class SlowFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    return (await super.sort(files)).toSorted((a, b) => Number(isSlow(b)) - Number(isSlow(a)));
  }
}
