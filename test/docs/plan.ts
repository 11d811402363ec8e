import { readPage } from "./markdown.ts";

/** What is done with one block. Set-up and checks are in the block's own language. */
export interface Step {
  /** Text that the block contains. */
  has: string;
  /** Why it cannot be run. Its syntax, commands, flags and types are still checked. */
  cannot?: string;
  /** It is how the tests' own control plane is started. */
  isUp?: true;
  before?: string;
  /** What a reader would put in place of each placeholder. */
  fill?: Record<string, string>;
  /** It runs on until its page is done, and `after` runs beside it. */
  serves?: true;
  after?: string;
  /** What the block and `after` print. */
  prints?: RegExp;
}

export const isShell = ({ lang }) => ["sh", "bash", "shell"].includes(lang);

/** Pairs a page's examples with their steps, in order, and fails unless each has one. */
export function planned(page: string, steps: Step[] = []) {
  const { examples } = readPage(page);
  const pairs = examples.map(({ lang, text }, index) => {
    const step = steps[index];
    if (!step || !text.includes(step.has) || !(step.cannot || step.prints)) {
      throw new Error(`example ${index + 1} of ${page} needs a step, with a check or a reason, in test/docs:\n${text}`);
    }
    const filled = Object.entries(step.fill ?? {}).reduce((all, [from, to]) => all.replaceAll(from, () => to), text);
    return {
      ...step,
      lang,
      text,
      source: [step.before, filled, !step.serves && step.after].filter(Boolean).join("\n"),
    };
  });
  if (steps.length > pairs.length) throw new Error(`${page} has no example with ${steps[pairs.length].has}`);
  return pairs;
}
