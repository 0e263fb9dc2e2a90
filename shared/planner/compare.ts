import type { Row } from "#contract/reporting.ts";
import { sameContent } from "#kube/content.ts";
import { compareText } from "#util/json.ts";
import { describeRef } from "#kube/object.ts";
import { formatAge, formatTime } from "#util/time.ts";
import { Fault, type Reader } from "#api/reading/reader.ts";
import { statusViewOf } from "#api/reading/status-view.ts";
import { controllerOf } from "#runtime/scopes.ts";
import type { ScopeSimulation, TimedEffect } from "./scope-simulation.ts";
import type { Effect, RowChange } from "./schema.ts";
import type { World } from "./world.ts";

/** A shorter wait is not worth a word. */
const NOTABLE_WAIT_MS = 30_000;

interface Difference {
  effects: Effect[];
  changes: RowChange[];
  assumptions: string[];
  doubts: string[];
}

/** What happens in the run with the manifests, and not in the one without. A scope that failed is left out. */
export async function compare(changed: World, untouched: World, reader: Reader): Promise<Difference> {
  const scopes: ReturnType<typeof compareScope>[] = [];
  for (const after of changed.simulations.values()) {
    const before = untouched.join(after.start);
    const difference =
      after.fault ?? before.fault ?? (await reader.attempt(after.scope, () => compareScope(after, before)));
    if (difference instanceof Fault) changed.blindSpots.add(difference.message);
    else scopes.push(difference);
  }
  return {
    effects: inSteps(scopes.flatMap(({ effects }) => effects)),
    changes: scopes.flatMap(({ changes }) => changes),
    assumptions: scopes.flatMap(({ assumptions }) => assumptions),
    doubts: scopes.flatMap(({ doubts }) => doubts),
  };
}

function compareScope(after: ScopeSimulation, before: ScopeSimulation) {
  const caused = [...after.effects].flatMap(([key, timed]) => (before.effects.has(key) ? [] : timed));
  const changes = rowChanges(after, before);
  const told = new Set(caused.filter(({ type }) => type === "evict" || type === "fail").map(describeRef));
  const left = changes.flatMap((change) => endState(change, after) ?? []).filter((one) => !told.has(describeRef(one)));
  const effects = [...caused, ...left];
  return {
    effects,
    changes,
    assumptions: effects.length > 0 ? assumptionsOf(after) : [],
    doubts: [...races(caused), ...doubtsOf(after, before)],
  };
}

function rowChanges(after: ScopeSimulation, before: ScopeSimulation): RowChange[] {
  const { cluster, engine } = after.scope;
  const [old, next] = [rowsOf(before), rowsOf(after)];
  return [...new Set([...next.keys(), ...old.keys()])]
    .map((subject) => ({ cluster, engine: engine.name, before: old.get(subject), after: next.get(subject) }))
    .filter((change) => !sameContent(essenceOf(change.before), essenceOf(change.after)));
}

function rowsOf({ scope, snapshot, now }: ScopeSimulation): Map<string, Row> {
  const { reporting, preview } = controllerOf(scope);
  const statusView = statusViewOf({ ...scope, registeredMode: { mode: "active", since: 0 } }, snapshot, now);
  const rows = new Map(reporting?.rows(statusView).map((row) => [describeRef(row), row]));
  for (const echo of preview?.echoes?.(statusView) ?? []) rows.delete(describeRef(echo));
  return rows;
}

/** Times and wording differ between two runs that came to the same end. */
function essenceOf(row: Row | undefined) {
  const worded = { since: undefined, message: undefined };
  return row && { ...row, ...worded, parts: row.parts?.map((part) => ({ ...part, ...worded })) };
}

/** To be left waiting or failing takes no write, so it shows only in a row. */
function endState({ cluster, engine, before, after }: RowChange, simulation: ScopeSimulation): TimedEffect | undefined {
  if (!after || after.health === before?.health || simulation.isHindered) return undefined;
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

function assumptionsOf({ scope, start, assumptions, skippedMs }: ScopeSimulation): string[] {
  return [
    ...(start.mode === "active"
      ? []
      : [`${scope.id} is in ${start.mode} mode. This is what it would do if it were active.`]),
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

function doubtsOf(after: ScopeSimulation, before: ScopeSimulation): string[] {
  const { scope, wakeAt, world } = after;
  const edited = [...world.edited.values()].map(({ resource: { kind }, namespace, name }) => ({
    kind,
    namespace,
    name,
  }));
  const doubts = controllerOf(scope).preview?.doubts?.(after.view, edited) ?? [];
  if (wakeAt === undefined || wakeAt > (before.wakeAt ?? Infinity) - NOTABLE_WAIT_MS) return doubts;
  return [
    ...doubts,
    `${scope.id} would look again at ${formatTime(wakeAt)}, for a timeout or a retry. The plan ends before that.`,
  ];
}
