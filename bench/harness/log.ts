/** Progress goes to stderr, so that stdout holds the report alone. */
export function log(message: string): void {
  process.stderr.write(`${message}\n`);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
