// The browser's storage, which throws where the reader has switched it off. Nothing is then remembered.

/** The second belongs to one window, and ends with it. */
type Shelf = 'localStorage' | 'sessionStorage';

export function recall(name: string, shelf: Shelf = 'localStorage'): string | undefined {
  try {
    return window[shelf].getItem(name) ?? undefined;
  } catch {
    return undefined;
  }
}

/** Without a value, it forgets. */
export function remember(name: string, value: string | undefined, shelf: Shelf = 'localStorage'): void {
  try {
    if (value === undefined) window[shelf].removeItem(name);
    else window[shelf].setItem(name, value);
  } catch {}
}
