import * as z from "zod";
import type { StoredRegistry } from "#clusters/stored-registry.ts";
import { HttpError } from "#http/errors.ts";
import { sentence } from "#util/words.ts";

const MAX_SENTENCES = 20;

/** A sentence for each scope or cluster that the reply leaves out because Tender cannot read it. */
export const LeftOut = z.array(z.string()).optional();
export type LeftOut = z.infer<typeof LeftOut>;

export function leftOutScopes(failures: readonly { message: string }[]): LeftOut {
  return firstFew(failures.map(({ message }) => message));
}

/** Empty for a request about one cluster, which is refused if that cluster cannot be read. */
export async function leftOutClusters(registry: StoredRegistry, { cluster }: { cluster?: string }): Promise<LeftOut> {
  const unreadable = cluster === undefined ? await registry.unreadable("clusters") : [];
  return firstFew([...unreadable].map(([name, cause]) => describeRecord(`clusters/${name}`, cause)));
}

/** So that a record which this release cannot read is not said to be missing. */
export async function requireReadable(registry: StoredRegistry, folder: "clusters" | "tokens", name: string) {
  const cause = (await registry.unreadable(folder)).get(name);
  if (cause !== undefined) throw new HttpError(503, describeRecord(`${folder}/${name}`, cause));
}

function firstFew(sentences: string[]): LeftOut {
  return sentences.length > 0 ? [...new Set(sentences)].slice(0, MAX_SENTENCES) : undefined;
}

function describeRecord(path: string, cause: string): string {
  return `Tender leaves out ${path} until it can read that record of the registry. ${sentence(cause)}`;
}
