// The part of WebAssembly that we use. TypeScript declares it only together with the DOM, which Node lacks.

declare namespace WebAssembly {
  interface Memory {
    readonly buffer: ArrayBuffer;
  }

  interface Module {
    readonly [Symbol.toStringTag]?: string;
  }

  class Instance {
    constructor(module: Module, imports: object);
    readonly exports: Record<string, unknown>;
  }

  interface WebAssemblyInstantiatedSource {
    module: Module;
    instance: Instance;
  }

  function validate(bytes: Uint8Array): boolean;
  function instantiate(bytes: Uint8Array, imports: object): Promise<WebAssemblyInstantiatedSource>;
}
