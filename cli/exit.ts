export const EXIT = { done: 0, foundProblem: 1, couldNotRun: 2, interrupted: 130 };

/** Aborts on Ctrl-C, SIGTERM and SIGHUP. Every signal is caught, not just the first: under npm, one Ctrl-C arrives twice. */
export function interruptSignal(): AbortSignal {
  const interrupt = new AbortController();
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, () => interrupt.abort());
  return interrupt.signal;
}
