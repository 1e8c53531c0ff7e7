// The text that `verify` prints.

import type { FoundDocument, VerifyResult } from '../../client/rules/check.js';
import { statusInWords } from '../../client/rules/check.js';
import type { Copies, CopyPlace } from '../../client/rules/copies.js';
import { printable } from '../../shared/printable.js';
import { checkRow } from './rows.js';

function documentRows(name: string, document: FoundDocument | undefined): string[] {
  if (!document) return [];
  const { digest, url, servedAt } = document;
  if (servedAt) return [checkRow('passed', name, `${servedAt} serves it, with SHA-256 ${digest}`)];
  const facts = [
    `SHA-256 ${digest}`,
    url ?? [],
    servedAt === null ? 'those bytes were not found' : 'not looked for',
  ];
  return [checkRow('remark', name, facts.flat().join('; '))];
}

function copyRows({ wanted, origins, servers, relays }: Copies): string[] {
  const places = (what: string, some: readonly CopyPlace[]): string[] =>
    some.map(({ url, holds, reason }) =>
      checkRow('remark', '', holds ? `${what} at ${url}` : `no ${what} from ${url}: ${reason}`),
    );
  const count = `${origins} ${origins === 1 ? 'origin serves' : 'origins serve'} the module, of ${wanted} wanted`;
  return [
    checkRow(origins >= wanted ? 'passed' : 'failed', 'copies', count),
    ...places('module', servers),
    ...places('event', relays),
  ];
}

export function verifyReport(result: VerifyResult): string {
  const { id, checks, passedOver, event, spec, report, source, copies } = result;
  const label = event?.content.split(/[\r\n]/)[0];
  const isShort = copies && copies.origins < copies.wanted;
  return [
    `${statusInWords(result)}${isShort ? ', with too few copies:' : ''} ${id}${label ? ` "${printable(label, 80)}"` : ''}`,
    ...checks.map(({ name, outcome, detail }) => checkRow(outcome, name, detail)),
    ...documentRows('spec', spec),
    ...documentRows('report', report),
    ...(source
      ? [checkRow('remark', 'source', `${source.url} at ${source.commit}, by the publisher's word`)]
      : []),
    ...(copies ? copyRows(copies) : []),
    ...passedOver.map(({ url, reason }) => `  passed over ${printable(url)}: ${printable(reason)}`),
  ].join('\n');
}
