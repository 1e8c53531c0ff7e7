import { setTimeout as sleep } from 'node:timers/promises';
import { SignaturePool } from '../relay/signatures/pool.js';
import { forEachAtOnce } from '../shared/at-once.js';
import { parseRuleSystem } from '../shared/module/rule-system.js';
import type { NostrEvent } from '../shared/nostr/event.js';
import { Kind } from '../shared/nostr/kinds.js';
import { Refusal } from '../shared/nostr/refusal.js';
import { BLOBS_AT_ONCE } from './backup/reader.js';
import { authenticate, nameOfRecord, walkLog } from './log-walk.js';
import { type RefetchOptions, refetch, refusalOf } from './refetch.js';
import type { Reporter } from './reporter.js';
import type { Stores } from './stores.js';

export type Subject = 'event' | 'index' | 'blob' | 'module';

export interface Problem {
  subject: Subject;
  detail: string;
  repaired: boolean;
}

export interface CheckResult {
  events: number;
  ruleSystems: number;
  blobs: number;
  blobBytes: number;
  repaired: number;
  /** The problems that remain. */
  unresolved: Record<Subject, number>;
}

/** Most of a fetch is waiting, often for a server that has gone. */
const FETCHES_AT_ONCE = 8;
/** Time for an upload that is between its two writes to make the second. */
const UPLOAD_GRACE_MS = 2000;

class Check {
  readonly result: CheckResult = {
    events: 0,
    ruleSystems: 0,
    blobs: 0,
    blobBytes: 0,
    repaired: 0,
    unresolved: { event: 0, index: 0, blob: 0, module: 0 },
  };
  /** By digest, the ids of the Rule Systems whose module has no record. */
  private readonly absentModules: Map<string, string[]> = new Map();
  private readonly harmedBlobs: Map<string, string> = new Map();

  constructor(
    private readonly stores: Stores,
    private readonly repair: RefetchOptions | undefined,
    private readonly reporter: Reporter<Problem>,
  ) {}

  async run(): Promise<void> {
    await this.checkIndexes();
    await this.checkEvents();
    await this.checkBlobs();
    await this.checkUnrecorded();
    await forEachAtOnce(this.harmedBlobs, FETCHES_AT_ONCE, ([digest, state]) =>
      this.lacks(digest, 'blob', [`blob ${digest} ${state}`]),
    );
    await forEachAtOnce(this.absentModules, FETCHES_AT_ONCE, ([digest, ids]) =>
      this.lacks(
        digest,
        'module',
        ids.map((id) => `Rule System ${id} lacks its module ${digest}`),
      ),
    );
  }

  private found(subject: Subject, detail: string, repaired: boolean = false): void {
    if (repaired) this.result.repaired++;
    else this.result.unresolved[subject]++;
    this.reporter.problem({ subject, detail, repaired });
  }

  private async checkIndexes(): Promise<void> {
    const { audit } = this.stores;
    this.reporter.progress('comparing the indexes with the events');
    for await (const { detail } of this.repair ? audit.rebuild() : audit.compare()) {
      this.found('index', detail, this.repair !== undefined);
    }
  }

  private async checkEvents(): Promise<void> {
    const { log } = this.stores;
    const head = await log.head();
    const signatures = new SignaturePool();
    try {
      for await (const page of walkLog(log)) {
        const read = await Promise.all(page.map(({ json }) => authenticate(json, signatures.check)));
        for (const [index, { seq, json }] of page.entries()) {
          const event = read[index] as NostrEvent | string;
          if (typeof event === 'string') this.found('event', `${nameOfRecord(json)} is damaged: ${event}`);
          else if (event.kind === Kind.ruleSystem) await this.checkRuleSystem(event);
          this.reporter.progress('verifying events', seq / head);
        }
        this.result.events += page.length;
      }
    } finally {
      await signatures.close();
    }
  }

  private async checkRuleSystem(event: NostrEvent): Promise<void> {
    const rules = parseRuleSystem(event);
    if (rules instanceof Refusal)
      return this.found('event', `event ${event.id} is malformed: ${rules.reason}`);
    this.result.ruleSystems++;
    if (await this.stores.blobs.stat(rules.digest)) return;
    const ids = this.absentModules.get(rules.digest) ?? [];
    ids.push(event.id);
    this.absentModules.set(rules.digest, ids);
  }

  private async checkBlobs(): Promise<void> {
    const { blobs } = this.stores;
    const totals = await blobs.totals();
    await forEachAtOnce(blobs.records(), BLOBS_AT_ONCE, async ({ sha256, size }) => {
      const health = await blobs.audit(sha256);
      if (health === 'damaged') this.harmedBlobs.set(sha256, 'no longer matches its digest');
      if (health === 'absent') this.harmedBlobs.set(sha256, 'has lost its bytes');
      this.result.blobBytes += size;
      this.reporter.progress('hashing blobs', ++this.result.blobs / totals.blobs);
    });
  }

  /** Bytes with no record are not served: an upload died between its two writes, or the records were lost. */
  private async checkUnrecorded(): Promise<void> {
    const { blobs } = this.stores;
    const digests: string[] = [];
    for await (const sha256 of blobs.unrecorded()) digests.push(sha256);
    if (digests.length > 0) await sleep(UPLOAD_GRACE_MS);
    for (const sha256 of digests) {
      if (await blobs.stat(sha256)) continue;
      if ((await blobs.audit(sha256)) !== 'whole') {
        this.harmedBlobs.set(sha256, 'has no record, and does not match its digest');
        continue;
      }
      const refusal = this.repair && (await refusalOf(blobs.put(blobs.read(sha256), { sha256 })));
      const isRepaired = this.repair !== undefined && refusal === undefined;
      this.found('blob', `blob ${sha256} has no record${refusal ? `; ${refusal}` : ''}`, isRepaired);
    }
  }

  private async lacks(digest: string, subject: Subject, details: readonly string[]): Promise<void> {
    // It may have been uploaded or repaired since it was found lacking.
    if (subject === 'module' && (await this.stores.blobs.stat(digest))) return;
    if (this.repair) this.reporter.progress(`fetching ${digest}`);
    const outcome = this.repair && (await refetch(this.stores, digest, this.repair));
    for (const detail of details)
      this.found(subject, outcome ? `${detail}; ${outcome.told}` : detail, outcome?.isStored);
  }
}

/** Audits everything that is stored, and with `repair` mends what can be mended. Safe beside a server. */
export async function checkStores(
  stores: Stores,
  repair: RefetchOptions | undefined,
  reporter: Reporter<Problem>,
): Promise<CheckResult> {
  const check = new Check(stores, repair, reporter);
  await check.run();
  return check.result;
}
