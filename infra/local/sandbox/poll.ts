import { setTimeout as sleep } from "node:timers/promises";

const INTERVAL_MS = 100;

export interface PollOptions {
  seconds: number;
  signal?: AbortSignal;
}

/** The probe's first truthy answer, or undefined once the time is up. */
export async function poll<T>(
  probe: () => Promise<T | false | undefined>,
  { seconds, signal }: PollOptions,
): Promise<T | undefined> {
  const deadline = performance.now() + seconds * 1000;
  do {
    const answer = await probe();
    if (answer) return answer;
    await sleep(INTERVAL_MS, undefined, { signal });
  } while (performance.now() < deadline);
  return undefined;
}

/** Runs one round after another, with a pause between. `stop` resolves once the last has ended. */
export function repeat(pauseMs: number, round: () => Promise<unknown>): { stop(): Promise<void> } {
  const stopping = new AbortController();
  const { signal } = stopping;
  const running = (async () => {
    while (!signal.aborted) {
      await round();
      await sleep(pauseMs, undefined, { signal }).catch(() => {});
    }
  })();
  return {
    stop() {
      stopping.abort();
      return running;
    },
  };
}
