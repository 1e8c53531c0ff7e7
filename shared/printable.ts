// Writes text, sizes, counts and times for a terminal or a log.

const CONTROLS = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;

/** Makes other people's text safe for one line of a terminal or a log. */
export function printable(text: string, maxLength: number = 400): string {
  const shown =
    text.length > maxLength ? `${text.slice(0, maxLength).replace(/[\ud800-\udbff]$/, '')}…` : text;
  return shown.replace(CONTROLS, (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

const BYTE_UNITS: readonly string[] = ['KiB', 'MiB', 'GiB', 'TiB'];

export function formatBytes(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), BYTE_UNITS.length);
  if (power === 0) return `${bytes} bytes`;
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${BYTE_UNITS[power - 1]}`;
}

/** A word of a command that we print for the user to paste. */
export function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${printable(text, 4096).replaceAll("'", `'\\''`)}'`;
}

/** As in `1,024 events`. */
export function counted(amount: number, noun?: string, plural: string = `${noun}s`): string {
  const digits = amount.toLocaleString('en-US');
  return noun === undefined ? digits : `${digits} ${amount === 1 ? noun : plural}`;
}

/** For a time before the year 10000, as in `2027-01-15 08:00:06 UTC`. */
export function utcText(seconds: number): string {
  return `${new Date(seconds * 1000).toISOString().slice(0, 19).replace('T', ' ')} UTC`;
}
