// Cuts the power under a store. Nothing acknowledged may be lost, and no alarm may be raised over nothing.
import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { unpackDirectory } from '../../../test/released/stores/packed-directory.js';
import { account, now, ruleSystem, ruleSystemTags, sha256, sign } from '../../../test/support/events.js';
import { PROJECT_ROOT } from '../../../test/support/program.js';
import { Ledger } from '../ledger.js';
import { connectPeer } from '../peers.js';
import { endOf, Server, start } from '../processes.js';
import { KIB, type Trial, times } from '../trial.js';
import { hasLoopDevice, LoopDisk } from './loop-disk.js';
import { Operator } from './operator.js';
import { expectEverything, makeSpecimen } from './specimen.js';

const FORMAT_1_STORE = join(PROJECT_ROOT, 'test/released/stores/format-1/embedded');
const SESSION_KIND = 4100;
const FLAGS: string[] = ['--rate-limit', '0', '--session-kinds', String(SESSION_KIND)];
const author = account('in the dark');

/** Each cut says whether it came in the middle of the work. */
type Cut = () => Promise<boolean>;

class Site {
  private readonly trial: Trial;
  private readonly ledger: Ledger = new Ledger();

  constructor(
    private readonly operator: Operator,
    private readonly disk: LoopDisk,
  ) {
    this.trial = operator.trial;
  }

  get acknowledged(): number {
    return this.ledger.acknowledged.size;
  }

  private get data(): string {
    return join(this.disk.root, 'data');
  }

  async writes(): Promise<Cut> {
    const { random } = this.trial;
    return () =>
      this.cutServer(async (port) => {
        const peer = await connectPeer(port);
        const write = async (): Promise<void> => {
          const content = random.hex(random.below(random.oneIn(10) ? 6 * KIB : 200));
          const kind = random.pick([1, SESSION_KIND]);
          await this.ledger.publish(
            peer,
            sign(author, { kind, content, created_at: now(), tags: [['e', random.hex()]] }),
          );
        };
        return times(8, () => times(10, () => write));
      });
  }

  async uploads(): Promise<Cut> {
    const { random } = this.trial;
    return () =>
      this.cutServer(async (port) => {
        const peer = await connectPeer(port);
        const publish = async (): Promise<void> => {
          const blob = random.bytes(8 + random.below(256 * KIB));
          await this.ledger.upload(port, blob);
          await this.ledger.publish(peer, ruleSystem(author, { tags: ruleSystemTags(sha256(blob)) }));
        };
        return times(3, () => times(4, () => publish));
      });
  }

  async migration(): Promise<Cut> {
    const exported = async (): Promise<string> =>
      (await this.operator.run('export', '--data', this.data)).stdout;
    const prepare = (): unknown => unpackDirectory(FORMAT_1_STORE, this.data);
    const command = (): string[] => ['check', '--repair', '--data', this.data];
    prepare();
    const before = await exported();
    const cut = this.commandCutter(prepare, command);
    return async () => {
      const wasCut = await cut();
      await this.expectWhole();
      await this.expectWhole('--repair');
      this.operator.expect(before !== '' && (await exported()) === before, 'the store holds other events');
      return wasCut;
    };
  }

  /** The store has lost a day's events and all of its blobs. */
  async repair(): Promise<Cut> {
    const { operator } = this;
    const specimen = await makeSpecimen(operator);
    const flags = ['--repair', '--source', join(specimen.today, 'backup')];
    const prepare = (): void => {
      cpSync(join(specimen.today, 'data'), this.data, { recursive: true });
      cpSync(join(specimen.yesterday, 'data/events/data.mdb'), join(this.data, 'events/data.mdb'));
      rmSync(join(this.data, 'blobs/sha256'), { recursive: true });
    };
    const cut = this.commandCutter(prepare, () => ['check', '--data', this.data, ...flags]);
    return async () => {
      const wasCut = await cut();
      const { code, text } = await operator.run('check', '--data', this.data);
      operator.expect(
        code === 0 || (wasCut && text.includes('NOT WHOLE')),
        `check ended with ${code}: ${text}`,
      );
      if (code !== 0) await this.expectWhole(...flags);
      await expectEverything(operator, specimen, this.data, 'check said "whole"');
      return wasCut;
    };
  }

