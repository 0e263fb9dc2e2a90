import { setMaxListeners } from "node:events";
import { messageOf } from "#util/errors.ts";
import type { ReconcilePorts } from "#runtime/ports.ts";
import type { Scope } from "#runtime/scopes.ts";
import { hasTime } from "#runtime/reconcile/loop.ts";
import { ScopeWebhooks } from "#runtime/webhooks/scope-webhooks.ts";
import { readResult, writeResult } from "./requests.ts";
import { inspect } from "./inspect.ts";
import { leave } from "./leave.ts";
import type { AdminRequest, AdminResult } from "./results.ts";

const WATCHDOG_MS = 250;
const RETRY_SECONDS = 5;

/** A failure goes into the result, and is tried again only as often as the sender has asked. */
export async function runAdminRequest(
  ports: ReconcilePorts,
  scope: Scope,
  errand: AdminRequest,
  timeLeft: () => number,
) {
  if (errand.since !== scope.registeredMode.since) return;
  if (errand.id && (await readResult(ports.table, scope, errand))) return;

  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  const watchdog = async () => {
    while (hasTime({ timeLeft }) && !stop.signal.aborted) await ports.clock.sleep(WATCHDOG_MS, stop.signal);
    stop.abort(new Error("The function ran out of time. Try again."));
  };
  const watching = watchdog();
  const result = await carryOut(ports, scope, errand, stop.signal).catch((error: unknown): AdminResult => {
    ports.log.warn("An errand failed", { scope: scope.id, errand: errand.kind, cause: messageOf(error) });
    return { problem: messageOf(error) };
  });
  stop.abort();
  await watching;
  await writeResult(ports.table, scope, errand, result);
  if (result.problem !== undefined && errand.kind === "webhooks" && errand.retries) {
    await ports.queue.send({ scope: scope.id, errand: { ...errand, retries: errand.retries - 1 } }, RETRY_SECONDS);
  }
}

async function carryOut(
  ports: ReconcilePorts,
  scope: Scope,
  errand: AdminRequest,
  signal: AbortSignal,
): Promise<AdminResult> {
  switch (errand.kind) {
    case "inspect":
      return { findings: await inspect(ports, scope, signal) };
    case "leave":
      // Whatever may wake a scope may also send this, but only `api` can pause one in the registry.
      if (!errand.dryRun && scope.registeredMode.mode !== "paused") throw new Error(`${scope.id} is not paused.`);
      return { departure: await leave(ports, scope, errand, signal) };
    case "webhooks":
      await (await ScopeWebhooks.of(ports, scope))?.followMode({ isRoutine: !errand.id }, signal);
      return {};
  }
}
