import { useEffect, useState } from "preact/hooks";
import type { ApiError } from "#api/client.ts";
import { asApiError } from "./client.ts";

const POLL_MS = 3000;
/** After a slow answer, the pause is this many times as long, so that open tabs cannot keep a large fleet's API busy. */
const PAUSE_RATIO = 4;
const LONGEST_PAUSE_MS = 60_000;

/** The last answer stays when a later request fails. */
export interface Live<T> {
  last?: { answer: T; receivedAt: number };
  error?: ApiError;
}

/** Polls while the tab is visible, and starts again when the query changes. */
export function useLive<T>(query: unknown, load: (signal: AbortSignal) => Promise<T>, everyMs = POLL_MS): Live<T> {
  const key = JSON.stringify(query);
  const [state, setState] = useState<Live<T> & { key: string }>({ key });

  useEffect(() => {
    const stopped = new AbortController();
    const { signal } = stopped;
    let last: Live<T>["last"];
    const poll = async () => {
      const startedAt = performance.now();
      const error = await load(signal).then((answer) => {
        last = { answer, receivedAt: Date.now() };
        return undefined;
      }, asApiError);
      if (signal.aborted) return;
      setState({ key, last, error });
      const pause = Math.min((performance.now() - startedAt) * PAUSE_RATIO, LONGEST_PAUSE_MS);
      setTimeout(() => whenVisible(() => void poll(), signal), Math.max(error?.isOutage ? POLL_MS : everyMs, pause));
    };
    void poll();
    return () => stopped.abort();
  }, [key]);

  return state.key === key ? state : {};
}

function whenVisible(then: () => void, signal: AbortSignal): void {
  if (signal.aborted) return;
  if (document.hidden) document.addEventListener("visibilitychange", then, { once: true, signal });
  else then();
}

/** One for the whole page, so that all its ages change in one frame. */
const seconds = new EventTarget();
setInterval(() => seconds.dispatchEvent(new Event("tick")), 1000);

export function useNow(): number {
  const [, setTicks] = useState(0);
  useEffect(() => {
    const tick = () => setTicks((ticks) => ticks + 1);
    seconds.addEventListener("tick", tick);
    return () => seconds.removeEventListener("tick", tick);
  }, []);
  return Date.now();
}
