// Typed methods over a module's JSON requests and responses.

import { parseJson } from '../json.js';
import type { Operation, RequestOf, ResponseOf } from './abi.js';
import { ModuleError, NoAnswer } from './errors.js';
import { encodeRequest } from './requests.js';
import { isErrorResponse, responseTo } from './responses.js';

/** Carries JSON to a module and back, wherever it runs. Rejects with `NoAnswer`. */
export interface KernelTransport {
  abi(): Promise<string>;
  call(request: Uint8Array): Promise<string>;
  close(): Promise<void>;
}

type Method<Op extends Operation> = (request: RequestOf<Op>) => Promise<ResponseOf<Op>>;

/**
 * A module's nine operations. Requests and responses are those of the wire, and every response is checked
 * for its shape. A method rejects with `ModuleError` or `NoAnswer`, and the host stays usable after both.
 */
export interface Host {
  abi(): Promise<string>;
  describe(): Promise<ResponseOf<'describe'>>;
  legalMoves: Method<'legal_moves'>;
  apply: Method<'apply'>;
  classify: Method<'classify'>;
  naturalState: Method<'natural_state'>;
  verdictAt: Method<'verdict_at'>;
  check: Method<'check'>;
  selectConclusion: Method<'select_conclusion'>;
  clock: Method<'clock'>;
  /** Any operation, such as Sanki's `ggn`. The response is parsed, and its shape is not checked. */
  call(request: { op: string; [member: string]: unknown }): Promise<unknown>;
  /** Sends the text as it is, and gives the response as the module wrote it, even an error. */
  call(request: string): Promise<string>;
  close(): Promise<void>;
}

function parseResponse(op: string, text: string): unknown {
  const response = parseJson(text);
  if (response === undefined) throw new NoAnswer(`its response to ${op} is not JSON`);
  if (isErrorResponse(response)) throw new ModuleError(response.error.code, response.error.message);
  return response;
}

export function hostOver(transport: KernelTransport): Host {
  async function call(request: string | { op: string }): Promise<unknown> {
    if (typeof request === 'string') return transport.call(new TextEncoder().encode(request));
    return parseResponse(request.op, await transport.call(encodeRequest(request)));
  }
  function method<Op extends Operation>(op: Op): Method<Op> {
    return async (request) => responseTo(op, await call({ ...request, op }));
  }
  return {
    abi: () => transport.abi(),
    describe: () => method('describe')({}),
    legalMoves: method('legal_moves'),
    apply: method('apply'),
    classify: method('classify'),
    naturalState: method('natural_state'),
    verdictAt: method('verdict_at'),
    check: method('check'),
    selectConclusion: method('select_conclusion'),
    clock: method('clock'),
    call: call as Host['call'],
    close: () => transport.close(),
  };
}
