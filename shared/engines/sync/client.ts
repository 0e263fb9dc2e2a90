import type { ClusterIo, Io, Served } from "#contract/engine.ts";
import type { Resource } from "#kube/object.ts";
import { TaskClient, type Wording } from "#toolkit/client.ts";

/** What kubectl is called when it applies, so that an object keeps one manager across a hand-over. */
const MANAGER = "kubectl-client-side-apply";

const wording: Partial<Wording> = {
  write: ({ verb, resource, target }) =>
    `error ${verb === "delete" ? "deleting" : "applying"} ${resource.kind} ${target.name}`,
};

export function openClient(
  io: ClusterIo,
  { now, isTimeShort, isObserving }: Pick<Io, "now" | "isTimeShort"> & { isObserving: boolean },
): TaskClient {
  return new TaskClient({ ...io, now, isTimeShort }, { wording, manager: MANAGER, isObserving });
}

/** Undefined where the kind is not served, or the `apiVersion` is malformed. */
export async function discover(
  client: TaskClient,
  { apiVersion, kind }: Pick<Resource, "apiVersion" | "kind">,
): Promise<Served | undefined> {
  const [, group = "", version] = /^(?:([a-z0-9][\w.-]*)\/)?(\w+)$/.exec(apiVersion) ?? [];
  return version === undefined ? undefined : client.discover({ group, version, kind });
}
