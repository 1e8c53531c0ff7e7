// Draws the live log, narrowed by the developer's filter.

import { element, find } from '../../server/pages/browser/dom.js';
import { ARROWS, isProblem, type LogEntry, timeOf } from '../log/entry.js';

/** Of problems, and of the rest: so traffic never pushes a problem out. */
const MAX_ROWS = 1000;
/** A reader who is nearer to the end than this is kept there. */
const FOLLOW_PIXELS = 40;

function rowFor(entry: LogEntry): HTMLElement {
  const text = element('span', 'text', entry.summary);
  if (entry.fault) text.append(' ', element('span', 'badge warn', entry.fault));
  if (entry.advice) text.append(element('span', 'advice', entry.advice));
  const origin = `${entry.connection ? `#${entry.connection}` : ''} ${ARROWS[entry.type]}`;
  const cells = [element('span', 'muted', timeOf(entry)), element('span', 'muted origin', origin), text];
  const className = `entry ${entry.refusal === undefined ? entry.type : 'refused'}`;
  if (entry.frame === undefined) return element('div', className, element('div', 'line', ...cells));
  return element('details', className, element('summary', 'line', ...cells), element('pre', '', entry.frame));
}

/** The newest entries, narrowed by the filter. A frame's row opens to show it as on the wire. */
export class LogView {
  private readonly list: HTMLElement = find('#log');
  private readonly search: HTMLInputElement = find('#search');
  private readonly problems: HTMLInputElement = find('#problems');
  private readonly rows: Map<HTMLElement, LogEntry> = new Map();

  constructor() {
    for (const input of [this.search, this.problems]) input.addEventListener('input', () => this.narrow());
    find('#clear-log').addEventListener('click', () => this.clear());
  }

  add(entries: readonly LogEntry[]): void {
    if (entries.length === 0) return;
    const { list, rows } = this;
    const isAtEnd = list.scrollHeight - list.scrollTop - list.clientHeight < FOLLOW_PIXELS;
    const all = [...rows.values(), ...entries];
    const kept = new Set(
      [true, false].flatMap((kind) => all.filter((entry) => isProblem(entry) === kind).slice(-MAX_ROWS)),
    );
    for (const entry of entries.filter((one) => kept.has(one))) {
      const row = list.appendChild(rowFor(entry));
      row.hidden = !this.isWanted(entry);
      rows.set(row, entry);
    }
    for (const [row, entry] of rows) {
      if (kept.has(entry)) continue;
      rows.delete(row);
      row.remove();
    }
    if (isAtEnd) list.scrollTop = list.scrollHeight;
  }

  clear(): void {
    this.rows.clear();
    this.list.replaceChildren();
  }

  private narrow(): void {
    for (const [row, entry] of this.rows) row.hidden = !this.isWanted(entry);
    this.list.scrollTop = this.list.scrollHeight;
  }

  private isWanted(entry: LogEntry): boolean {
    if (this.problems.checked && !isProblem(entry)) return false;
    const text = [`#${entry.connection ?? ''}`, entry.summary, entry.fault, entry.frame, entry.advice].join(
      ' ',
    );
    return text.toLowerCase().includes(this.search.value.trim().toLowerCase());
  }
}
