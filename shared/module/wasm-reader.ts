// Reads the numbers and names of a WebAssembly binary, and stops at what is outside the profile.

/** Why a module is outside the profile. The message completes "the module …". */
export class ProfileBreach extends Error {}

export function outsideProfile(feature: string): ProfileBreach {
  return new ProfileBreach(`uses ${feature}, which the profile leaves out`);
}

export function malformed(detail: string): ProfileBreach {
  return new ProfileBreach(`is not valid WebAssembly: ${detail}`);
}

/** i32, i64, f32, f64, funcref and externref. */
const VALUE_TYPES: ReadonlySet<number> = new Set([0x7f, 0x7e, 0x7d, 0x7c, 0x70, 0x6f]);
const V128 = 0x7b;

/** A cursor over WebAssembly's binary format. Every read advances or throws, so every walk ends. */
export class WasmReader {
  private offset = 0;

  constructor(private readonly bytes: Uint8Array) {}

  get position(): number {
    return this.offset;
  }

  get done(): boolean {
    return this.offset >= this.bytes.length;
  }

  peek(): number {
    const byte = this.bytes[this.offset];
    if (byte === undefined) throw malformed('it is cut short');
    return byte;
  }

  byte(): number {
    const byte = this.peek();
    this.offset++;
    return byte;
  }

  /** A LEB128 number. A signed or 64-bit one is only passed over: its value is not to be used. */
  number(maxBytes: number = 5): number {
    let value = 0;
    for (let index = 0; index < maxBytes; index++) {
      const byte = this.byte();
      value += (byte & 0x7f) * 128 ** index;
      if (byte < 0x80) return value;
    }
    throw malformed('a number is too long');
  }

  take(length: number): Uint8Array {
    if (length > this.bytes.length - this.offset) throw malformed('it is cut short');
    this.offset += length;
    return this.bytes.subarray(this.offset - length, this.offset);
  }

  /** Bytes that follow their own length. */
  sized(): Uint8Array {
    return this.take(this.number());
  }

  name(): string {
    return new TextDecoder('utf-8', { ignoreBOM: true }).decode(this.sized());
  }

  /** Calls `readItem` for each item of a vector. */
  each(readItem: (index: number) => void): void {
    const count = this.number();
    for (let index = 0; index < count; index++) readItem(index);
  }

  valueType(): number {
    const type = this.byte();
    if (VALUE_TYPES.has(type)) return type;
    throw outsideProfile(type === V128 ? 'SIMD' : 'typed references');
  }
}
