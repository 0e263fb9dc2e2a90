import type { Mode } from "#journal/records.ts";
import type { ReconcileRun } from "./reconcile/run.ts";
import { findScope } from "./scopes.ts";

/** How long, and how often, a pass looks for an activation that its copy of the registry does not show yet. */
const CONFIRM_WITHIN_MS = 60_000;
const CONFIRM_EVERY_MS = 1000;

/**
 * Functions cache the registry, so a later mode in the journal holds at once. But `ingest` and `resync` can write
 * journals too, so only the registry makes a scope active.
 */
export function modeInForce(registered: Mode, journalled: Mode | undefined): Mode {
  return journalled && journalled.since > registered.since && journalled.mode !== "active" ? journalled : registered;
}

/** Reads the scope's mode from the registry, and journals it if it is new. Returns when to read it again. */
export async function followRegisteredMode(run: ReconcileRun): Promise<number | undefined> {
  const { journal, ports, scope } = run;
  const registered = (await findScope(ports, scope.id))?.registeredMode;
  // A scope that has just been removed does no more.
  run.registeredMode = registered ?? { ...run.registeredMode, mode: "paused" };
  if (!registered) return undefined;

  const journalled = journal.snapshot.mode;
  if (!journalled || registered.since > journalled.since) {
    await journal.append([{ type: "mode", ...registered }]);
    return undefined;
  }
  const now = ports.clock.now();
  const isUnconfirmed = journalled.mode === "active" && journalled.since > registered.since;
  return isUnconfirmed && Math.abs(now - journalled.since) < CONFIRM_WITHIN_MS ? now + CONFIRM_EVERY_MS : undefined;
}
