// The part of WebAssembly that we use. TypeScript declares it only together with the DOM, which Node lacks.

declare namespace WebAssembly {
  interface Memory {
    readonly buffer: ArrayBuffer;
  }

  function validate(bytes: Uint8Array): boolean;
  function instantiate(
    bytes: Uint8Array,
    imports: object,
  ): Promise<{ instance: { exports: Record<string, unknown> } }>;
}
