// The part of `polywasm` that we use. The package has no types.

declare module 'polywasm' {
  export const WebAssembly: Pick<typeof globalThis.WebAssembly, 'instantiate' | 'Instance'>;
}
