// The steps that the pages of a Rule System and of a game share. The checks are in shared/module/checks.ts.

import { npubEncode } from 'nostr-tools/nip19';
import { Failure } from '../../../shared/failure.js';
import { sha256Hex } from '../../../shared/hex.js';
import type { Description } from '../../../shared/module/abi.js';
import { checkModule } from '../../../shared/module/checks.js';
import type { RuleSystem } from '../../../shared/module/rule-system.js';
import { MAX_MODULE_BYTES } from '../../../shared/module/wasm-profile.js';
import type { Sandbox } from '../../../shared/module/worker.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { hasValidSignature } from '../../../shared/nostr/signature.js';
import { formatBytes, printable } from '../../../shared/printable.js';
import { Sifter } from '../../../shared/session/sifter.js';
import type { EventSource } from '../../../shared/session/source.js';
import type { Step } from './steps.js';

export interface ModuleRun {
  step: Step;
  sandbox: Sandbox;
  /** Gives what should be the module with that digest. */
  module(digest: string): Promise<Uint8Array>;
  /** A module that the reader chose in its place. */
  ownModule: File | undefined;
  offerOwnModule(): void;
}

export interface CheckedModule {
  bytes: Uint8Array;
  description: Description;
}

export async function authenticEvent(id: string, source: EventSource): Promise<NostrEvent> {
  const event = await new Sifter(source, hasValidSignature).find(id);
  if (!event) throw new Failure('unavailable', `no event with the id ${id} was found`);
  return event;
}

export function signerText(event: NostrEvent): string {
  return `signed by ${npubEncode(event.pubkey)}`;
}

async function moduleBytes({ ownModule, module }: ModuleRun, digest: string): Promise<Uint8Array> {
  if (ownModule && ownModule.size > MAX_MODULE_BYTES) {
    throw new Failure('unavailable', `your file is over ${formatBytes(MAX_MODULE_BYTES)}`);
  }
  const bytes = ownModule ? new Uint8Array(await ownModule.arrayBuffer()) : await module(digest);
  if (sha256Hex(bytes) === digest) return bytes;
  const what = ownModule ? 'your file has' : 'the bytes that came have';
  throw new Failure('unavailable', `${what} another digest than the event names`);
}

/** Gives the module once its digest, its profile and its `describe` fit the Rule System. */
export async function runModuleSteps(run: ModuleRun, ruleSystem: RuleSystem): Promise<CheckedModule> {
  const bytes = await run.step('Module digest', async (say) => {
    const found = await moduleBytes(run, ruleSystem.digest).catch((error: unknown) => {
      run.offerOwnModule();
      throw error;
    });
    say(`${formatBytes(found.length)} with the SHA-256 ${ruleSystem.digest}`);
    return found;
  });
  return run.step('Module runs', async (say) => {
    const description = await checkModule(run.sandbox, bytes, ruleSystem);
    const { game, kernel, variants } = description;
    const names = printable(Object.keys(variants).join(', '), 200);
    say(`describes the game ${game}, kernel ${printable(kernel, 64)}, variants: ${names}`);
    return { bytes, description };
  });
}
