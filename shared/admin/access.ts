import pLimit from "p-limit";
import * as z from "zod";
import { pathOf } from "#clusters/api.ts";
import { type Permission, permissionsOf } from "#runtime/permissions.ts";
import { clusterOf, controllerOrDefault, type Scope } from "#runtime/scopes.ts";
import type { ClusterClient } from "./cluster-client.ts";
import type { Finding } from "./results.ts";

const CONCURRENCY = 8;
const REVIEWS = { apiVersion: "authorization.k8s.io/v1", plural: "selfsubjectaccessreviews" };

const Review = z.object({ status: z.object({ allowed: z.boolean() }) });

type ClientFor = (where: Pick<Permission, "on">) => ClusterClient;

/** One verb on one resource. */
interface Need extends Pick<Permission, "on" | "group" | "namespace" | "without"> {
  verb: string;
  resource: string;
  name: string | undefined;
  isOptional: boolean;
}

/** Asks the API server what the credentials may do. Anyone may ask that, and it changes nothing. */
export async function checkAccess(scope: Scope, clientFor: ClientFor): Promise<Finding[]> {
  const { read, write } = permissionsOf(scope.engine.name, controllerOrDefault(scope));
  const limit = pLimit(CONCURRENCY);
  const missing = async (permissions: Permission[]) => {
    const needs = permissions.flatMap((permission) => needsOf(scope, permission));
    const allowed = await limit.map(needs, (need) => isAllowed(clientFor(need), need));
    return needs.filter((_, index) => !allowed[index]);
  };
  const [reads, writes] = await Promise.all([missing(read), missing(write)]);
  const findings = [...findingsFor(scope, "observe", reads), ...findingsFor(scope, "active", writes)];
  if (findings.length > 0) return findings;
  return [{ check: "permissions", status: "passed", message: "The credentials may do all that active mode needs." }];
}

function needsOf(scope: Scope, permission: Permission): Need[] {
  const { on, group, resources, verbs, names = [undefined], optional = false, without } = permission;
  const namespace =
    on === "hub" ? controllerOrDefault(scope).requirements?.hubNamespace?.(scope.cluster) : permission.namespace;
  return resources.flatMap((resource) =>
    verbs.flatMap((verb) =>
      names.map((name) => ({
        on,
        group,
        namespace,
        resource,
        verb,
        name,
        without,
        isOptional: optional || resource === "*",
      })),
    ),
  );
}

async function isAllowed(
  cluster: ClusterClient,
  { group, namespace, verb, name, resource: path }: Need,
): Promise<boolean> {
  const [resource, subresource] = path.split("/");
  const body = { spec: { resourceAttributes: { group, resource, subresource, namespace, name, verb } } };
  const request = { method: "POST", path: pathOf(REVIEWS), body } as const;
  return (await cluster.send(Review, "review the credentials' access", request)).status.allowed;
}

function findingsFor(scope: Scope, mode: "observe" | "active", missing: Need[]): Finding[] {
  return [false, true].flatMap((isOptional) => {
    const needs = missing.filter((need) => need.isOptional === isOptional);
    if (needs.length === 0) return [];
    const flags = mode === "active" ? ` --mode active --engine ${scope.engine.name}` : "";
    const clusters = new Set(needs.map((need) => clusterOf(scope, need)));
    const commands = [...clusters].map((cluster) => `tender cluster manifests ${cluster}${flags}`);
    const losses = needs.flatMap(({ verb, resource, without }) =>
      without ? ` Without ${verb} ${resource}, ${without}.` : [],
    );
    return {
      check: "permissions",
      status: isOptional ? "warning" : "failed",
      message: `RBAC that ${mode} mode ${isOptional ? "may need" : "needs"} is missing: ${describe(needs)}.${losses.join("")}`,
      remedy: `Give Tender's credentials the roles from: ${commands.join(", and from: ")}`,
      barsActive: !isOptional,
      onlyForActive: mode === "active",
    };
  });
}

function describe(needs: Need[]): string {
  const verbs = new Map<string, Set<string>>();
  for (const { on, group, resource: path, verb } of needs) {
    const [resource, subresource] = path.split("/");
    const kind = resource === "*" ? "any kind" : [resource, group].filter(Boolean).join(".");
    const target = `${kind}${subresource ? `/${subresource}` : ""}${on ? " on the hub" : ""}`;
    verbs.set(target, (verbs.get(target) ?? new Set<string>()).add(verb));
  }
  return [...verbs].map(([target, lacking]) => `${[...lacking].join(", ")} ${target}`).join("; ");
}
