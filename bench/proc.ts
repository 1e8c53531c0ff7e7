// What Linux's /proc says of a process.
import { readdirSync, readFileSync } from 'node:fs';

const TICKS_PER_SECOND = 100;

/** Empty for a process that has gone. */
function textOf(path: string): string {
  try {
    return readFileSync(`/proc/${path}`, 'utf8');
  } catch {
    return '';
  }
}

/** The process, and all that its main thread has started. */
export function familyOf(pid: number | undefined): number[] {
  if (pid === undefined) return [];
  const children = textOf(`${pid}/task/${pid}/children`).match(/\d+/g) ?? [];
  return [pid, ...children.map(Number).flatMap(familyOf)];
}

/** User and system time of the whole family, living or ended. Not a number for a server that runs elsewhere. */
export function cpuSeconds(pid: number | undefined): number {
  if (pid === undefined) return Number.NaN;
  const ticks = familyOf(pid).flatMap(
    (each) => textOf(`${each}/stat`).split(') ')[1]?.split(' ').slice(11, 15) ?? [],
  );
  return ticks.reduce((sum, field) => sum + Number(field), 0) / TICKS_PER_SECOND;
}

/** All that is resident, its peak, or what is resident without mapped files. */
export function memoryMib(pid: number | undefined, field: 'VmRSS' | 'VmHWM' | 'RssAnon' = 'VmRSS'): number {
  const status = textOf(`${pid}/status`);
  return Number(new RegExp(`${field}:\\s+(\\d+) kB`).exec(status)?.[1]) / 1024;
}

export function countOf(pid: number | undefined, entries: 'fd' | 'task'): number {
  return readdirSync(`/proc/${pid}/${entries}`).length;
}
