// Checks the faults and scripts that tests hand in. A misspelt member would let a test pass for the wrong reason.

import * as v from 'valibot';
import { Failure } from '../shared/failure.js';
import { printable } from '../shared/printable.js';

export function demandUsage(condition: unknown, message: string): asserts condition {
  if (!condition) throw new Failure('usage', message);
}

export function choiceOf(...choices: readonly string[]): v.GenericSchema {
  return v.picklist(choices, `is one of ${choices.join(', ')}`);
}

/** Each schema's message ends a sentence that begins with the member's name. `subject` is as in "a delay fault". */
export function checkMembers(
  value: Record<string, unknown>,
  members: v.ObjectEntries,
  subject: string,
): void {
  const names = Object.keys(members);
  for (const [name, member] of Object.entries(value)) {
    const isKnown = member === undefined || names.includes(name);
    demandUsage(isKnown, `${subject} takes ${names.join(', ')}, and no "${printable(name, 32)}"`);
  }
  for (const [name, schema] of Object.entries(members)) {
    const { issues } = v.safeParse(schema, value[name]);
    demandUsage(!issues, `"${name}" of ${subject} ${issues?.[0].message}`);
  }
}
