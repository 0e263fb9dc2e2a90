import type { Model } from "../model.ts";
import type { Draft } from "../workloads/draft.ts";
import { Cycle, type Session } from "./cycle.ts";
import type { Line } from "./line.ts";

/** Repeats admission cycles until no line moves, and answers with the Workloads that it admitted or evicted, in order. */
export function schedule(lines: readonly Line[], model: Model, hasUnready: boolean): Draft[] {
  const session: Session = { model, claimed: [], hasUnready };
  for (let open = lines; open.length > 0; ) {
    const heads = open.flatMap((line) => line.head() ?? []);
    const moved = new Cycle(session).run(heads);
    open = heads.map(({ line }) => line).filter(({ queue }) => moved.has(queue.root));
  }
  for (const line of lines) line.close();
  return session.claimed;
}
