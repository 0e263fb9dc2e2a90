import * as z from "zod";
import type { Fact, Io, Task, TaskResult, Watch, Write } from "#contract/engine.ts";
import { describeObject, type ObjectName, objectKey } from "#kube/object.ts";
import { parseFound, valueOf } from "#toolkit/answers.ts";
import { isManaged, isPlaced, type PlacementEntry } from "../facts/add-on.ts";
import type { Installation } from "../facts/installation.ts";
import { FOLLOWS_ANNOTATION, PLACEMENT_LABEL } from "../names.ts";
import type { Stray } from "../rollout/graph.ts";
import { clustersOf, faultOf, isPartial } from "../rollout/selection.ts";
import type { Watches } from "../watches.ts";
import { isHeld } from "./mass-uninstall.ts";

/** Decisions are rewritten page by page, so one list can miss a cluster that is only moving. */
const CONFIRM_AFTER_MS = 5000;

/** A live read lacked the cluster of this installation, in the placement `from` or else in all. */
export const Absence = z.object({ uid: z.string(), from: z.string().optional(), isConfirmed: z.boolean() });
export type Absence = z.infer<typeof Absence>;

interface Context {
  /** The clusters that have the add-on. */
  installed: readonly string[];
  watches: Watches;
}

/** Lets a cluster go once two live reads lack it. `earlier` is what the read before this one found. */
export function leaveTask(key: string, stray: Stray, earlier: Absence | undefined, context: Context): Task {
  const { watches } = context;
  const { metadata } = stray.installation;
  const from = stray.leaves?.selection.key;

  async function run(io: Io): Promise<TaskResult> {
    const later = () => io.now() + CONFIRM_AFTER_MS;
    const installation = await read(io, watches.installations, metadata);
    const isAbsent = installation?.metadata.uid === metadata.uid && (await hasLeft(io, installation, from, context));
    if (!isAbsent) return { wakeAt: later() };
    if (!earlier) return { progress: { uid: metadata.uid, from, isConfirmed: false }, wakeAt: later() };

    await io.saveProgress({ ...earlier, isConfirmed: true });
    valueOf(await io.write(farewell(installation, from, watches)), `cannot let go of ${key}`);
    return {};
  }
  return { key, reason: "Check that its cluster has left", run };
}

async function hasLeft(io: Io, { metadata }: Installation, from: string | undefined, { installed, watches }: Context) {
  const addOn = await read(io, watches.addOns, { name: metadata.name });
  if (!addOn || !isManaged(addOn) || !isPlaced(addOn)) return false;
  const entries = addOn.spec.installStrategy.placements.filter((entry) => !from || objectKey(entry) === from);
  const selections = await Promise.all(entries.map((entry) => readSelected(io, entry, watches)));
  const isLacking = (cluster: string) => selections.every((clusters) => clusters && !clusters.has(cluster));
  if (!isLacking(metadata.namespace)) return false;
  // More pages may have been emptied than the snapshot shows.
  return Boolean(from) || !isHeld({ leaving: installed.filter(isLacking).length, installed: installed.length }, addOn);
}

/**
 * Undefined where the decisions cannot be trusted. The Placement is read last, so that decisions collected after its
 * deletion are never taken for its choice.
 */
async function readSelected(io: Io, entry: PlacementEntry, { decisions, placements }: Watches) {
  const where = { namespace: entry.namespace, selector: `${PLACEMENT_LABEL}=${entry.name}` };
  const pages = valueOf(await io.list(decisions.resource, where), `cannot list the decisions of ${objectKey(entry)}`);
  const clusters = clustersOf(pages.map((page) => decisions.schema.parse(page)));
  const placement = await read(io, placements, entry);
  return faultOf(placement) || isPartial({ placement, clusters }) ? undefined : clusters;
}

function farewell({ metadata }: Installation, from: string | undefined, watches: Watches): Write & { spends?: never } {
  const write = { resource: watches.installations.resource, target: metadata };
  if (!from) return { ...write, verb: "delete", reason: "Uninstall it: no placement selects its cluster" };
  const body = { metadata: { annotations: { [FOLLOWS_ANNOTATION]: null } } };
  return { ...write, verb: "merge", body, reason: `Its cluster has left placement ${from}` };
}

async function read<F extends Fact>(io: Io, { resource, schema }: Watch<F>, name: ObjectName): Promise<F | undefined> {
  return parseFound(schema, await io.get(resource, name), `cannot read ${describeObject(resource, name)}`);
}
