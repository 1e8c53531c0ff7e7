// What the workers of `serve --workers` and their primary say to each other.

import type { Figures } from '../operator/figures.js';

/** For every other worker: the log has grown, or here is an ephemeral event. */
export interface News {
  is: 'news';
  ephemeral?: string;
}

export interface Assignment<Settings> {
  /** From 1. A replacement has the number of the worker that it replaces. */
  number: number;
  /** Only for the very first worker, which does what is meant for one start. */
  isFirst: boolean;
  settings: Settings;
}

export type FromWorker =
  News | { is: 'loaded' | 'ready' } | { is: 'figures'; figures: Figures; wantsSum: boolean };

export type ToWorker<Settings = unknown> =
  | News
  | ({ is: 'assignment' } & Assignment<Settings>)
  | { is: 'all ready' | 'report' | 'stop' }
  | { is: 'sum'; figures: Figures };
