import { setTimeout as sleep } from "node:timers/promises";

const INTERVAL_MS = 100;

export interface Patience {
  seconds: number;
  signal?: AbortSignal;
}

/** The probe's first truthy answer, or undefined once the time is up. */
export async function poll<T>(
  probe: () => Promise<T | false | undefined>,
  { seconds, signal }: Patience,
): Promise<T | undefined> {
  const deadline = performance.now() + seconds * 1000;
  do {
    const answer = await probe();
    if (answer) return answer;
    await sleep(INTERVAL_MS, undefined, { signal });
  } while (performance.now() < deadline);
  return undefined;
}
