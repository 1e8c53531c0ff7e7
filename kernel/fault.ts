// AssemblyScript has no exceptions. The first fault of a request is noted here, reading goes on with
// harmless values, and the fault becomes the response.
let failed = false;
let response = '';

/** The message must need no escaping, so it never quotes the request. */
export function fail(code: string, message: string): void {
  if (failed) return;
  failed = true;
  response = `{"error":{"code":"${code}","message":"${message}"}}`;
}

export function malformed(message: string): void {
  fail('malformed', message);
}

export function hasFailed(): bool {
  return failed;
}

/** The fault's response, or `answer` if there was none. Forgets the fault. */
export function faultOr(answer: string): string {
  if (!failed) return answer;
  failed = false;
  return response;
}