  private async expectWhole(...flags: string[]): Promise<void> {
    const { code, text } = await this.operator.run('check', '--data', this.data, ...flags);
    this.operator.expect(code === 0, `check ended with ${code}: ${text}`);
  }

  /** Lanes run side by side, and the cut comes a moment after a chosen answer. */
  private async cutServer(lanesFor: (port: number) => Promise<(() => Promise<void>)[][]>): Promise<boolean> {
    const { trial, operator } = this;
    const server = await Server.start(trial, this.data, FLAGS);
    const lanes = await lanesFor(server.port);
    let stepsToGo = 1 + trial.random.below(lanes.flat().length * 0.7);
    const delayMs = trial.random.below(4);
    const ends = await Promise.allSettled(
      lanes.map(async (steps) => {
        for (const step of steps) {
          await step();
          if (--stepsToGo === 0) setTimeout(() => server.program.child.kill('SIGKILL'), delayMs);
        }
      }),
    );
    operator.expect(stepsToGo <= 0, `the server stopped answering before the cut: ${server.stderr}`);
    await server.program.stop('SIGKILL');
    await this.disk.cutPower();
    await this.expectWhole();
    const { found, said } = await operator.serve(this.data, (port) =>
      this.ledger.audit(trial, port, operator.story),
    );
    operator.expect(found && !/\bloss|damaged/.test(said.text), `the server said: ${said.text}`);
    return ends.some(({ status }) => status === 'rejected');
  }

  /** The first cut comes just after the command's end, and counts its writes to the disk. Later ones come at one of them. */
  private commandCutter(prepare: () => unknown, command: () => string[]): Cut {
    const { trial, disk } = this;
    let allWrites: number | undefined;
    return async () => {
      rmSync(this.data, { recursive: true, force: true });
      prepare();
      disk.sync();
      const before = disk.writes();
      const fatalWrite =
        allWrites === undefined ? Number.POSITIVE_INFINITY : 1 + trial.random.below(allWrites);
      const program = start(trial, command());
      const watch = setInterval(
        () => disk.writes() - before >= fatalWrite && program.child.kill('SIGKILL'),
        1,
      );
      const code = await endOf(program, 'the command').finally(() => clearInterval(watch));
      this.operator.expect(
        code === 0 || code === 'SIGKILL',
        `it ended with ${code}: ${program.output.stderr}`,
      );
      allWrites ??= disk.writes() - before;
      await disk.cutPower();
      return code === 'SIGKILL';
    };
  }
}

/** A cut that comes when the work is done is judged too, but does not count. */
const CUTS = { writes: 15, uploads: 11, migration: 12, repair: 12 } as const;
const MAX_LATE_CUTS = 20;

export async function powerCuts(trial: Trial): Promise<void> {
  if (!hasLoopDevice())
    return trial.report('skipped (needs a loop device, mkfs.ext4 and the right to mount)');
  const operator = new Operator(trial);
  let total = 0;
  for (const name of Object.keys(CUTS) as (keyof typeof CUTS)[]) {
    await trial.case(name, async (inner) => {
      const site = new Site(operator, await LoopDisk.make(inner));
      operator.story = `before the cuts in ${name}`;
      const cut = await site[name]();
      const cuts = trial.size(CUTS[name], 1);
      let [amidWork, afterWork] = [0, 0];
      while (amidWork < cuts && afterWork < MAX_LATE_CUTS) {
        operator.story = `after cut ${amidWork + afterWork + 1} in ${name}`;
        if (await cut()) amidWork++;
        else afterWork++;
      }
      total += amidWork;
      trial.expect(amidWork === cuts, `the cuts in ${name} came too late`);
      const acknowledged =
        site.acknowledged > 0 ? `, ${site.acknowledged} acknowledged events and blobs` : '';
      trial.report(`${name}: ${amidWork} cuts amid the work and ${afterWork} after it${acknowledged}`);
    });
  }
  trial.report(`${total} power cuts`);
}
