// The part of the campaign that kills a store, its mirror and its backup, and reads everything back.

import { existsSync, mkdirSync, watch } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { MANIFEST_NAME } from '../../storage/backup/manifest.js';
import { account, ruleSystem, ruleSystemTags, sha256, sign } from '../../test/support/events.js';
import type { RelayPeer } from '../../test/support/relay-peer.js';
import { Ledger } from './ledger.js';
import { connectPeer } from './peers.js';
import { endOf, expectCleanCheck, run, Server, start } from './processes.js';
import { KIB, type Trial, times } from './trial.js';

const FLAGS: string[] = ['--rate-limit', '0'];
/** Everything so far is read back after each kill, so a store is kept for this many only. */
const ROUNDS_PER_STORE = 20;
const STORES_AT_ONCE = 5;
const NEW_MODULES = 8;
const author = account('survivor');

type Victim = 'server' | 'worker';

/** A store with its mirror and its backup, killed over and over. Each kill says whether it cut work short. */
class Deployment {
  readonly ledger: Ledger = new Ledger();
  private readonly data: string;
  private readonly mirror: string;
  private readonly backup: string;
  /** The Rule Systems and their modules; those that the mirror has served; what the last whole backup owes. */
  private readonly published: Set<string> = new Set();
  private mirrored: Set<string> = new Set();
  private backedUp: Set<string> | undefined;
  private server!: Server;

  constructor(private readonly trial: Trial) {
    [this.data, this.mirror, this.backup] = [trial.directory(), trial.directory(), trial.directory()];
  }

  async start(when: string): Promise<void> {
    this.server = await Server.start(this.trial, this.data, [...FLAGS, ...this.trial.workerFlags]);
    await this.ledger.audit(this.trial, this.server.port, when);
  }

  async killWriting(when: string, victim: Victim): Promise<boolean> {
    const { random } = this.trial;
    const peers = await Promise.all(times(3, () => connectPeer(this.server.port)));
    const events = times(150, () =>
      sign(author, {
        kind: random.pick([1, 1, 7, 30_001]),
        tags: [['d', random.hex(8)], ...times(random.below(8), () => ['e', random.hex()])],
        content: random.hex(random.below(random.oneIn(20) ? 40 * KIB : 200)),
      }),
    );
    const lanes = times(30, (lane) =>
      events.slice(lane * 5, lane * 5 + 5).map((event) => async () => {
        const { ok, message } = await this.ledger.publish(peers[lane % peers.length] as RelayPeer, event);
        this.trial.expect(ok, `an event got "${message}" ${when}`);
      }),
    );
    return this.killServerAmid(lanes, when, victim).finally(() => {
      for (const peer of peers) peer.close();
    });
  }

  killUploading(when: string, victim: Victim): Promise<boolean> {
    const { random } = this.trial;
    const lanes = times(4, () =>
      times(4, () => random.bytes(8 + random.below(random.oneIn(4) ? 2048 * KIB : 64 * KIB))).map(
        (blob) => async () => {
          const { status } = await this.ledger.upload(this.server.port, blob);
          this.trial.expect(status === 201, `an upload got ${status} ${when}`);
        },
      ),
    );
    return this.killServerAmid(lanes, when, victim);
  }

  async killMirroring(when: string): Promise<boolean> {
    await this.publishModules();
    const wasCut = await this.killCommand(
      this.mirrorCommand(),
      join(this.mirror, 'blobs', 'incoming'),
      NEW_MODULES,
    );
    // A Rule System is copied before its module; the next run fetches what is missing.
    await expectCleanCheck(this.trial, this.mirror, when, ['--allow-missing']);
    this.mirrored = await this.auditCopy(this.mirror, `in the mirror ${when}`, this.mirrored);
    return wasCut;
  }

  async killBackingUp(when: string): Promise<boolean> {
    const { trial } = this;
    const command = ['backup', this.backup, '--data', this.data];
    await this.publishModules();
    const wasCut = await this.killCommand(command, join(this.backup, 'incoming'), NEW_MODULES + 4);
    await expectCleanCheck(trial, this.data, when);
    const { code, output } = await run(trial, ['backup', this.backup, '--verify']);
    const mustBeWhole = this.backedUp !== undefined || existsSync(join(this.backup, MANIFEST_NAME));
    trial.expect((code === 0) === mustBeWhole, `backup --verify ended with ${code} ${when}: ${output}`);
    if (this.backedUp && trial.random.oneIn(2)) return wasCut;
    await this.expectSuccess(command);
    this.backedUp = new Set(this.ledger.acknowledged);
    return wasCut;
  }

  /** The mirror can be finished, and the backup restored as the last kill left it. */
  async finish(): Promise<void> {
    await this.expectSuccess(this.mirrorCommand());
    await expectCleanCheck(this.trial, this.mirror, 'in the finished mirror');
    await this.auditCopy(this.mirror, 'in the finished mirror', this.published);
    const restored = this.trial.directory();
    await this.expectSuccess(['restore', this.backup, '--data', restored]);
    await this.auditCopy(restored, 'in the restored backup', this.backedUp ?? new Set());
    await this.server.expectCleanStop(this.trial);
  }

