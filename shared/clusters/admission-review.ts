import { isDeepStrictEqual } from "node:util";
import { createPatch } from "rfc6902";
import type { VoidableDiff } from "rfc6902/diff.js";
import * as z from "zod";
import type { Verdict } from "#contract/engine.ts";
import { describeFieldErrors, type FieldError } from "#kube/field-errors.ts";
import { stringifyJson } from "#util/json.ts";

/** A review holds an object twice, and etcd stores at most 1.5 MiB of one. */
export const MAX_REVIEW_BYTES = 4 * 2 ** 20;
const MAX_PROBLEMS = 50;

const TYPE = { apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview" } as const;

const ReviewedObject = z.looseObject({
  metadata: z.looseObject({ deletionTimestamp: z.string().nullish(), finalizers: z.array(z.string()).nullish() }),
});

const AdmissionRequest = z.object({
  uid: z.string().max(100),
  kind: z.object({ kind: z.string() }),
  namespace: z.string().default(""),
  object: ReviewedObject.nullish(),
  oldObject: ReviewedObject.nullish(),
});
export type AdmissionRequest = z.infer<typeof AdmissionRequest>;

export const AdmissionReview = z.object({
  apiVersion: z.literal(TYPE.apiVersion),
  kind: z.literal(TYPE.kind),
  request: AdmissionRequest,
});

/** Such a write is never refused, or the object could never be deleted. */
export function releasesDeletedObject({ object, oldObject }: AdmissionRequest): boolean {
  const count = (version: typeof object) => version?.metadata.finalizers?.length ?? 0;
  return Boolean(oldObject?.metadata.deletionTimestamp) && count(object) < count(oldObject);
}

export function answerTo({ uid, object }: AdmissionRequest, { problems = [], defaulted }: Verdict) {
  const outcome = problems.length > 0 ? refusal(problems.slice(0, MAX_PROBLEMS)) : approval(object, defaulted);
  return { ...TYPE, response: { uid, ...outcome } };
}

function refusal(causes: readonly FieldError[]) {
  const status = { code: 403, reason: "Forbidden", message: describeFieldErrors(causes), details: { causes } };
  return { allowed: false, status };
}

/** The library would search for the shortest edit of a list, which takes quadratic time. */
const replaceLists: VoidableDiff = (before: unknown, value: unknown, pointer) => {
  if (!Array.isArray(value)) return undefined;
  return isDeepStrictEqual(before, value) ? [] : [{ op: "replace", path: pointer.toString(), value }];
};

function approval(object: unknown, defaulted: unknown) {
  const patch = defaulted ? createPatch(object, defaulted, replaceLists) : [];
  if (patch.length === 0) return { allowed: true };
  return { allowed: true, patchType: "JSONPatch", patch: Buffer.from(stringifyJson(patch)).toString("base64") };
}
