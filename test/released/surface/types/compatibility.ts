// Compile-time checks that a type of today can stand in for a released one.
//
// Assignability alone misses an optional member or parameter that is gone, so the members are also compared
// by name. The released types write each method as a property: TypeScript checks a method's parameters loosely.

type Opaque = Uint8Array | Date | AbortSignal;
type MaxDepth = 12;

/** Tells the members of one variant of a union, such as a fault, from those of another. */
type Variant<T> = T extends { type: infer Name extends string }
  ? '' | (string extends Name ? never : `<${Name}>`)
  : '';

type Members<T, At extends string, Depth extends 0[]> = {
  [Key in keyof T & string]: `${At}.${Key}` | Paths<T[Key], `${At}.${Key}`, Depth>;
}[keyof T & string];

type Items<T, At extends string, Depth extends 0[]> = Members<Omit<T, keyof unknown[]>, At, Depth>;

type Inside<T, At extends string, Depth extends 0[]> = T extends string
  ? string extends T
    ? never
    : `${At}=${T}`
  : T extends Opaque
    ? never
    : T extends Promise<infer Value> | Map<string, infer Value>
      ? Paths<Value, At, Depth>
      : T extends readonly (infer Item)[]
        ? Paths<Item, `${At}[]`, Depth>
        : T extends ((...args: infer Args) => infer Result) | (new (...args: infer Args) => infer Result)
          ? Items<Args, `${At}(args)`, Depth> | Paths<Result, `${At}()`, Depth>
          : T extends object
            ? Members<T, `${At}${Variant<T>}`, Depth>
            : never;

/** Every member, parameter and string literal that can be reached from `T`, as `(args).0.identity.icon`. */
type Paths<T, At extends string = '', Depth extends 0[] = []> = Depth['length'] extends MaxDepth
  ? never
  : Inside<T, At, [0, ...Depth]>;

/** Fails to compile, and names the paths, unless there are none. */
export type None<Gone extends never> = Gone;

export type Gone<Released, Today> = Exclude<Paths<Released>, Paths<Today>>;

/** Fails to compile unless `From` is assignable to `To`. */
export type Fits<From extends To, To> = From;
