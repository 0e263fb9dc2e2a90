import type { View } from "#engine";
import type { Model } from "../model.ts";
import type { Forest, Queue } from "../queues/queue.ts";
import { watches } from "../versions/v1beta2.ts";
import type { Draft } from "../workloads/draft.ts";
import { Cycle, type Session } from "./cycle.ts";
import { Line } from "./line.ts";
import { type Entry, screen } from "./screening.ts";

interface Population {
  /** Unfinished, without a reservation, and free to be written. */
  pending: readonly Draft[];
  holding: readonly Draft[];
}

/** Repeats admission cycles until no line moves. `claimed` has the Workloads that it admitted or evicted, in order. */
export function schedule({ pending, holding }: Population, view: View, model: Model, forest: Forest) {
  const entries = pending.flatMap((draft) => screen(draft, model, forest) ?? []);
  for (const entry of entries) stallIfBackingOff(entry, view);
  const lines = formLines(entries, model);
  const session: Session = { model, claimed: [], hasUnready: holding.some((draft) => !draft.is("PodsReady")) };

  for (let open = lines; open.length > 0; ) {
    const heads = open.flatMap((line) => line.head() ?? []);
    const moved = new Cycle(session).run(heads);
    open = heads.map(({ line }) => line).filter(({ queue }) => moved.has(queue.root));
  }
  for (const line of lines) line.close();
  return { claimed: session.claimed, lines };
}

/** Quota set aside for a Workload that cannot be written would lie idle. */
function stallIfBackingOff(entry: Entry, view: View): void {
  if (!view.isBackingOff(watches.workloads.resource, entry.draft.workload.metadata)) return;
  entry.isStalled = true;
  entry.draft.note ??= { reason: "PendingEvaluation", message: "It is passed over while writes to it are held back" };
}

function formLines(entries: readonly Entry[], model: Model): Line[] {
  const byQueue = new Map<Queue, Entry[]>();
  for (const entry of entries) {
    const queued = byQueue.get(entry.queue) ?? [];
    queued.push(entry);
    byQueue.set(entry.queue, queued);
  }
  return [...byQueue].map(([queue, queued]) => new Line(queue, queued, model));
}
