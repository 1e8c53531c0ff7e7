// What `check` does: audits events, indexes and blobs, and with `--repair` mends them.

import { setTimeout as sleep } from 'node:timers/promises';
import { SignaturePool } from '../../relay/signatures/pool.js';
import { forEachAtOnce } from '../../shared/at-once.js';
import { Failure } from '../../shared/failure.js';
import { parseRuleSystem } from '../../shared/module/rule-system.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import type { SignatureCheck } from '../../shared/nostr/signature.js';
import { fileFault } from '../../shared/system-errors.js';
import { BLOBS_AT_ONCE } from '../backup/reader.js';
import type { Reporter } from '../reporter.js';
import type { Stores } from '../stores.js';
import { acceptLosses } from './accept-losses.js';
import type { Account } from './account/account.js';
import { identifyRecords } from './account/identify.js';
import { seqsOf } from './account/lookup.js';
import { describeLoss, keyOf, type RecordedLoss } from './account/loss-record.js';
import type { SideFile } from './account/side-file.js';
import { type RefetchOptions, refetch, refusalOf } from './refetch.js';

type Checked = 'event' | 'index' | 'blob' | 'module';

export interface Problem {
  subject: Checked;
  detail: string;
  repaired: boolean;
}

/** What a check lends to the work of mending. */
export interface Checker {
  checkSignature: SignatureCheck;
  /** By digest. */
  absentModules: ReadonlyMap<string, unknown>;
  /** For remarks, which count neither as a fault nor as a repair. */
  reporter: Reporter<{ subject: 'event'; detail: string; repaired: false }>;
  found(subject: 'event' | 'blob', detail: string, isRepaired: boolean): void;
}

export interface RepairOptions extends RefetchOptions {
  sideFile: SideFile;
  /** What cannot be mended is given up. */
  acceptLoss?: boolean;
  /** Takes what the store lacks from its copies. False if one could not be asked, and so may hold it. */
  mend(checker: Checker): Promise<boolean>;
}

export interface CheckResult {
  events: number;
  ruleSystems: number;
  blobs: number;
  blobBytes: number;
  repaired: number;
  /** The problems that remain. */
  unresolved: Record<Checked, number>;
  /** The entries of the record of losses. */
  losses: { open: number; accepted: number };
  /** Game events of a source that went to the side file. */
  setAside: number;
  /** `fault` says why it cannot be written, so that a later loss would not be seen. */
  account: Pick<Account, 'state' | 'added'> & { fault?: string };
}

/** Most of a fetch is waiting, often for a server that has gone. */
const FETCHES_AT_ONCE = 8;
/** Time for an upload that is between its two writes to make the second. */
const UPLOAD_GRACE_MS = 2000;

class Check {
  private readonly counts = { events: 0, ruleSystems: 0, blobs: 0, blobBytes: 0, repaired: 0 };
  private readonly unresolved: Record<Checked, number> = { event: 0, index: 0, blob: 0, module: 0 };
  /** By digest, the ids of the Rule Systems whose module has no record. */
  private readonly absentModules: Map<string, string[]> = new Map();
  private readonly malformed: Set<string> = new Set();
  /** By digest, what is wrong with a blob and what became of fetching it. */
  private readonly remarks: Map<string, string> = new Map();
  /** A relay that could not be asked may hold what is lost. */
  private hasAskedAll: boolean = true;

  constructor(
    private readonly stores: Stores,
    private readonly repair: RepairOptions | undefined,
    private readonly signatures: SignaturePool,
    private readonly reporter: Reporter<Problem>,
  ) {}

