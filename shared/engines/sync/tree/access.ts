import { groupBy } from "#util/group-by.ts";
import { compareText } from "#util/json.ts";
import { formatTime } from "#util/time.ts";
import type { Problem } from "../bundle.ts";
import { Documents, type TreeFiles, type TreeOptions } from "./documents.ts";
import { type Grant, readGrants, userKeysOf, userNamesOf } from "./grants.ts";
import { Places } from "./places.ts";

export interface ClusterAccess {
  cluster: string;
  grants: { as: string; namespace?: string; kind: string; name: string; role: string; expires?: string }[];
}

interface Access {
  /** The files of the people who go by the name. */
  users: string[];
  clusters: ClusterAccess[];
  problems: Problem[];
}

const NAMING_KEYS = ["org_username", "github_username", "name"];

/** A person reaches a cluster when one of their names there is among the user names that the tree grants anything. */
export function accessOf(files: TreeFiles, person: string, now: number, options: TreeOptions = {}): Access {
  const documents = new Documents(files);
  const inForce = readGrants(documents, new Places(documents), options).filter(
    ({ expiresAt = Infinity }) => now < expiresAt,
  );
  const namingKeys = [...NAMING_KEYS, ...(options.userKeys ?? [])];
  const users = documents
    .all("user")
    .filter((user) => [user.path, `data${user.path}`, ...userNamesOf(user, namingKeys)].includes(person));

  const clusters = [...groupBy(inForce, ({ cluster }) => cluster)].map(([cluster, grants]) => {
    const { keys } = userKeysOf(cluster, options.userKeys);
    const names = new Set(users.flatMap((user) => userNamesOf(user, keys)));
    return { cluster: cluster.name, grants: grants.flatMap((grant) => grantsTo(names, grant)) };
  });
  return {
    users: users.map(({ path }) => `data${path}`),
    clusters: clusters.filter(({ grants }) => grants.length > 0).sort((a, b) => compareText(a.cluster, b.cluster)),
    problems: documents.problems,
  };
}

function grantsTo(
  names: ReadonlySet<string>,
  { subjects, namespace, gives, role, expiresAt }: Grant,
): ClusterAccess["grants"] {
  return [...names]
    .filter((name) => subjects.some((subject) => subject.kind === "User" && subject.name === name))
    .map((name) => ({
      as: name,
      ...(namespace && { namespace: namespace.name }),
      ...gives,
      role,
      ...(expiresAt !== undefined && { expires: formatTime(expiresAt) }),
    }));
}