  private mirrorCommand(): string[] {
    return ['mirror', `ws://127.0.0.1:${this.server.port}`, '--data', this.mirror];
  }

  private async expectSuccess(command: string[]): Promise<void> {
    const { code, output } = await run(this.trial, command);
    this.trial.expect(code === 0, `${command[0]} ended with ${code}: ${output}`);
  }

  private async auditCopy(data: string, when: string, owed: ReadonlySet<string>): Promise<Set<string>> {
    const copy = await Server.start(this.trial, data);
    const served = await this.ledger.audit(this.trial, copy.port, when, owed);
    await copy.expectCleanStop(this.trial);
    return served;
  }

  private async publishModules(): Promise<void> {
    const { random } = this.trial;
    const peer = await connectPeer(this.server.port);
    for (const blob of times(NEW_MODULES, () => random.bytes(8 + random.below(256 * KIB)))) {
      const event = ruleSystem(author, { tags: ruleSystemTags(sha256(blob), 'chance', 'survival/1') });
      await this.ledger.upload(this.server.port, blob);
      await this.ledger.publish(peer, event);
      this.published.add(event.id).add(sha256(blob));
    }
    peer.close();
  }

  /** Lanes run side by side. The kill comes a moment after a chosen answer. */
  private async killServerAmid(
    lanes: (() => Promise<void>)[][],
    when: string,
    victim: Victim,
  ): Promise<boolean> {
    const { trial, server } = this;
    let answersToGo = 1 + trial.random.below(lanes.flat().length * 0.7);
    const delayMs = trial.random.below(4);
    const kill = async (): Promise<void> => {
      await sleep(delayMs);
      if (victim === 'server') await server.program.stop('SIGKILL');
      else
        trial.expect(
          await server.killWorker(trial.random.pick(server.workers)),
          `another worker ended ${when}`,
        );
    };
    let killing: Promise<void> | undefined;
    const outcomes = await Promise.allSettled(
      lanes.map(async (steps) => {
        for (const step of steps) {
          await step();
          if (--answersToGo === 0) killing = kill();
        }
      }),
    );
    trial.expect(answersToGo <= 0, `the server stopped answering before the kill ${when}: ${server.stderr}`);
    await (killing ?? kill());
    await expectCleanCheck(trial, this.data, when);
    await (victim === 'server' ? this.start(when) : this.ledger.audit(trial, server.port, when));
    return outcomes.some(({ status }) => status === 'rejected');
  }

  /** The kill comes a moment after the command has begun a chosen one of its temporary files. */
  private async killCommand(args: string[], drafts: string, files: number): Promise<boolean> {
    const [fatalFile, delayMs] = [1 + this.trial.random.below(files), this.trial.random.below(4)];
    mkdirSync(drafts, { recursive: true });
    const begun = new Set<string>();
    const watcher = watch(drafts, async (_change, name) => {
      if (!name?.includes(`.${command.child.pid}.`) || begun.add(name).size !== fatalFile) return;
      await sleep(delayMs);
      command.child.kill('SIGKILL');
    });
    const command = start(this.trial, args);
    const code = await endOf(command, `rulekeep ${args[0]}`).finally(() => watcher.close());
    this.trial.expect(
      code === 'SIGKILL' || code === 0,
      `${args[0]} ended with ${code}: ${command.output.stderr}`,
    );
    return code === 'SIGKILL';
  }
}

const VICTIMS = {
  'event writes': ['killWriting', 'server'],
  uploads: ['killUploading', 'server'],
  mirroring: ['killMirroring', 'server'],
  backup: ['killBackingUp', 'server'],
} as const;
const WORKER_VICTIMS = {
  "a worker's event writes": ['killWriting', 'worker'],
  "a worker's uploads": ['killUploading', 'worker'],
} as const;

export async function kills(trial: Trial): Promise<void> {
  const victims = Object.entries({ ...VICTIMS, ...(trial.options.workers > 1 && WORKER_VICTIMS) });
  const roundsPerStore = trial.size(ROUNDS_PER_STORE, victims.length);
  const cutShort = new Map(victims.map(([name]) => [name, 0]));
  let [rounds, acknowledged] = [0, 0];
  const stores = times(trial.size(10, 1), (n) => `store ${String.fromCharCode(65 + n)}`).values();
  const killOver = async (inner: Trial): Promise<void> => {
    const deployment = new Deployment(inner);
    await deployment.start('at the start');
    for (const [round, [name, [kill, victim]]] of times(
      Math.round(roundsPerStore / victims.length),
      () => victims,
    )
      .flat()
      .entries()) {
      const wasCut = await deployment[kill](`after kill ${round + 1} (${name})`, victim);
      cutShort.set(name, Number(cutShort.get(name)) + Number(wasCut));
      rounds++;
    }
    await deployment.finish();
    acknowledged += deployment.ledger.acknowledged.size;
    trial.report(`${inner.name} is done`);
  };
  await Promise.all(
    times(STORES_AT_ONCE, async () => {
      for (const store of stores) await trial.case(store, killOver);
    }),
  );
  trial.report(`${rounds} rounds, ${acknowledged} acknowledged events and blobs`);
  trial.report(
    `kills that cut work short: ${[...cutShort].map(([name, count]) => `${name} ${count}`).join(', ')}`,
  );
}
