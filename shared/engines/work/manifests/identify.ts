import type { Served } from "#engine";
import type { ObjectName } from "#kube/object.ts";
import { Refused } from "#toolkit/answers.ts";
import type { Client } from "../client.ts";
import { Content, type Identifier } from "../objects.ts";
import type { Outcome } from "./outcome.ts";

interface Identified {
  identifier: Identifier;
  key: string;
}

export interface Manifest extends Identified {
  content: Content;
  resource: Served;
  target: ObjectName;
}

/** A manifest that skips every later step. */
interface Rejected extends Identified {
  outcome: Outcome;
}

export type Listed = Manifest | Rejected;

export function isValid(listed: Listed): listed is Manifest {
  return "content" in listed;
}

/** It leaves out the version, so that a manifest which moves to another still names the same object. */
export function keyOf({ group, kind, namespace, name }: Identifier): string {
  return JSON.stringify([group ?? "", kind ?? "", namespace ?? "", name ?? ""]);
}

export async function identify(client: Client, manifests: readonly unknown[]): Promise<Listed[]> {
  const listed = await Promise.all(manifests.map((manifest, ordinal) => identifyOne(client, manifest, ordinal)));
  const firsts = new Map(
    listed
      .filter(isValid)
      .toReversed()
      .map((manifest) => [manifest.key, manifest]),
  );
  return listed.map((manifest) => {
    const first = firsts.get(manifest.key) ?? manifest;
    if (!isValid(manifest) || first === manifest) return manifest;
    const message = `Manifest ${first.identifier.ordinal} names the same object. Remove one of them.`;
    return reject(manifest.identifier, "Duplicated", message);
  });
}

async function identifyOne(client: Client, manifest: unknown, ordinal: number): Promise<Listed> {
  const content = Content.safeParse(manifest).data;
  if (!content) return reject({ ordinal }, "DecodingErred", "It is not a Kubernetes object.");

  const { apiVersion, kind, metadata } = content;
  const slash = apiVersion.indexOf("/");
  const [group, version] = [apiVersion.slice(0, Math.max(slash, 0)), apiVersion.slice(slash + 1)];
  const [namespace, name] = [metadata.namespace || undefined, metadata.name || undefined];
  const named = { ordinal, group: group || undefined, version, kind, namespace, name };

  const resource = await client.discover({ group, version, kind }).catch((error: unknown) => {
    if (error instanceof Refused) return error;
    throw error;
  });
  if (resource instanceof Refused) return reject(named, "DecodingErred", resource.explanation, resource.message);
  if (!resource) {
    const message = `The member does not serve ${kind} in ${apiVersion}. Install its CRD, or use a version that it serves.`;
    return reject(named, "DecodingErred", message);
  }

  const identifier = { ...named, resource: resource.plural };
  if (!name && metadata.generateName) {
    return reject(identifier, "FoundGenerateName", "It has only a generateName. Give it a name.");
  }
  return { identifier, key: keyOf(identifier), content, resource, target: { namespace, name: name ?? "" } };
}

function reject(identifier: Identifier, result: Outcome["result"], message: string, safeMessage?: string): Rejected {
  return { identifier, key: keyOf(identifier), outcome: { result, message, safeMessage } };
}

/** A namespaced kind with no namespace, or the reverse. No such object can exist. */
export function isMisplaced({ namespaced }: Served, { namespace }: ObjectName): boolean {
  return namespaced !== Boolean(namespace);
}
