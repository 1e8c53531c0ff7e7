// The stretches of time in which a timing relay took no moves, as its receipts list them.

/** The seconds from `from` up to, and without, `to`. */
export interface Span {
  from: number;
  to: number;
}

/** In a pause nothing can have been lost. In a break, events that are stamped within it may have been. */
export interface Gap extends Span {
  kind: 'pause' | 'break';
}

export const MAX_LISTED_GAPS = 100;

/** The parts of the spans that lie within `bounds`. */
export function within<T extends Span>(spans: readonly T[], bounds: Span): T[] {
  return spans
    .map((span) => ({ ...span, from: Math.max(span.from, bounds.from), to: Math.min(span.to, bounds.to) }))
    .filter(({ from, to }) => from < to);
}

/**
 * In order, with no overlap within a kind. Beyond `max`, the closest of a kind become one: that overstates an absence,
 * which can only take a verdict's confirmation away.
 */
export function joined(gaps: readonly Gap[], max: number = MAX_LISTED_GAPS): Gap[] {
  const ordered = [...gaps].sort((a, b) => a.from - b.from || (a.kind < b.kind ? -1 : 1));
  for (let slack = 0; ; slack = 2 * slack + 1) {
    const result: Gap[] = [];
    for (const gap of ordered) {
      const last = result.findLast(({ kind }) => kind === gap.kind);
      if (last && gap.from <= last.to + slack) last.to = Math.max(last.to, gap.to);
      else result.push({ ...gap });
    }
    if (result.length <= Math.max(max, 2)) return result;
  }
}
