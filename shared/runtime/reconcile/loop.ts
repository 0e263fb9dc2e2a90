import { setMaxListeners } from "node:events";
import type { ApiFor } from "#clusters/api.ts";
import { Discovery } from "#clusters/discovery.ts";
import type { Lease } from "#journal/lease.ts";
import { readSummary } from "#journal/summary.ts";
import { readBridges } from "#runtime/watches/bridges.ts";
import { EventRecorder } from "#runtime/writes/events.ts";
import { Executor } from "#runtime/writes/executor.ts";
import { InFlight } from "#runtime/writes/in-flight.ts";
import { type PassResult, pass } from "./pass.ts";
import type { ReconcilePorts } from "#runtime/ports.ts";
import type { ReconcileRun } from "./run.ts";
import { clusterOf, type Scope } from "#runtime/scopes.ts";
import { readObjectKey } from "#journal/names.ts";
import type { Bearings, Warm } from "./scope-cache.ts";

/** With less than this left, an invocation starts nothing new. */
const WIND_DOWN_MS = 20_000;
/** With less than this left, it gives up on what is under way, and records that. */
const ABORT_MS = 8000;
/** How long a pass's writes may take before the next pass goes ahead without them. */
const MIN_WAIT_MS = 250;
/** A slow pass earns more patience, or a burst would spend its time on deciding again what is under way. */
const WAIT_PER_PASS = 5;
const MAX_WAIT_FOR_PASS_MS = 1500;
/** So does a backlog of claims, since a new one would only wait behind them. */
const WAIT_PER_CLAIM_MS = 6;
const WATCHDOG_MS = 500;

interface Shift extends Warm {
  scope: Scope;
  /** Given where the function resumes its own last shift, with a journal that has just caught up. */
  bearings: Bearings | undefined;
  lease: Lease;
  timeLeft: () => number;
}

export function hasTime({ timeLeft }: Pick<Shift, "timeLeft">): boolean {
  return timeLeft() > WIND_DOWN_MS;
}

/** Runs passes under the lease until the scope is quiet or time runs short, and answers with the last. */
export async function workShift(
  ports: ReconcilePorts,
  shift: Shift,
): Promise<{ last?: PassResult; bearings: Bearings }> {
  const { scope, controller, journal } = shift;
  const stop = new AbortController();
  const { signal } = stop;
  setMaxListeners(0, signal);
  let isHolder = true;
  const watchdog = watch(ports, shift, stop, () => (isHolder = false));
  try {
    const [apiFor, bearings] = await Promise.all([connect(ports, scope), shift.bearings ?? takeBearings(ports, shift)]);
    const recorder = new EventRecorder(apiFor, ports.clock, signal, shift.eventLimiter);
    const inFlight = new InFlight(ports.clock);
    const executor = new Executor(apiFor, ports.clock, signal, recorder, inFlight.mustYield);
    const run = {
      ports,
      scope,
      registeredMode: scope.registeredMode,
      controller,
      journal,
      apiFor,
      discovery: new Discovery(apiFor({}), signal),
      executor,
      clientsets: new Map(),
      bundles: shift.bundles,
      inFlight,
      mayStart: () => isHolder && hasTime(shift),
      lowPriority: shift.lowPriority,
      signal,
      ...bearings,
    };
    journal.onNews = (record) => record.type === "change" && inFlight.markChanged(readObjectKey(record.key).namespace);
    const last = await passUntilQuiet(run);
    await recorder.flush();
    return { last, bearings: { summary: run.summary, bridges: run.bridges } };
  } finally {
    journal.onNews = undefined;
    stop.abort();
    await watchdog;
  }
}

async function takeBearings(ports: ReconcilePorts, { scope, journal }: Shift): Promise<Bearings> {
  const reads = [readSummary(ports.table, scope.id), readBridges(ports, scope), journal.catchUp()] as const;
  const [summary, bridges] = await Promise.all(reads);
  return { summary, bridges };
}

export async function connect(ports: ReconcilePorts, scope: Scope): Promise<ApiFor> {
  const own = await ports.connect(scope.cluster);
  const hub = scope.hub === undefined ? own : await ports.connect(scope.hub);
  return (resource) => (clusterOf(scope, resource) === scope.cluster ? own : hub);
}

async function passUntilQuiet(run: ReconcileRun): Promise<PassResult | undefined> {
  const { journal, inFlight, ports, mayStart } = run;
  let last: PassResult | undefined;
  while (true) {
    const began = ports.clock.now();
    const isDue = last?.revision !== journal.snapshot.revision || (last.wakeAt ?? Infinity) <= began;
    inFlight.forgetChanges();
    if (isDue && mayStart()) last = await pass(run);
    else if (inFlight.isEmpty) return last;

    await waitForNextPass(run, maxWaitAfter(ports.clock.now() - began, inFlight));
    const records = inFlight.collect();
    // First, since an append from behind would lose its race.
    await journal.catchUp();
    await journal.append(records);
  }
}

/** During a flood the journal is read meanwhile, since it may hold a change in another namespace. */
async function waitForNextPass({ inFlight, journal }: ReconcileRun, maxWaitMs: number): Promise<void> {
  for (let leftMs = maxWaitMs; ; ) {
    const stepMs = inFlight.isFlooded ? Math.min(leftMs, MIN_WAIT_MS) : leftMs;
    leftMs -= stepMs;
    if ((await inFlight.waitForEnough(stepMs)) || leftMs === 0) return;
    await journal.catchUp();
  }
}

function maxWaitAfter(passMs: number, inFlight: InFlight): number {
  const forPass = Math.min(passMs * WAIT_PER_PASS, MAX_WAIT_FOR_PASS_MS);
  return Math.max(MIN_WAIT_MS, forPass, inFlight.count("claims") * WAIT_PER_CLAIM_MS);
}

/** Keeps the lease alive, and aborts when time is up. What is under way still ends if the lease is lost. */
async function watch(
  { clock }: ReconcilePorts,
  shift: Shift,
  stop: AbortController,
  onLost: () => void,
): Promise<void> {
  while (!stop.signal.aborted) {
    // A table that does not answer fails the shift's own next read.
    if (!(await shift.lease.keep().catch(() => true))) onLost();
    if (shift.timeLeft() < ABORT_MS) stop.abort();
    await clock.sleep(WATCHDOG_MS, stop.signal);
  }
}
