/** Some fail by waiting for what never comes. */
const TIMEOUT_MS = 8000;

/** The tests with these titles must fail, and say why in their titles. So a fault that is mended gets noticed too. */
export function expectingFaults(it, faults: Record<string, string>) {
  const define = (title: string, body) =>
    faults[title]
      ? it(`${title} (known fault: ${faults[title]})`, { fails: true, timeout: TIMEOUT_MS }, body)
      : it(title, body);
  return Object.assign(define, { for: (cases) => it.for(cases) });
}
