// Shows in the log what the built-in players publish, and spares them the faults.

import type { FrameTap } from '../../relay/socket/frame-tap.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import type { TapContext } from '../faults/socket-tap.js';
import { describeEvent, readFrame } from '../log/frame-summary.js';

/** Lets every frame of the company pass, and logs one note for each event that it has published. */
export function companyTap({ log, nameOf }: TapContext, onStored: (event: NostrEvent) => void): FrameTap {
  const awaited = new Map<unknown, NostrEvent>();
  return {
    inbound(text, pass): void {
      const { event } = readFrame(text);
      if (event) awaited.set(event.id, event);
      pass();
    },
    outbound(text, pass): void {
      pass();
      const [id, isStored] = text.startsWith('["OK"') ? readFrame(text).rest : [];
      const event = awaited.get(id);
      awaited.delete(id);
      if (!event || !isStored) return;
      log.add({
        type: 'note',
        summary: describeEvent(event, nameOf),
        frame: JSON.stringify(['EVENT', event]),
      });
      onStored(event);
    },
    closed(): void {},
  };
}
