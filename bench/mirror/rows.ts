// `mirror --sessions` from a timing relay, beside `strfry sync` of the same events from strfry. Start-up is included.

import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { MirrorReport } from '../../mirror/ledger.js';
import { storedEvents } from '../../relay/store/queries.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { closing, openStores } from '../../storage/stores.js';
import { launch, launchCommand, listening, type Running } from '../../test/support/program.js';
import { cpuSeconds } from '../proc.js';
import { WrongAnswer } from '../speed/checks.js';
import { subscribe } from '../speed/load.js';
import { freePort, launchUntil } from '../speed/processes.js';
import type { Bench, Row, Series } from '../speed/rounds.js';
import { withWires } from '../speed/wire.js';
import { progress, type Work } from '../speed/work.js';
import { type GameSource, gameSource } from './source.js';

const EVENTS_PER_GAME = 8;
const MAX_ROUNDS = 3;
const TICKS_PER_SECOND = 100;

/** The CPU time of the processes that this one has seen end. */
function childrenSeconds(): number {
  const fields = readFileSync('/proc/self/stat', 'utf8').split(') ')[1]?.split(' ') ?? [];
  return (Number(fields[13]) + Number(fields[14])) / TICKS_PER_SECOND;
}

async function outputOf({ finished }: Running): Promise<string> {
  const { code, stdout, stderr } = await finished;
  if (code !== 0) throw new Error(`a command ended with ${code}: ${(stderr || stdout).slice(-500)}`);
  return stdout;
}

/** Its CPU time is that of both ends, for one game. */
class Timed implements Series {
  readonly values: number[] = [];
  cpuMicros = 0;

  constructor(
    readonly name: string,
    private readonly games: number,
  ) {}

  async run(server: Running, start: () => Running): Promise<string> {
    const cpu = (): number => childrenSeconds() + cpuSeconds(server.child.pid);
    const [startMs, before] = [performance.now(), cpu()];
    const output = await outputOf(start());
    const rounds = this.values.push((performance.now() - startMs) / 1000);
    this.cpuMicros += (((cpu() - before) * 1e6) / this.games - this.cpuMicros) / rounds;
    return output;
  }
}

function strfryIn(directory: string, port: number): string[] {
  mkdirSync(directory, { recursive: true });
  const settings = [
    `db = ${JSON.stringify(directory)}`,
    'events {\nrejectEventsOlderThanSeconds = 1500000000\n}',
    `relay {\nport = ${port}\nnofiles = 0\n}`,
  ];
  writeFileSync(join(directory, 'strfry.conf'), `${settings.join('\n')}\n`);
  return [`--config=${join(directory, 'strfry.conf')}`, '--verbosity=ERROR'];
}

/** Gives what makes one round. */
async function startStrfry(
  program: string,
  { file }: GameSource,
  scratch: string,
  servers: Running[],
): Promise<(timed: Timed, directory: string) => Promise<void>> {
  const [input, port] = [readFileSync(file, 'utf8'), await freePort()];
  const [flags, url] = [strfryIn(join(scratch, 'strfry'), port), `ws://127.0.0.1:${port}`];
  await outputOf(launch(program, [...flags, 'import', '--no-verify'], { input }));
  const probe = (): Promise<unknown> => withWires(url, 1, ([wire]) => subscribe(wire));
  const server = await launchUntil(program, [...flags, 'relay'], probe);
  servers.push(server);
  return async (timed, directory) => {
    const own = strfryIn(directory, 0);
    await timed.run(server, () => launch(program, [...own, 'sync', url, '--dir=down']));
    const copied = (await outputOf(launch(program, [...own, 'export']))).split('\n').length;
    if (copied !== input.split('\n').length) throw new WrongAnswer(`strfry copied ${copied - 1} events`);
  };
}

/** Each game must have its timer's receipt and the archive's. */
async function demandWitnessed(data: string, games: number): Promise<void> {
  const stores = await openStores({ data, readOnly: true });
  let receipts = 0;
  await closing(stores, async () => {
    for await (const _ of storedEvents(stores.log, { kinds: [Kind.receipt] })) receipts++;
  });
  if (receipts !== 2 * games) throw new WrongAnswer(`the archive has ${receipts} receipts`);
}

async function rowsFor({ work, build, strfry }: Bench, games: number): Promise<[first: Row, again: Row]> {
  const source = await gameSource(work, games);
  const scratch = mkdtempSync(join(work.directory, 'run-'));
  const [first, again] = [new Timed(build.name, games), new Timed(build.name, games)];
  const peer = new Timed('strfry sync', games);
  const server = launchCommand(['serve', `--port=${source.port}`, `--data=${source.data}`]);
  const servers = [server];
  try {
    const { relayUrl } = await listening(server);
    const sync = strfry ? await startStrfry(strfry, source, scratch, servers) : undefined;
    for (let round = 1; round <= Math.min(work.scale.rounds, MAX_ROUNDS); round++) {
      progress(`mirror: ${games} games, round ${round}`);
      const data = join(scratch, `archive-${round}`);
      const args = [...build.start, 'mirror', relayUrl, '--sessions', '--json', `--data=${data}`];
      for (const timed of [first, again]) {
        const output = await timed.run(server, () => launch(process.execPath, args));
        const { copied, held } = (JSON.parse(output) as MirrorReport).counts.sessionEvents;
        if ((timed === first ? copied : held) !== games * EVENTS_PER_GAME) throw new WrongAnswer(output);
      }
      await demandWitnessed(data, games);
      await sync?.(peer, join(scratch, `strfry-${round}`));
    }
  } finally {
    await Promise.all(servers.map((one) => one.stop()));
    rmSync(scratch, { recursive: true, force: true });
  }
  const title = `${games.toLocaleString('en')} games mirrored`;
  const firstPass = { ...first, name: 'the first pass' };
  return [
    { work: title, unit: 's', ours: first, reference: strfry ? peer : undefined, target: { atMost: 2 } },
    { work: `${title}, with nothing new`, unit: 's', ours: again, reference: firstPass },
  ];
}

const sizesOf = ({ scale }: Work): [number, number] => [scale.games / 2, 5 * scale.games];

export async function mirrorSources(work: Work): Promise<void> {
  for (const games of sizesOf(work)) await gameSource(work, games);
}

/** In the smaller size, a pass with nothing new is mostly the command's start. */
export async function mirrorRows(bench: Bench): Promise<Row[]> {
  const [few, many] = sizesOf(bench.work);
  const [small] = await rowsFor(bench, few);
  const [large, again] = await rowsFor(bench, many);
  return [small, large, { ...again, target: { atMost: 0.1 } }];
}
