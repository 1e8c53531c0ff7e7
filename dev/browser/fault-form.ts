// Runs the form in which a developer adds a fault.

import { find } from '../../server/pages/browser/dom.js';

const FIELDS: readonly string[] = ['reason', 'ms', 'kind'];

/** Shows the fields that the chosen fault takes, and hands on what is submitted. The server checks it. */
export function runFaultForm(onSubmit: (fault: object) => void): void {
  const form = find<HTMLFormElement>('#add-fault');
  const choice = find<HTMLSelectElement>('#add-fault select');

  function showFields(): void {
    const [type, on] = choice.value.split(' ');
    const picksEvents = type === 'withhold-ok' || on === 'publish' || on === 'answer';
    const isUsed: Record<string, boolean> = {
      reason: type === 'refuse',
      ms: type === 'delay',
      kind: picksEvents,
    };
    for (const name of FIELDS) {
      const input = find<HTMLInputElement>(`#add-fault [name=${name}]`);
      input.disabled = !isUsed[name];
      (input.parentElement as HTMLElement).hidden = input.disabled;
    }
  }

  showFields();
  choice.addEventListener('change', showFields);
  form.addEventListener('submit', (event) => {
    event.preventDefault();
    const data = new FormData(form);
    const [ms, kind, times] = ['ms', 'kind', 'times'].map((name) =>
      data.get(name) ? Number(data.get(name)) : undefined,
    );
    const [type, on] = choice.value.split(' ');
    const filter = kind === undefined ? undefined : { kinds: [kind] };
    onSubmit({ type, on, ms, reason: data.get('reason') ?? undefined, filter, times });
  });
}
