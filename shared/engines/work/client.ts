import type { Io } from "#contract/engine.ts";
import { describeObject } from "#kube/object.ts";
import { TaskClient, type Wording } from "#toolkit/client.ts";
import { MANAGER } from "./names.ts";

const wording: Wording = {
  discover: (kind) => `Cannot tell whether the member serves ${kind}`,
  get: (subject) => `Cannot read ${subject}`,
  list: (what) => `Cannot list ${what}`,
  write: ({ verb, resource, target }) =>
    `Cannot ${verb === "create" || verb === "delete" ? verb : "patch"} ${describeObject(resource, target)}`,
};

export function openClient(io: Io, isObserving: boolean): TaskClient {
  return new TaskClient(io, { wording, manager: MANAGER, isObserving });
}
