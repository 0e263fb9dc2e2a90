import type { Row } from "#contract/reporting.ts";
import { ScopeFailure } from "#http/errors.ts";
import { sameContent } from "#kube/content.ts";
import { describeRef, refOf } from "#kube/object.ts";
import { controllerOf } from "#runtime/scopes.ts";
import { statusViewOf } from "#runtime/status-view.ts";
import { compareText } from "#util/json.ts";
import { formatAge, formatTime } from "#util/time.ts";
import type { Effect, RowChange } from "./schema.ts";
import type { ScopeSimulation, TimedEffect } from "./scope-simulation.ts";
import type { Simulation } from "./simulation.ts";

/** A shorter wait is not mentioned. */
const NOTABLE_WAIT_MS = 30_000;

/** What happens in the simulation with the manifests, and not in the one without. A scope that failed is left out. */
export async function compare(changed: Simulation, untouched: Simulation) {
  const { reader } = changed.fleet.baseline;
  const scopes: ReturnType<typeof compareScope>[] = [];
  for (const after of changed.scopes.values()) {
    const before = untouched.join(after.baseline);
    const difference =
      after.failure ?? before.failure ?? (await reader.attempt(after.scope, () => compareScope(after, before)));
    if (difference instanceof ScopeFailure) changed.fleet.omissions.add(difference.message);
    else scopes.push(difference);
  }
  return {
    effects: inSteps(scopes.flatMap(({ effects }) => effects)),
    changes: scopes.flatMap(({ changes }) => changes),
    assumptions: scopes.flatMap(({ assumptions }) => assumptions),
    warnings: scopes.flatMap(({ warnings }) => warnings),
  };
}

function compareScope(after: ScopeSimulation, before: ScopeSimulation) {
  const caused = [...after.effects].flatMap(([key, timed]) => (before.effects.has(key) ? [] : timed));
  const changes = rowChanges(after, before);
  const reported = new Set(caused.filter(({ type }) => type === "evict" || type === "fail").map(describeRef));
  const left = changes
    .flatMap((change) => endState(change, after) ?? [])
    .filter((one) => !reported.has(describeRef(one)));
  const effects = [...caused, ...left];
  return {
    effects,
    changes,
    assumptions: effects.length > 0 ? assumptionsOf(after) : [],
    warnings: [...races(caused), ...warningsOf(after, before)],
  };
}

function rowChanges(after: ScopeSimulation, before: ScopeSimulation): RowChange[] {
  const { cluster, engine } = after.scope;
  const [old, next] = [rowsOf(before), rowsOf(after)];
  return [...new Set([...next.keys(), ...old.keys()])]
    .map((subject) => ({ cluster, engine: engine.name, before: old.get(subject), after: next.get(subject) }))
    .filter((change) => !sameContent(withoutWording(change.before), withoutWording(change.after)));
}

function rowsOf({ scope, snapshot, now }: ScopeSimulation): Map<string, Row> {
  const { reporting, preview } = controllerOf(scope);
  const statusView = statusViewOf({ ...scope, registeredMode: { mode: "active", since: 0 } }, snapshot, now);
  const rows = new Map(reporting?.rows(statusView).map((row) => [describeRef(row), row]));
  for (const duplicate of preview?.duplicateRows?.(statusView) ?? []) rows.delete(describeRef(duplicate));
  return rows;
}

/** Times and wording differ between two simulations that end in the same state. */
function withoutWording(row: Row | undefined) {
  const wording = { since: undefined, message: undefined };
  return row && { ...row, ...wording, parts: row.parts?.map((part) => ({ ...part, ...wording })) };
}

/** No write shows that an object is left waiting or failing, so this effect comes from its row. */
function endState({ cluster, engine, before, after }: RowChange, simulation: ScopeSimulation): TimedEffect | undefined {
  if (!after || after.health === before?.health || simulation.isIncomplete) return undefined;
  if (after.health !== "waiting" && after.health !== "failing") return undefined;
  const { kind, namespace, name, state, message } = after;
  const type = after.health === "waiting" ? "wait" : "fail";
  return { type, kind, namespace, name, cluster, engine, reason: message || state, round: Infinity, rank: 0 };
}

function inSteps(effects: TimedEffect[]): Effect[] {
  const byTime = (a: TimedEffect, b: TimedEffect) => (a.round === b.round ? a.rank - b.rank : a.round - b.round);
  const sorted = effects.sort(
    (a, b) => byTime(a, b) || compareText(a.cluster, b.cluster) || compareText(describeRef(a), describeRef(b)),
  );
  let step = 0;
  return sorted.map((timed, index) => {
    const previous = sorted[index - 1];
    if (!previous || byTime(previous, timed) !== 0) step++;
    const { round: _round, rank: _rank, ...effect } = timed;
    return { step, ...effect };
  });
}

function assumptionsOf({ scope, baseline, assumptions, skippedMs }: ScopeSimulation): string[] {
  return [
    ...(baseline.mode === "active"
      ? []
      : [`${scope.id} is in ${baseline.mode} mode. This is what it would do if it were active.`]),
    ...assumptions,
    ...(skippedMs < NOTABLE_WAIT_MS ? [] : [`${formatAge(skippedMs)} pass on the timers of ${scope.id}.`]),
  ];
}

/** The engines see all manifests at once, and a new job can claim quota only a pass later, once it has a Workload. */
function races(caused: readonly TimedEffect[]): string[] {
  const admittedIn = new Map(caused.filter(({ type }) => type === "admit").map((one) => [describeRef(one), one.round]));
  return caused
    .filter((one) => one.type === "evict" && (admittedIn.get(describeRef(one)) ?? Infinity) < one.round)
    .map(
      (one) =>
        `${describeRef(one)} is admitted and then evicted. If the manifests arrive in another order, it may only go on waiting.`,
    );
}

function warningsOf(after: ScopeSimulation, before: ScopeSimulation): string[] {
  const { scope, wakeAt, fleet } = after;
  const edited = [...fleet.edited.values()].map((address) => refOf(address.resource, address));
  const warnings = controllerOf(scope).preview?.warnings?.(after.view, edited) ?? [];
  if (wakeAt === undefined || wakeAt > (before.wakeAt ?? Infinity) - NOTABLE_WAIT_MS) return warnings;
  return [
    ...warnings,
    `${scope.id} would look again at ${formatTime(wakeAt)}, for a timeout or a retry. The plan ends before that.`,
  ];
}
