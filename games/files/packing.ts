// Tells a compressed file or an archive by its first bytes. `file-type` misses pzstd's frames and bzip2's levels 1 and 2.

const SIGNATURES: readonly (readonly [packing: string, at: number, ...hex: string[]])[] = [
  ['gzip', 0, '1f8b'],
  ['zip', 0, '504b0304', '504b0506', '504b0708'],
  // The second is a frame to be skipped, which pzstd writes first.
  ['zstd', 0, '28b52ffd', '502a4d18'],
  ['xz', 0, 'fd377a585a00'],
  ['lzma', 0, '5d00008000'],
  ['lzip', 0, '4c5a495001'],
  ['lz4', 0, '04224d18', '02214c18'],
  ['bzip2', 0, '425a68'],
  ['compress', 0, '1f9d'],
  ['7z', 0, '377abcaf271c'],
  ['rar', 0, '526172211a07'],
  ['tar', 257, '757374617200', '7573746172202000'],
];

export function packingOf(first: Buffer): string | undefined {
  return SIGNATURES.find(([, at, ...signatures]) =>
    signatures.some((hex) => first.toString('hex', at, at + hex.length / 2) === hex),
  )?.[0];
}
