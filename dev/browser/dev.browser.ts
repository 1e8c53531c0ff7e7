// The script of the /dev page.

import { button, element, find, setText, withAttributes } from '../../server/pages/browser/dom.js';
import type { ActiveFault } from '../faults/faults.js';
import type { LogEntry } from '../log/entry.js';
import type { DevState } from '../state.js';
import { runFaultForm } from './fault-form.js';
import { LogView } from './log-view.js';

const POLL_MS = 250;
const RETRY_MS = 1500;

const LEAVING_DATA =
  'This leaves the --data directory as it is and goes on in a throwaway store. Nothing more will be kept. Go on?';

const log = new LogView();
const error = find('#error');
let keepsData = false;

function show(selector: string, text: string, className?: string): void {
  const target = find(selector);
  setText(target, text);
  if (className !== undefined) target.className = className;
}

async function act(action: string, body: object = {}): Promise<void> {
  if (keepsData && (action === 'revert' || action === 'reset') && !confirm(LEAVING_DATA)) return;
  const answer: DevState | { error: string } = await fetch(`/dev/${action}`, {
    method: 'POST',
    body: JSON.stringify(body),
  })
    .then((response) => response.json())
    .catch(() => ({ error: 'the backend does not answer' }));
  error.hidden = !('error' in answer);
  if ('error' in answer) error.textContent = answer.error;
  else showState(answer);
}

function item(text: string, label: string, onClick: () => void): HTMLElement {
  const action = withAttributes(button(label, 'small', onClick), { 'aria-label': `${label}: ${text}` });
  return element('li', '', element('span', '', text), action);
}

/** Rebuilds only on a change, or the keyboard's focus would be lost at each poll. */
function showList(selector: string, items: readonly HTMLElement[], key: unknown): void {
  const list = find(selector);
  if (list.dataset.key === JSON.stringify(key)) return;
  list.dataset.key = JSON.stringify(key);
  list.replaceChildren(...items);
}

function describeFault({ id: _, type, times, ...details }: ActiveFault): string {
  const words = Object.entries(details).map(
    ([name, value]) => `${name} ${typeof value === 'object' ? JSON.stringify(value) : value}`,
  );
  return [type, ...words, ...(times === undefined ? [] : [`${times} left`])].join(', ');
}

function showState(state: DevState): void {
  const { clock, faults, snapshots, connections } = state;
  keepsData = state.keepsData;
  show('#link', `${connections} connected`, 'badge good');
  show('#clock-date', new Date(clock.now * 1000).toISOString().replace('T', ' ').slice(0, -5));
  show('#clock-seconds', String(clock.now));
  show('#clock-state', clock.isFrozen ? 'frozen' : 'running', clock.isFrozen ? 'badge warn' : 'badge good');
  show('#freeze', clock.isFrozen ? 'Resume' : 'Freeze');
  find('#freeze').dataset.action = clock.isFrozen ? 'clock/resume' : 'clock/freeze';
  const faultItems = faults.map((fault) =>
    item(describeFault(fault), 'Remove', () => act('faults/remove', { id: fault.id })),
  );
  showList('#faults', faultItems, faults);
  const snapshotItems = snapshots.map((id) => item(`Snapshot ${id}`, 'Revert', () => act('revert', { id })));
  showList('#snapshots', snapshotItems, snapshots);
}

async function follow(): Promise<never> {
  let firstRun: string | undefined;
  for (let after = 0; ; ) {
    let waitMs = POLL_MS;
    try {
      const response = await fetch(`/dev/log?after=${after}`);
      if (!response.ok) throw new Error(response.statusText);
      const answer: DevState & { run: string; entries: LogEntry[] } = await response.json();
      firstRun ??= answer.run;
      // Another run on the same port has another log, and may have other addresses and ids.
      if (answer.run !== firstRun) location.reload();
      after = answer.entries.at(-1)?.seq ?? after;
      log.add(answer.entries);
      showState(answer);
    } catch {
      show('#link', 'the backend has stopped', 'badge bad');
      waitMs = RETRY_MS;
    }
    await new Promise((resolve) => setTimeout(resolve, waitMs));
  }
}

// The second half of a double click would act again, or on the row that has moved into the first one's place.
find('#main').addEventListener(
  'click',
  (event) => {
    if (event.detail < 2 || !(event.target as HTMLElement).matches('button:not([data-advance])')) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
find('#main').addEventListener('click', ({ target }) => {
  const { action, advance } = (target as HTMLElement).dataset;
  if (action) void act(action);
  if (advance) void act('clock/advance', { seconds: Number(advance) });
});
find('#set-clock').addEventListener('submit', (event) => {
  event.preventDefault();
  void act('clock/set', { time: find<HTMLInputElement>('#set-clock input').valueAsNumber / 1000 });
});
runFaultForm((fault) => void act('faults/add', fault));
void follow();
