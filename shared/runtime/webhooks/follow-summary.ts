import type { StoredSummary } from "#journal/summary.ts";
import { digest } from "#util/json.ts";
import type { ReconcileRun } from "#runtime/reconcile/run.ts";

/** A failed registration is tried again this often, and after that at each resync. */
const RETRIES = 5;

/** Has the webhooks registered again if the summary that a pass has just published changes their entries. */
export async function followSummary(
  { ports, scope, controller, summary }: ReconcileRun,
  old: StoredSummary | undefined,
) {
  const { mode, since } = scope.registeredMode;
  if (!controller.webhooks || !ports.urls || mode !== "active" || summary?.hash === old?.hash) return;
  const [before, after] = [old, summary].map((one) => one?.engine && digest(controller.webhooks?.entries(one.engine)));
  if (before === after) return;
  await ports.queue.send({ scope: scope.id, errand: { kind: "webhooks", since, retries: RETRIES } });
}
