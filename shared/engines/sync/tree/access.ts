import { pythonText } from "#jinja/python.ts";
import { groupBy } from "#util/group-by.ts";
import { compareText, own } from "#util/json.ts";
import { formatTime, parseTime } from "#util/time.ts";
import type { Binding, Source } from "../bundle.ts";
import { type Document, Documents, type TreeFiles, type TreeOptions } from "./documents.ts";
import { type ClusterDefinition, type NamespaceDefinition, Places } from "./places.ts";
import { BotDocument, MemberDocument, RoleDocument } from "./schemas.ts";

const KEY_OF_SERVICE = {
  "github-org": "github_username",
  "github-org-team": "github_username",
  oidc: "org_username",
  rhidp: "org_username",
};

/** The fields of a user that name them on a cluster, or why those cannot be told. */
export function userKeysOf(
  { name, auth }: Pick<ClusterDefinition, "name" | "auth">,
  enforced: readonly string[] = [],
): { keys: readonly string[]; error?: string } {
  if (enforced.length > 0) return { keys: enforced };
  if (auth.length === 0) return { keys: ["github_username"] };
  const unknown = auth.find(({ service }) => !own(KEY_OF_SERVICE, service));
  if (unknown) return { keys: [], error: `[${name}] auth service not implemented: ${unknown.service}` };
  return { keys: [...new Set(auth.flatMap(({ service }) => own(KEY_OF_SERVICE, service) ?? []))] };
}

function userNamesOf({ fields }: Document, keys: readonly string[]): string[] {
  return [...new Set(keys.map((key) => pythonText(own(fields, key) ?? "")))].filter(Boolean);
}

/** What one access entry of a role gives to all of the role's members. */
interface Grant {
  cluster: ClusterDefinition;
  /** Missing where it holds for the whole cluster. */
  namespace?: NamespaceDefinition;
  gives: { kind: "Role" | "ClusterRole" | "Group"; name: string };
  subjects: Binding["subject"][];
  /** The role's name. */
  role: string;
  expiresAt?: number;
  source: Source;
}

type Target = Pick<Grant, "cluster" | "namespace" | "gives">;
type Role = RoleDocument & { document: Document; members: Record<"user" | "bot", Set<Document>> };

export function readGrants(documents: Documents, places: Places, options: TreeOptions): Grant[] {
  return readRoles(documents).flatMap(({ document, name, expirationDate, access, members }) => {
    const accounts = [...members.bot].flatMap((bot) => accountOf(bot, documents));
    return access.flatMap((entry, index) =>
      targetsOf(entry, { document, index }, places, options).map((target) => ({
        ...target,
        subjects: [...usersOn(target.cluster, members.user, documents, options), ...accounts],
        role: name ?? document.path,
        ...(expirationDate && { expiresAt: parseTime(expirationDate) }),
        source: document.sourceOf(["access", index]),
      })),
    );
  });
}

export function bindingsOf({ gives: { kind, name: role }, subjects, expiresAt, source }: Grant): Binding[] {
  if (kind === "Group") return [];
  return subjects.map((subject) => ({
    name: [role, subject.namespace, subject.name].filter(Boolean).join("-"),
    roleRef: { kind, name: role },
    subject,
    ...(expiresAt !== undefined && { expiresAt }),
    source,
  }));
}

/** Every role with its members, whether they name the role or the role names them. */
function readRoles(documents: Documents): Role[] {
  const roles = new Map<Document, Role | undefined>();
  function roleIn(document: Document): Role | undefined {
    if (!roles.has(document)) {
      const fields = documents.read(RoleDocument, document);
      roles.set(document, fields && { ...fields, document, members: { user: new Set(), bot: new Set() } });
    }
    return roles.get(document);
  }
  for (const document of documents.all("role")) roleIn(document);

  for (const kind of ["user", "bot"] as const) {
    for (const member of documents.all(kind)) {
      for (const [index, reference] of documents.read(MemberDocument, member)?.roles.entries() ?? []) {
        const document = documents.follow(reference, "role", { document: member, field: ["roles", index] });
        if (document) roleIn(document)?.members[kind].add(member);
      }
    }
    for (const [document, role] of roles) {
      for (const [index, reference] of role?.[`${kind}s`].entries() ?? []) {
        const member = documents.follow(reference, kind, { document, field: [`${kind}s`, index] });
        if (member) role?.members[kind].add(member);
      }
    }
  }
  return [...roles.values()].filter((role) => role !== undefined);
}

function targetsOf(
  { role, clusterRole, group, ...entry }: RoleDocument["access"][number],
  { document, index }: { document: Document; index: number },
  places: Places,
  { supportRoleRef }: TreeOptions,
): Target[] {
  const location = (key: string) => ({ document, field: ["access", index, key] });
  const namespace = entry.namespace && places.namespaceAt(entry.namespace, location("namespace"));
  const cluster = entry.cluster && places.clusterAt(entry.cluster, location("cluster"));
  const name = role ?? clusterRole;
  const targets: Target[] = [];
  if (name && namespace?.managedRoles && !namespace.delete) {
    const kind = role && supportRoleRef ? "Role" : "ClusterRole";
    targets.push({ cluster: namespace.cluster, namespace, gives: { kind, name } });
  }
  if (clusterRole && cluster?.managedClusterRoles)
    targets.push({ cluster, gives: { kind: "ClusterRole", name: clusterRole } });
  if (group && cluster) targets.push({ cluster, gives: { kind: "Group", name: group } });
  return targets;
}

function usersOn(
  cluster: ClusterDefinition,
  users: ReadonlySet<Document>,
  documents: Documents,
  { userKeys }: TreeOptions,
) {
  const { keys, error } = userKeysOf(cluster, userKeys);
  if (error && users.size > 0) documents.report(cluster.document.sourceOf(["auth"]), error);
  return [...users].flatMap((user) => userNamesOf(user, keys)).map((name) => ({ kind: "User" as const, name }));
}

function accountOf(bot: Document, documents: Documents): Binding["subject"][] {
  const [namespace, name] = documents.read(BotDocument, bot)?.openshift_serviceaccount?.split("/") ?? [];
  return namespace && name ? [{ kind: "ServiceAccount", name, namespace }] : [];
}

export interface ClusterAccess {
  cluster: string;
  grants: { as: string; namespace?: string; kind: string; name: string; role: string; expires?: string }[];
}

const NAMING_KEYS = ["org_username", "github_username", "name"];

/** A person reaches a cluster when one of their names there is among the user names that the tree grants anything. */
export function accessOf(files: TreeFiles, person: string, now: number, options: TreeOptions = {}) {
  const documents = new Documents(files);
  const inForce = readGrants(documents, new Places(documents), options).filter(
    ({ expiresAt = Infinity }) => now < expiresAt,
  );
  const namingKeys = [...NAMING_KEYS, ...(options.userKeys ?? [])];
  const users = documents
    .all("user")
    .filter((user) => [user.path, `data${user.path}`, ...userNamesOf(user, namingKeys)].includes(person));

  const clusters = [...groupBy(inForce, ({ cluster }) => cluster)].map(([cluster, grants]): ClusterAccess => {
    const { keys } = userKeysOf(cluster, options.userKeys);
    const names = new Set(users.flatMap((user) => userNamesOf(user, keys)));
    return { cluster: cluster.name, grants: grants.flatMap((grant) => grantsTo(names, grant)) };
  });
  return {
    /** The files of the people who go by the name. */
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
