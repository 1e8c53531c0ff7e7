// A bounded memory for code that also runs in a browser, where `lru-cache` would add 21 kB to each script.

/** Beyond `maxSize`, each new key pushes the oldest out. */
export function setBounded<K, V>(map: Map<K, V>, maxSize: number, key: K, value: V): void {
  if (map.set(key, value).size > maxSize) map.delete(map.keys().next().value as K);
}
