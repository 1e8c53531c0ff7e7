// A set of the log's numbers, at one bit each. However many it holds, a log of a million events costs it 128 KiB of bits.

const SEQS_PER_PAGE = 4096;

export class SeqSet {
  size: number = 0;
  private readonly pages: Map<number, Uint8Array> = new Map();

  has(seq: number): boolean {
    const at = seq % SEQS_PER_PAGE;
    return ((this.pages.get(Math.floor(seq / SEQS_PER_PAGE))?.[at >> 3] ?? 0) & (1 << (at & 7))) !== 0;
  }

  add(seq: number): void {
    const [number, at] = [Math.floor(seq / SEQS_PER_PAGE), seq % SEQS_PER_PAGE];
    const page = this.pages.get(number) ?? new Uint8Array(SEQS_PER_PAGE / 8);
    const [byte, bit] = [page[at >> 3] as number, 1 << (at & 7)];
    if (byte & bit) return;
    page[at >> 3] = byte | bit;
    this.pages.set(number, page);
    this.size++;
  }
}