  async run(): Promise<CheckResult> {
    const { account } = this.stores;
    const { losses } = account;
    const known = losses.all();
    await this.checkEvents();
    await this.checkIndexes();
    await this.checkBlobs();
    const found = new Map([...known, ...losses.all()].map((loss) => [keyOf(loss), loss]));
    if (this.repair) await this.mend(this.repair);
    await this.checkUnrecorded();
    if (this.repair) await this.fetchBlobs(this.repair);
    await this.checkModules();
    for (const detail of this.malformed) this.found('event', detail);
    this.tellOfLosses(found);
    if (this.givesUp) await acceptLosses(this.stores);
    await account.save();
    const fault = await account.probe().then(
      () => undefined,
      (error: unknown) => `cannot write the account in ${account.description}: ${fileFault(error)}`,
    );
    if (fault && this.repair) throw new Failure('unavailable', fault);
    const open = losses.open().length;
    return {
      ...this.counts,
      unresolved: this.unresolved,
      losses: { open, accepted: losses.all().length - open },
      setAside: this.repair?.sideFile.count ?? 0,
      account: { state: account.state, added: account.added, fault },
    };
  }

  private get givesUp(): boolean {
    return this.repair?.acceptLoss === true && this.hasAskedAll;
  }

  private found(subject: Checked, detail: string, repaired: boolean = false): void {
    if (repaired) this.counts.repaired++;
    else this.unresolved[subject]++;
    this.reporter.problem({ subject, detail, repaired });
  }

  private async checkEvents(): Promise<void> {
    const { log, account } = this.stores;
    const head = await log.head();
    Object.assign(this.counts, { events: 0, ruleSystems: 0 });
    this.absentModules.clear();
    for await (const { page, permanent } of account.compareEvents({
      checkSignature: this.signatures.check,
    })) {
      for (const event of permanent) if (event.kind === Kind.ruleSystem) await this.checkRuleSystem(event);
      this.counts.events += page.length;
      this.reporter.progress('verifying events', (page.at(-1)?.seq ?? 0) / head);
    }
  }

  private async checkRuleSystem(event: NostrEvent): Promise<void> {
    const rules = parseRuleSystem(event);
    if (rules instanceof Refusal)
      return void this.malformed.add(`event ${event.id} is malformed: ${rules.reason}`);
    this.counts.ruleSystems++;
    if (await this.stores.blobs.stat(rules.digest)) return;
    this.absentModules.set(rules.digest, [...(this.absentModules.get(rules.digest) ?? []), event.id]);
  }

  private async checkIndexes(): Promise<void> {
    const { log, audit, account } = this.stores;
    this.reporter.progress('comparing the indexes with the events');
    for await (const { problem, detail, seq, id, lostEvents } of this.repair
      ? audit.rebuild()
      : audit.compare()) {
      if (problem === 'lost' && seq && id) account.losses.add([{ what: 'record', seq, id }]);
      else this.found('index', detail, this.repair !== undefined);
      // The counters were the only sign of these, and have just been put right.
      if (this.repair && lostEvents) await this.recordGap(lostEvents);
    }
    await identifyRecords(log, account.losses);
  }

  private async recordGap(lostEvents: number): Promise<void> {
    const { log, account } = this.stores;
    let count = lostEvents;
    for (const loss of account.losses.open()) {
      if (count > 0 && loss.what === 'event' && (await seqsOf(log, [loss.id])).size === 0) count--;
    }
    account.recordGap(count, await log.head());
    await account.save();
  }

  private async checkBlobs(): Promise<void> {
    const { blobs, account } = this.stores;
    await account.compareBlobs();
    const totals = await blobs.totals();
    let done = 0;
    await forEachAtOnce(blobs.records(), BLOBS_AT_ONCE, async ({ sha256 }) => {
      const health = await blobs.audit(sha256);
      if (health !== 'whole')
        this.harm(sha256, health === 'absent' ? 'has lost its bytes' : 'no longer matches its digest');
      this.reporter.progress('hashing blobs', ++done / totals.blobs);
    });
  }

  private harm(digest: string, state: string): void {
    this.remarks.set(digest, `blob ${digest} ${state}`);
    this.stores.account.losses.add([{ what: 'blob', id: digest }]);
  }

