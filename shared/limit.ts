// Describes a bound once, for its flag, its variable and its help.

/** A bound that the operator can set. Its flag, its variable and its help are made from this. */
export interface Limit {
  standard: number;
  help: string;
  /** 1 by default. */
  min?: number;
  max?: number;
}

export const KIB = 1024;
export const MIB: number = 1024 * KIB;
export const GIB: number = 1024 * MIB;
export const DAY_SECONDS = 86_400;

export function limit(help: string, standard: number, range: Pick<Limit, 'min' | 'max'> = {}): Limit {
  return { help, standard, ...range };
}
