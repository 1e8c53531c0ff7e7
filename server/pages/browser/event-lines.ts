// Reads JSON lines of events as they come. Only their shape is checked.

import { parseJson } from '../../../shared/json.js';
import { type NostrEvent, parseEvent } from '../../../shared/nostr/event.js';
import { Refusal } from '../../../shared/nostr/refusal.js';
import { Damaged } from '../../../shared/session/source.js';

const MAX_LINE_LENGTH = 4 * 1024 * 1024;

/** `subject` begins the message about a bad line, as in "the server sent". */
export async function* eventLines(
  chunks: AsyncIterable<Uint8Array>,
  subject: string,
): AsyncGenerator<NostrEvent> {
  const parseLine = (line: string): NostrEvent => {
    const event = parseEvent(parseJson(line));
    if (!(event instanceof Refusal)) return event;
    throw new Damaged(`${subject} something that is not an event`);
  };
  const decoder = new TextDecoder();
  let unfinished = '';
  for await (const chunk of chunks) {
    const lines = (unfinished + decoder.decode(chunk, { stream: true })).split(/\n+/);
    unfinished = lines.pop() ?? '';
    for (const line of lines) if (line !== '') yield parseLine(line);
    if (unfinished.length > MAX_LINE_LENGTH) throw new Damaged(`${subject} a line without an end`);
  }
  if (unfinished !== '') yield parseLine(unfinished);
}
