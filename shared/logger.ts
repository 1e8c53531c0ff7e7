// The interface through which all code logs, and small helpers around it.

type LogLevel = 'info' | 'warn' | 'error';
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

const PROGRESS_MS = 2000;

/** Logs how far a long piece of work has come, every few seconds. Short work logs nothing. */
export function progressTo(logger: Logger, work: string): (fraction: number) => void {
  let toldAtMs = Date.now();
  return (fraction) => {
    if (Math.abs(Date.now() - toldAtMs) < PROGRESS_MS) return;
    toldAtMs = Date.now();
    logger('info', work, { percent: Math.floor(100 * fraction) });
  };
}

/** For a command that reports problems in its own way. */
export function onlyInfo(logger: Logger): Logger {
  return (level, ...line) => level === 'info' && logger(level, ...line);
}
