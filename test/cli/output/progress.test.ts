import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { createProgress } from '../../../cli/output/progress.js';

function drawn(isTTY: boolean, columns = 80) {
  vi.stubEnv('TERM', 'xterm');
  onTestFinished(() => void vi.unstubAllEnvs());
  const written: string[] = [];
  const progress = createProgress({ isTTY, columns, write: (text) => written.push(text) });
  progress.update('half\x07', 0.5);
  progress.clear();
  return written;
}

describe('the progress line', () => {
  it('draws a bar with printable text, and wipes it', () => {
    expect(drawn(true)).toEqual(['\r\x1b[K[##########----------] half\\u0007', '\r\x1b[K']);
  });

  it('never wraps', () => expect(drawn(true, 6)[0]).toBe('\r\x1b[K[####'));

  it('writes nothing to a pipe', () => expect(drawn(false)).toEqual([]));
});
