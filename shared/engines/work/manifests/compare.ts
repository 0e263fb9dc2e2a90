import { wasRefusedWith } from "#toolkit/answers.ts";
import { type Difference, Live } from "../objects.ts";
import { clean } from "./desired.ts";
import { differences } from "./differences.ts";
import { ownDifferences } from "./own-fields.ts";
import type { Turn } from "./turn.ts";

interface Comparison {
  found: Difference[];
  /** A partial comparison was asked for, but the member would not take the manifest, so a full one was made. */
  isDegraded?: boolean;
}

/** A partial comparison lets a dry run supply defaults and foreign fields, so that only the manifest's own count. */
export async function compare({ client, content, resource, strategy }: Turn, live: Live): Promise<Comparison> {
  if (strategy.comparisonOption === "FullComparison") return { found: differences(content, live) };
  try {
    const trial = { resource, target: live.metadata, body: clean(content), anyVersion: true, reason: "Compare" };
    const applied = await client.dryRun(Live, { ...trial, verb: "apply" });
    return { found: applied ? differences(applied, live) : ownDifferences(content, live) };
  } catch (error) {
    if (!wasRefusedWith(422, error)) throw error;
    return { found: differences(content, live), isDegraded: true };
  }
}
