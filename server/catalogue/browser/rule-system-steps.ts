// The steps that the verify and replay pages share. The checks are in shared/module/checks.ts.

import { npubEncode } from 'nostr-tools/nip19';
import { Failure } from '../../../shared/failure.js';
import { sha256Hex } from '../../../shared/hex.js';
import { checkModule } from '../../../shared/module/checks.js';
import type { RuleSystem } from '../../../shared/module/rule-system.js';
import { MAX_MODULE_BYTES } from '../../../shared/module/wasm-profile.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { hasValidSignature } from '../../../shared/nostr/signature.js';
import { formatBytes, printable } from '../../../shared/printable.js';
import { Sifter } from '../../../shared/session/sifter.js';
import type { EventSource } from '../../../shared/session/source.js';
import type { Run } from './check-panel.js';
import { download } from './download.js';
import { BROWSER_SANDBOX } from './sandbox-host.js';

export async function authenticEvent(id: string, source: EventSource): Promise<NostrEvent> {
  const event = await new Sifter(source, hasValidSignature).find(id);
  if (!event) throw new Failure('unavailable', `the server sent no event with the id ${id}`);
  return event;
}

export function signerText(event: NostrEvent): string {
  return `signed by ${npubEncode(event.pubkey)}`;
}

async function moduleBytes({ ownModule }: Run, digest: string): Promise<Uint8Array> {
  if (ownModule && ownModule.size > MAX_MODULE_BYTES) {
    throw new Failure('unavailable', `your file is over ${formatBytes(MAX_MODULE_BYTES)}`);
  }
  const bytes = ownModule
    ? new Uint8Array(await ownModule.arrayBuffer())
    : await download(new URL(`../${digest}`, import.meta.url).href, MAX_MODULE_BYTES);
  if (sha256Hex(bytes) === digest) return bytes;
  const what = ownModule ? 'your file has' : 'the server sent bytes with';
  throw new Failure('unavailable', `${what} another digest than the event names`);
}

/** Gives the module's bytes once their digest, their profile and their `describe` fit the Rule System. */
export async function runModuleSteps(run: Run, ruleSystem: RuleSystem): Promise<Uint8Array> {
  const bytes = await run.step('Module digest', async (say) => {
    const found = await moduleBytes(run, ruleSystem.digest).catch((error: unknown) => {
      run.offerOwnModule();
      throw error;
    });
    say(`${formatBytes(found.length)} with the SHA-256 ${ruleSystem.digest}`);
    return found;
  });
  await run.step('Module runs', async (say) => {
    const { game, kernel, variants } = await checkModule(BROWSER_SANDBOX, bytes, ruleSystem);
    const names = printable(Object.keys(variants).join(', '), 200);
    say(`describes the game ${game}, kernel ${printable(kernel, 64)}, variants: ${names}`);
  });
  return bytes;
}
