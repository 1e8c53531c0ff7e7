// The interface through which the stores reach PostgreSQL without importing its driver.

export type SqlValue = string | number;

export interface Sql {
  /** With `values`, even none, the text is one statement and is prepared once per connection. */
  query<Row>(text: string, values?: readonly SqlValue[]): Promise<Row[]>;
}

/** Statements run in the order of the calls. Those sent without waiting share a round trip. */
export interface SqlTransaction extends Sql {
  /** Sends the statement together with the commit. */
  atCommit(text: string, values: readonly SqlValue[]): void;
}

export interface SqlPool extends Sql {
  /** Resolves once the commit is on disk. After a rejection it may or may not have happened. */
  transaction<T>(work: (transaction: SqlTransaction) => Promise<T>): Promise<T>;
}

/** One part of the program's tables. Step N brings them from version N to N + 1, and never changes once released. */
export interface SqlSchema {
  part: string;
  steps: readonly string[];
}

/** SQL for a `bytea[]`, from a parameter that holds hex strings joined by commas. */
export function hexList(parameter: string): string {
  return `ARRAY(SELECT decode(item, 'hex') FROM string_to_table(${parameter}, ',') item)`;
}
