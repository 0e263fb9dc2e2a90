import { withLiveValues } from "#kube/field-paths.ts";
import { withoutLegacyFields } from "#kube/legacy-fields.ts";
import { wasRefusedWith } from "#toolkit/answers.ts";
import { type Difference, Live } from "../objects.ts";
import { asSent, clean } from "./desired.ts";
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
  const ignored = await client.otherControllers.fieldsOf(clean(content), live);
  const inFull = () => differences(withLiveValues(withoutLegacyFields(content), live, ignored), live, content);
  if (strategy.comparisonOption === "FullComparison") return { found: inFull() };
  const manifest = withLiveValues(asSent(content), live, ignored);
  try {
    const trial = { resource, target: live.metadata, body: clean(manifest), anyVersion: true, reason: "Compare" };
    const applied = await client.dryRunIfAllowed(Live, { ...trial, verb: "apply", isStrict: true });
    return { found: applied ? differences(applied, live, content) : ownDifferences(manifest, live) };
  } catch (error) {
    if (!wasRefusedWith(422, error) || error.refusal.unknownFields) throw error;
    return { found: inFull(), isDegraded: true };
  }
}
