import * as z from "zod";
import type { Event, Write } from "#contract/engine.ts";
import { type Fields, isRecord, type Json } from "#util/json.ts";
import type { Resource } from "#kube/object.ts";
import { PriorityClassRef } from "../facts/workload.ts";
import { priorityClassSource, V1BETA1, V1BETA2 } from "../names.ts";

const Entries = z.array(z.record(z.string(), z.custom<Json>()));

/** The same write in v1beta1. */
export function toV1beta1<W extends Write>(write: W): W {
  const events = write.events?.map(inOldEvent);
  const converted = { ...write, resource: inOldVersion(write.resource), events };
  return write.verb === "delete" ? converted : { ...converted, body: inOldBody(write.resource, write.body) };
}

function inOldVersion(resource: Resource): Resource {
  return resource.apiVersion === V1BETA2 ? { ...resource, apiVersion: V1BETA1 } : resource;
}

function inOldEvent({ about, ...event }: Event): Event {
  return { ...event, about: about && { ...about, resource: inOldVersion(about.resource) } };
}

function inOldBody({ kind }: Resource, body: Fields): Fields {
  if (kind === "LocalQueue") return convert(body, "status", localQueueStatus);
  if (kind === "Workload") return convert(convert(body, "spec", workloadSpec), "status", workloadStatus);
  return body;
}

function convert(body: Fields, field: string, conversion: (part: Fields) => Fields): Fields {
  const part = body[field];
  return isRecord(part) ? { ...body, [field]: conversion(part) } : body;
}

function localQueueStatus({ flavorsUsage, ...status }: Fields): Fields {
  return { ...status, flavorUsage: flavorsUsage };
}

function workloadSpec({ priorityClassRef, ...spec }: Fields): Fields {
  const reference = PriorityClassRef.safeParse(priorityClassRef).data;
  if (!reference) return spec;
  return { ...spec, priorityClassName: reference.name, priorityClassSource: priorityClassSource(reference) };
}

/**
 * An apply is refused for one field that the CRD lacks, so the counters of later releases are left out. The execution
 * time is first written by a release, which is a merge patch, so an apply has it only where the CRD kept it.
 */
function workloadStatus(current: Fields): Fields {
  const { accumulatedPastExecutionTimeSeconds, schedulingStats: _, admissionChecks, ...status } = current;
  const checks = Entries.safeParse(admissionChecks).data?.map((check) => ({ ...check, retryCount: undefined }));
  return {
    ...status,
    admissionChecks: checks ?? admissionChecks,
    accumulatedPastExexcutionTimeSeconds: accumulatedPastExecutionTimeSeconds,
  };
}
