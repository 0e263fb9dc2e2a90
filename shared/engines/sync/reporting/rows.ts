import { taskSubject } from "#contract/engine.ts";
import type { Part, Row, StatusView } from "#contract/reporting.ts";
import type { ObjectRef } from "#kube/object.ts";
import { versionsIn } from "#toolkit/following.ts";
import { formatTime } from "#util/time.ts";
import { counted } from "#util/words.ts";
import { clusterVerdict, nextReconcile } from "../due.ts";
import {
  contentsKey,
  contentsOf,
  type Group,
  nameOf,
  progressAt,
  type SyncStanding,
  targetKey,
  type TargetProgress,
  targetRef,
  type Tracked,
} from "../progress.ts";
import { watches } from "../watches.ts";

const STANDINGS: Record<SyncStanding, Pick<Part, "health" | "message">> = {
  InSync: { health: "settled", message: "It is as the tree declares it." },
  Missing: { health: "waiting", message: "The tree declares it, and the cluster lacks it." },
  Outdated: { health: "waiting", message: "It was applied from another manifest, or by another owner." },
  Drifted: { health: "waiting", message: "It was edited in the cluster." },
  Leftover: { health: "waiting", message: "The tree no longer declares it." },
  Conflict: { health: "failing", message: "Another caller holds it." },
  Blocked: { health: "waiting", message: "It cannot be written yet." },
  Held: { health: "failing", message: "Its deletion looks like an accident." },
  Failed: { health: "failing", message: "Its last write failed." },
};

/** A target as every caller's bundle has it. */
interface Analysis {
  subject: ObjectRef;
  byCaller: TargetProgress[];
  /** A reconcile is owed to a newer bundle, or to a change of its objects. */
  isDue: boolean;
}

export function analyseTargets(view: StatusView): Analysis[] {
  const cached = versionsIn(view, watches(view));
  const targets = new Map<string, Analysis>();
  for (const [caller, digest] of view.bundles) {
    const verdict = clusterVerdict(view, caller, digest);
    for (const name of contentsOf(view, caller)?.targets ?? []) {
      const subject = targetRef(view.cluster, name);
      const target: Analysis = targets.get(name) ?? { subject, byCaller: [], isDue: false };
      const key = targetKey(view.cluster, caller, name);
      const last = progressAt(view, key);
      if (last) target.byCaller.push(last);
      target.isDue ||= !nextReconcile(view, cached, { key, digest, last, verdict }).isRoutine;
      targets.set(name, target);
    }
  }
  return [...targets.values()];
}

export function bundleRows(view: StatusView): Row[] {
  return [...view.bundles].map(([caller, digest]) => {
    const contents = contentsOf(view, caller);
    const row = { kind: "Bundle", name: caller || "default" };
    const short = digest.slice(0, 12);
    if (contents?.digest === digest) {
      const message = `${short} declares ${counted(contents.targets.filter(Boolean).length, "namespace")} here.`;
      return { ...row, state: "InForce", health: "settled", message };
    }
    const failure = view.notes.get(taskSubject({ key: contentsKey(caller) }))?.[0]?.message;
    return {
      ...row,
      state: "Opening",
      health: failure ? "failing" : "moving",
      message: failure ?? `${short} has just been pushed.`,
    };
  });
}

export function targetRow(view: StatusView, { subject, byCaller, isDue }: Analysis): Row {
  const parts = byCaller.flatMap((progress) =>
    progress.groups.flatMap((group) => group.objects.map((one) => partOf(progress, group, one))),
  );
  const unsettled = parts.filter(({ health }) => health !== "settled").length;
  const all = counted(parts.length + byCaller.reduce((sum, { unlisted }) => sum + unlisted, 0), "object");
  const [error] = byCaller.flatMap(({ errors }) => errors);
  const [warning] = byCaller.flatMap(({ warnings }) => warnings);
  const [hold] = byCaller.flatMap((progress) => progress.hold ?? []);
  const troubledSince = byCaller.find((progress) => progress.troubledSince)?.troubledSince;
  const contested = view.notes.get(`${subject.kind}/${subject.name}`)?.find(({ reason }) => reason === "Contested");
  const row = { ...subject, parts, since: troubledSince === undefined ? undefined : formatTime(troubledSince) };

  if (contested) return { ...row, state: "Contested", health: "failing", message: contested.message };
  if (isDue)
    return { ...row, state: "Syncing", health: "moving", message: "Its bundle or its objects have just changed." };
  if (error) return { ...row, state: "Failed", health: "failing", message: error };
  if (hold) return { ...row, state: "Held", health: "failing", message: hold };
  if (unsettled > 0)
    return { ...row, state: "OutOfSync", health: "waiting", message: `Out of sync: ${unsettled} of ${all}.` };
  if (troubledSince !== undefined) return { ...row, state: "Waiting", health: "waiting", message: warning ?? "" };
  return { ...row, state: "InSync", health: "settled", message: `In sync: ${all}.` };
}

export function partOf(
  { target }: TargetProgress,
  group: Group,
  { name, standing, remark, fields }: Tracked,
): Part & { subject: ObjectRef } {
  const kind = group.resource?.kind ?? group.kind;
  const { health, message } = STANDINGS[standing];
  const isSettled = standing === "InSync";
  return {
    name: `${kind}/${name}`,
    group: group.integration,
    subject: { kind, ...nameOf(target, group, name) },
    state: standing,
    health,
    message: isSettled ? message : (remark ?? message),
    drift: isSettled ? undefined : fields,
  };
}
