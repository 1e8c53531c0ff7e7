export type LogLevel = 'info' | 'warn' | 'error';
export type LogFields = Readonly<Record<string, string | number | boolean | undefined>>;

/** `message` is ours and fixed; anything from a user goes in `fields`, which the writer escapes. */
export type Logger = (level: LogLevel, message: string, fields?: LogFields) => void;

export const silentLogger: Logger = () => {};

/** Each field that has a value, as `name=value`. */
export function pairsOf(fields: LogFields = {}, show: (value: unknown) => string = JSON.stringify): string[] {
  return Object.entries(fields).flatMap(([name, value]) =>
    value === undefined ? [] : `${name}=${show(value)}`,
  );
}
