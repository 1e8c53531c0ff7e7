import type { FoundDocument, VerifyResult } from '../../client/rules/check.js';
import { statusInWords } from '../../client/rules/check.js';
import type { Copies, CopyPlace } from '../../client/rules/copies.js';
import { printable } from '../../shared/printable.js';

const MARKS = { passed: 'ok', failed: 'FAILED', unknown: '?' };

function row(mark: string, name: string, detail: string): string {
  return `  ${mark.padEnd(7)}${name.padEnd(10)}${printable(detail, 1000)}`;
}

function documentRows(name: string, document: FoundDocument | undefined): string[] {
  if (!document) return [];
  const { digest, url, servedAt } = document;
  if (servedAt) return [row('ok', name, `${servedAt} serves it, with SHA-256 ${digest}`)];
  const facts = [
    `SHA-256 ${digest}`,
    url ?? [],
    servedAt === null ? 'those bytes were not found' : 'not looked for',
  ];
  return [row('', name, facts.flat().join('; '))];
}

function copyRows({ wanted, origins, servers, relays }: Copies): string[] {
  const places = (what: string, some: readonly CopyPlace[]): string[] =>
    some.map(({ url, holds, reason }) =>
      row('', '', holds ? `${what} at ${url}` : `no ${what} from ${url}: ${reason}`),
    );
  const count = `${origins} ${origins === 1 ? 'origin serves' : 'origins serve'} the module, of ${wanted} wanted`;
  return [
    row(origins >= wanted ? MARKS.passed : MARKS.failed, 'copies', count),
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
    ...checks.map(({ name, outcome, detail }) => row(MARKS[outcome], name, detail)),
    ...documentRows('spec', spec),
    ...documentRows('report', report),
    ...(source ? [row('', 'source', `${source.url} at ${source.commit}, by the publisher's word`)] : []),
    ...(copies ? copyRows(copies) : []),
    ...passedOver.map(({ url, reason }) => `  passed over ${printable(url)}: ${printable(reason)}`),
  ].join('\n');
}
