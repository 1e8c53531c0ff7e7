// The play page, with the seeded Rule Systems and the built-in opponent at hand.

import { renderPage } from '../server/pages/layout.js';
import { playFrame } from '../server/pages/play/page.js';
import type { BackendParts } from '../server/parts.js';
import type { Dev } from './api.js';

export function devPlayPage(parts: BackendParts, { opponent, example, ruleSystems }: Dev): Promise<Response> {
  const seeded = [...ruleSystems, example].map(({ id, game }) => ({ id, label: game }));
  return renderPage(
    parts,
    playFrame(parts, '/dev/play', { opponent, ruleSystems: seeded, isOwnAddress: true }),
  );
}
