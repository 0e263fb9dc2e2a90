import type { Answer, Refusal, Write } from "#contract/engine.ts";
import { withBuiltInDefaults } from "#kube/built-in.ts";
import { describeIssue } from "#util/errors.ts";
import { digest, type Fields, isRecord, parseJson, stringifyJson } from "#util/json.ts";
import { groupOf } from "#kube/object.ts";
import { patched } from "#kube/patch.ts";
import { formatTime } from "#util/time.ts";
import { Whole } from "./live-cluster.ts";

// What an API server makes of one write to one object.

export function refusal(status: number, message: string): Refusal {
  return { ok: false, status, message };
}

/** The object after the write, still at its old version. Undefined where the write removes it. */
export function afterWrite(write: Write, old: Whole | undefined, now: number): Answer<Whole | undefined> {
  if (write.verb === "create") return old ? refusal(409, "it exists already") : checked(created(write, now));
  if (!old) return refusal(404, "it does not exist");
  const { uid, resourceVersion, finalizers, deletionTimestamp = formatTime(now) } = old.metadata;
  const takesAnyVersion = write.verb !== "delete" && write.anyVersion;
  if (uid !== write.target.uid || !(takesAnyVersion || resourceVersion === write.target.resourceVersion)) {
    return refusal(409, "it has changed");
  }
  if (write.verb === "delete") {
    return {
      ok: true,
      value: finalizers?.length ? { ...old, metadata: { ...old.metadata, deletionTimestamp } } : undefined,
    };
  }

  const { status, ...rest } = patched(write.resource, old, write);
  const next = checked(write.subresource ? { ...old, status } : edited(write, old, rest));
  const isReleased = next.ok && next.value.metadata.deletionTimestamp && !next.value.metadata.finalizers?.length;
  return isReleased ? { ok: true, value: undefined } : next;
}

function created({ resource, target: { namespace, name }, body }: Extract<Write, { verb: "create" }>, now: number) {
  const { apiVersion, kind } = resource;
  // The same in both runs of a plan. The milliseconds keep objects in the order of their creation.
  const uid = `planned-${digest([groupOf(apiVersion), kind, namespace, name])}`;
  const metadata = {
    namespace,
    name,
    uid,
    resourceVersion: "0",
    generation: 1,
    creationTimestamp: new Date(now).toISOString(),
  };
  const cleaned = patched(resource, {}, { verb: "merge", body });
  return withBuiltInDefaults(
    resource,
    patched(resource, cleaned, { verb: "merge", body: { apiVersion, kind, metadata, status: null } }),
  );
}

function edited({ resource }: Write, old: Whole, content: Fields): Fields {
  const next = withBuiltInDefaults(resource, content);
  const { uid, resourceVersion, creationTimestamp, deletionTimestamp, generation } = old.metadata;
  const specOf = (object: Fields) => digest({ ...object, metadata: undefined, status: undefined });
  const bumped = generation && generation + Number(specOf(old) !== specOf(next));
  const own = { uid, resourceVersion, creationTimestamp, deletionTimestamp, generation: bumped };
  return { ...next, metadata: { ...(isRecord(next.metadata) && next.metadata), ...own }, status: old.status };
}

/** As it would come back over the wire, with no undefined field and no empty one in its metadata. */
function checked(object: Fields): Answer<Whole> {
  const { data, error } = Whole.safeParse(parseJson(stringifyJson(object)));
  if (error) return refusal(422, describeIssue(error));
  for (const field of ["labels", "annotations", "finalizers"] as const) {
    if (Object.keys(data.metadata[field] ?? {}).length === 0) delete data.metadata[field];
  }
  return { ok: true, value: data };
}