  /** Bytes with no record are not served: an upload died between its two writes, or the records were lost. */
  private async checkUnrecorded(): Promise<void> {
    const { blobs, account } = this.stores;
    const digests: string[] = [];
    for await (const sha256 of blobs.unrecorded()) digests.push(sha256);
    if (digests.some((sha256) => !account.losses.ofBlob(sha256))) await sleep(UPLOAD_GRACE_MS);
    for (const sha256 of digests) {
      if (await blobs.stat(sha256)) continue;
      if ((await blobs.audit(sha256)) !== 'whole') {
        this.harm(sha256, 'has no record, and does not match its digest');
        continue;
      }
      const isListed = account.losses.ofBlob(sha256) !== undefined;
      const refusal = this.repair && (await refusalOf(blobs.put(blobs.read(sha256), { sha256 })));
      const detail = `blob ${sha256} has no record${refusal ? `; ${refusal}` : ''}`;
      if (isListed) this.remarks.set(sha256, detail);
      else this.found('blob', detail, this.repair !== undefined && refusal === undefined);
    }
  }

  /** Whatever has changed is then checked again, so that "whole" is a finding. */
  private async mend(repair: RepairOptions): Promise<void> {
    const { losses } = this.stores.account;
    const hadLostEvents = losses.all().some(({ what }) => what !== 'blob');
    const { repaired } = this.counts;
    this.hasAskedAll = await repair.mend({
      checkSignature: this.signatures.check,
      absentModules: this.absentModules,
      reporter: this.reporter,
      found: (subject, detail, isRepaired) => this.found(subject, detail, isRepaired),
    });
    if (!hadLostEvents && repaired === this.counts.repaired) return;
    await this.checkIndexes();
    await this.checkEvents();
  }

  private async fetchBlobs(repair: RepairOptions): Promise<void> {
    const lost = this.stores.account.losses.all().filter((loss) => loss.what === 'blob');
    await forEachAtOnce(lost, FETCHES_AT_ONCE, async (loss) => {
      this.reporter.progress(`fetching ${loss.id}`);
      const { told } = await refetch(this.stores, loss.id, repair);
      this.remarks.set(loss.id, `${this.remarks.get(loss.id) ?? describeLoss(loss)}; ${told}`);
    });
  }

  /** A module that the store once held is a loss, and is told as one. */
  private async checkModules(): Promise<void> {
    const { blobs, account } = this.stores;
    await forEachAtOnce(this.absentModules, FETCHES_AT_ONCE, async ([digest, ids]) => {
      if (account.losses.ofBlob(digest) || (await blobs.stat(digest))) return;
      if (this.repair) this.reporter.progress(`fetching ${digest}`);
      const outcome = this.repair && (await refetch(this.stores, digest, this.repair));
      const told = outcome ? `; ${outcome.told}` : '';
      for (const id of ids)
        this.found('module', `Rule System ${id} lacks its module ${digest}${told}`, outcome?.isStored);
    });
    for await (const { size } of blobs.records()) {
      this.counts.blobs++;
      this.counts.blobBytes += size;
    }
  }

  /** `found` is all that was on record before any mending. */
  private tellOfLosses(found: Map<string, RecordedLoss>): void {
    const { losses } = this.stores.account;
    const problemOf = (loss: RecordedLoss): Omit<Problem, 'repaired'> =>
      loss.what === 'blob'
        ? { subject: 'blob', detail: this.remarks.get(loss.id) ?? describeLoss(loss) }
        : { subject: 'event', detail: describeLoss(loss) };
    for (const loss of losses.all()) found.delete(keyOf(loss));
    for (const { subject, detail } of this.repair ? [...found.values()].map(problemOf) : [])
      this.found(subject, detail, true);
    for (const { subject, detail } of losses.open().map(problemOf)) {
      if (this.givesUp) this.reporter.problem({ subject, detail: `accepted: ${detail}`, repaired: false });
      else this.found(subject, detail);
    }
  }
}

/** Audits everything that is stored, and with `repair` mends what can be mended. Safe beside a server. */
export async function checkStores(
  stores: Stores,
  repair: RepairOptions | undefined,
  reporter: Reporter<Problem>,
): Promise<CheckResult> {
  const signatures = new SignaturePool();
  return new Check(stores, repair, signatures, reporter).run().finally(() => signatures.close());
}
