// The script of a Rule System's page: verifies it in the reader's browser.

import { npubEncode } from 'nostr-tools/nip19';
import { checkRuleSystem } from '../../../../shared/module/checks.js';
import { leadingZeroBits } from '../../../../shared/nostr/proof-of-work.js';
import { sourceOver } from '../../../../shared/session/source.js';
import { downloadEvents, downloadModule } from '../../browser/download.js';
import { authenticEvent, runModuleSteps, signerText } from '../../browser/rule-system-steps.js';
import { BROWSER_SANDBOX } from '../../browser/sandbox-host.js';
import { labelAndNotes } from '../../wording.js';
import { demandPageAgrees, onCheck, type PanelResult, type PanelRun } from './check-panel.js';

async function verify(run: PanelRun): Promise<PanelResult> {
  const event = await run.step('Id and signature', async (say) => {
    const found = await authenticEvent(run.id, sourceOver(downloadEvents('event.json')));
    demandPageAgrees({ publisher: npubEncode(found.pubkey) });
    say(signerText(found));
    return found;
  });
  const ruleSystem = await run.step('Tags and work', (say) => {
    const read = checkRuleSystem(event);
    const [label] = labelAndNotes(read);
    demandPageAgrees({ label, digest: read.digest });
    say(`“${label}”, for ${read.game}, with ${leadingZeroBits(event.id)} bits of work`);
    return read;
  });
  await runModuleSteps({ ...run, sandbox: BROWSER_SANDBOX, module: downloadModule }, ruleSystem);
  return { tone: 'good', title: 'Verified.', detail: 'This is the module that the key above signed for.' };
}

onCheck(verify, {
  ifProven: { title: 'Non-conforming.', detail: 'The event is authentic, but clients will refuse it.' },
  ifUnknown: { title: 'Not verified.', detail: 'This proves nothing against the Rule System itself.' },
});
